/* The tile model's observer, and what a dry engine tells it. */
#pragma once

#include <amx/model.h>

extern amx_observer amx_the_observer;

/* The AMX_PROPOSE_ bits of the operator that this thread is running. */
void amx_dry_propose(uint32_t proposals);
bool amx_dry_has(uint32_t proposal);

/* Tile instructions that have no state, and so no faults. Tiles have 16 rows of 64 bytes, but for
 * those that the bits of `tall` name, which have 32. */
void amx_dry_set_tall(uint32_t tall);
void amx_dry_tile(amx_site site, amx_event_kind kind, int tile);
void amx_dry_move(amx_site site, amx_event_kind kind, int tile, const void *base, ptrdiff_t stride,
                  bool streaming);
void amx_dry_expand(amx_site site, int tile, const void *codes, size_t bytes);
void amx_dry_dot(amx_site site, amx_dot_type type, int c, int a, int b);

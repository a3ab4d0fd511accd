/* A dry engine's tile instructions. There are hundreds of millions, so each kind reuses one event.
 */
#include "isa/observer.h"

static _Thread_local uint32_t proposed, tall_tiles;

void amx_dry_propose(uint32_t proposals) { proposed = proposals; }
bool amx_dry_has(uint32_t proposal) { return (proposed & proposal) != 0; }
void amx_dry_set_tall(uint32_t tall) { tall_tiles = tall; }

static size_t rows_of(int tile) { return (size_t)AMX_TILE_ROWS << (tall_tiles >> tile & 1); }

void amx_dry_tile(amx_site site, amx_event_kind kind, int tile) {
    static _Thread_local amx_event event;
    event.kind = kind;
    event.site = site;
    event.tile = tile;
    amx_model_report(&event);
}

void amx_dry_move(amx_site site, amx_event_kind kind, int tile, const void *base, ptrdiff_t stride,
                  bool streaming) {
    static _Thread_local amx_event event = {.bytes = AMX_TILE_ROW_BYTES};
    event.kind = kind;
    event.site = site;
    event.tile = tile;
    event.address = base;
    event.stride = stride;
    event.rows = rows_of(tile);
    event.streaming = streaming;
    amx_model_report(&event);
}

void amx_dry_expand(amx_site site, int tile, const void *codes, size_t bytes) {
    static _Thread_local amx_event event = {.kind = AMX_EVENT_TILE_EXPAND};
    event.site = site;
    event.tile = tile;
    event.address = codes;
    event.bytes = bytes;
    amx_model_report(&event);
}

void amx_dry_dot(amx_site site, amx_dot_type type, int c, int a, int b) {
    static _Thread_local amx_event event = {.kind = AMX_EVENT_TILE_DOT};
    event.site = site;
    event.dot = type;
    event.tile = c;
    event.a = a;
    event.b = b;
    event.rows = rows_of(c);
    amx_model_report(&event);
}

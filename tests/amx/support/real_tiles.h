/* The CPU's tile instructions with operands chosen at run time, even ones that no assembler
 * accepts. Each returns the signal that it raised, or 0; the tiles stay as the fault left them. */
#pragma once

#include <amx/model.h>

/* Installs the signal handlers. Call it after begin_case, which has its own. */
void real_tiles_catch_faults(void);

int real_configure(const amx_tile_config *config);
int real_read_config(amx_tile_config *config);
int real_release(void);
int real_zero(int tile);
int real_load(int tile, const void *base, ptrdiff_t stride, bool streaming);
int real_store(int tile, void *base, ptrdiff_t stride);
int real_dot(amx_dot_type type, int c, int a, int b);

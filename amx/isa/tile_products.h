/* The arithmetic of the tile model. */
#pragma once

#include <amx/model.h>

typedef struct {
    _Alignas(64) uint8_t rows[AMX_TILE_ROWS][AMX_TILE_ROW_BYTES];
} amx_tile_data;

/* c += a * b over the first `rows` rows of c and the first `depth` rows of b, in all 16 columns.
 * Bit-exact but for the payload of a NaN. The caller's MXCSR is neither used nor changed. */
void amx_tile_product(amx_dot_type type, amx_tile_data *c, const amx_tile_data *a,
                      const amx_tile_data *b, size_t rows, size_t depth);

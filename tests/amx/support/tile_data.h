/* Tile contents that reach the corners of the products' arithmetic. */
#pragma once

#include <amx/model.h>

typedef union {
    _Alignas(64) uint8_t bytes[AMX_TILE_ROWS][AMX_TILE_ROW_BYTES];
    uint16_t halves[AMX_TILE_ROWS][AMX_TILE_ROW_BYTES / 2];
    uint32_t words[AMX_TILE_ROWS][AMX_TILE_ROW_BYTES / 4];
    float floats[AMX_TILE_ROWS][AMX_TILE_ROW_BYTES / 4];
} tile_data;

typedef struct {
    tile_data c, a, b;
} product_data;

bool is_float_product(amx_dot_type type);
void random_product_data(amx_dot_type type, product_data *data);

/* Tiles 0, 1 and 2 as the C, A and B of a random product: a full one now and then. */
amx_tile_config random_product_config(void);

/* Bit for bit, but for the payloads of NaNs if `as_floats`. */
void require_same_tile(const tile_data *got, const tile_data *expected, bool as_floats);

/* The loops that calibration times. All but the first two need AMX. */
#pragma once

#include <stddef.h>

enum { LOOP_CHAIN_CYCLES = 3 };

/* Dependent multiplications, of LOOP_CHAIN_CYCLES each: a clock that needs no counters. */
void loop_chain(size_t count);

/* Follows `count` pointers from `node`, and returns where it ends. */
void **loop_chase(void **node, size_t count);

/* Memory as rows of `stride` bytes, of which tiles cover the first `width`. */
typedef struct {
    char *data;
    size_t bytes, stride, width;
} sheet;

/* Each does its work `turns` times, and returns how many tile instructions that was. Tiles are
 * configured on entry, and released on return. Products take operands from the first 4 KiB. */
typedef size_t tile_loop(const sheet *over, size_t turns);

tile_loop loop_products, loop_products_and_vectors, loop_configure;
tile_loop loop_loads, loop_streaming_loads, loop_stores;

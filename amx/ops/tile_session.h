/* A thread's use of the tiles within one operator call. The configuration is loaded every time:
 * other code may have changed it since. */
#pragma once

#include "isa/target.h"
#include "isa/tile.h"
#include "ops/row_layout.h"

static inline void tiles_begin(const amx_microkernel *kernel) {
    if (HAS_TILES && kernel->tiles) {
        tile_configure_full();
    }
}

static inline void tiles_end(const amx_microkernel *kernel) {
    if (HAS_TILES && kernel->tiles) {
        tile_release();
    }
}

/* The notes below exist only under the tile model, for the hazard checker. */

#define note_buffer(data, bytes) tile_note_buffer(data, bytes, NULL)

/* `rows` rows of `row_bytes`, packed as `a`. */
static inline void note_rows(const amx_row_layout *a, size_t rows, size_t row_bytes) {
    size_t last = (row_bytes - 1) / STEP_BYTES;
    bool flat = a->step == STEP_BYTES && a->height > 1;
    const amx_buffer_note padding = {.role = AMX_BUFFER_A,
                                     .period = flat ? a->row : a->strip,
                                     .tail = last % a->chunk_steps * a->step,
                                     .row_stride = STEP_BYTES,
                                     .depth_bytes = row_bytes - last * STEP_BYTES};
    size_t chunk_bytes = divide_up(rows, a->height) * a->strip;
    char *last_chunk = a->data + last / a->chunk_steps * a->chunk;
    note_buffer(a->data, (size_t)(last_chunk - a->data) + chunk_bytes);
    tile_note_buffer(last_chunk, chunk_bytes, &padding);
}

/* `bytes` of panels that are `row_bytes` deep. */
static inline void note_panels(const char *data, size_t bytes, const amx_panel_layout *b,
                               size_t row_bytes) {
    size_t last = (row_bytes - 1) / STEP_BYTES;
    const amx_buffer_note padding = {.role = AMX_BUFFER_B,
                                     .period = b->row == STEP_BYTES ? b->panel : bytes,
                                     .tail = last * b->group,
                                     .row_stride = b->row,
                                     .depth_bytes = row_bytes - last * STEP_BYTES};
    tile_note_buffer(data, bytes, &padding);
}

/* Where the rows of a matrix lie, plain or packed. One description serves both, so whatever writes
 * rows can write them straight into the next operator's input. */
#pragma once

#include "kernels/job.h"

/* [chunk][strip][step][row][64 bytes], with the distances in bytes. A chunk is the steps of one
 * cache block, so that the block is contiguous and spreads over all the sets of L2. */
typedef struct {
    amx_type type;
    bool round; /* AMX_F32 values stand in for BF16, and are rounded to it */
    char *data;
    size_t height, chunk_steps;
    size_t row, step, strip, chunk;
} amx_row_layout;

static inline amx_row_layout amx_plain_rows(amx_type type, const void *data, size_t stride) {
    return (amx_row_layout){.type = type,
                            .data = (char *)data,
                            .height = UINT64_MAX,
                            .chunk_steps = UINT64_MAX,
                            .row = stride * amx_type_size(type),
                            .step = STEP_BYTES};
}

/* With no data yet. One chunk takes `chunk` bytes. */
static inline amx_row_layout amx_packed_rows(amx_type type, size_t rows, size_t height,
                                             size_t chunk_steps, bool flat) {
    size_t strip = chunk_steps * height * STEP_BYTES;
    return (amx_row_layout){.type = type,
                            .round = type == AMX_F32,
                            .height = height,
                            .chunk_steps = chunk_steps,
                            .row = flat ? chunk_steps * STEP_BYTES : STEP_BYTES,
                            .step = flat ? STEP_BYTES : height * STEP_BYTES,
                            .strip = strip,
                            .chunk = checked_mul(divide_up(rows, height), strip)};
}

/* `byte` counts along the row. */
static inline char *amx_row_at(const amx_row_layout *layout, size_t row, size_t byte) {
    size_t step = byte / STEP_BYTES;
    char *at = layout->data + byte % STEP_BYTES;
    if (step >= layout->chunk_steps) {
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a chunk has a step */
        at += step / layout->chunk_steps * layout->chunk;
        step %= layout->chunk_steps;
    }
    if (row >= layout->height) {
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a strip has a row */
        at += row / layout->height * layout->strip;
        row %= layout->height;
    }
    return at + step * layout->step + row * layout->row;
}

/* Walks down one place in the rows, with no division. */
typedef struct {
    char *at;
    size_t left; /* rows in this strip */
} amx_row_cursor;

static inline amx_row_cursor amx_cursor_at(const amx_row_layout *layout, size_t row, size_t byte) {
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a strip has a row */
    size_t within = row >= layout->height ? row % layout->height : row;
    return (amx_row_cursor){amx_row_at(layout, row, byte), layout->height - within};
}

static inline void amx_cursor_next(amx_row_cursor *cursor, const amx_row_layout *layout) {
    cursor->at += layout->row;
    if (layout->height != UINT64_MAX && --cursor->left == 0) {
        cursor->at += layout->strip - layout->height * layout->row;
        cursor->left = layout->height;
    }
}

static inline void amx_job_rows(amx_job *job, const amx_row_layout *a) {
    job->a_strip = a->strip;
    job->a_step = a->step;
    job->a_row = a->row;
}

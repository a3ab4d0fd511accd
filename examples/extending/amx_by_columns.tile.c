/* A new kernel variant: 2x2 tiles, multiplied column by column. See docs/extending.md. */
#include "kernels/tile_code.h"

enum { C00, C01, C10, C11, A0, A1, B0, B1 };

ALWAYS_INLINE void block(const amx_job *job, amx_type type, size_t strip, size_t panel) {
    char *upper = job->sums + panel * job->sums_panel + strip * 2 * TILE_ROWS * SUM_ROW_BYTES;
    char *lower = upper + TILE_ROWS * SUM_ROW_BYTES;
    const size_t a_row = job->a_row, a_step = job->a_step, b_step = job->b->group;
    if (job->accumulate) {
        tile_load(C00, upper, SUM_ROW_BYTES);
        tile_load(C01, upper + STEP_BYTES, SUM_ROW_BYTES);
        tile_load(C10, lower, SUM_ROW_BYTES);
        tile_load(C11, lower + STEP_BYTES, SUM_ROW_BYTES);
    } else {
        tile_zero(C00);
        tile_zero(C01);
        tile_zero(C10);
        tile_zero(C11);
    }
    for (const amx_brgemm_pair *pair = job->batch; pair < job->batch + job->count; pair++) {
        const char *a = (const char *)pair->a + job->a_offset + strip * job->a_strip;
        const char *b = (const char *)pair->b + job->b_offset + panel * job->b->panel;
        for (size_t left = job->steps; left > 0; left--, a += a_step, b += b_step) {
            tile_load(B0, b, STEP_BYTES);
            tile_load(A0, a, a_row);
            tile_dot(type, C00, A0, B0);
            tile_load(A1, a + TILE_ROWS * a_row, a_row);
            tile_dot(type, C10, A1, B0);
            tile_load(B1, b + HALF_BYTES, STEP_BYTES);
            tile_dot(type, C01, A0, B1);
            tile_dot(type, C11, A1, B1);
        }
    }
    tile_store(C00, upper, SUM_ROW_BYTES);
    tile_store(C01, upper + STEP_BYTES, SUM_ROW_BYTES);
    tile_store(C10, lower, SUM_ROW_BYTES);
    tile_store(C11, lower + STEP_BYTES, SUM_ROW_BYTES);
}

ALWAYS_INLINE void multiply(const amx_job *job, amx_type type, unsigned options) {
    (void)options;
    for (size_t panel = 0; panel < job->panels; panel++) {
        for (size_t strip = 0; strip < divide_up(job->rows, 2 * TILE_ROWS); strip++) {
            block(job, type, strip, panel);
        }
    }
}

TILE_CODE(tile_by_columns, multiply, 0);

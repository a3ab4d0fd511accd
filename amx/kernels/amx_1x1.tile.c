/* The plainest AMX kernel: one accumulator, so each product waits for two loads. */
#include "kernels/tile_code.h"

enum { C, A, B };

/* The 16x16 sums at `sums`, from the operands at these offsets in each pair of the batch. */
ALWAYS_INLINE void one_tile(const amx_job *job, amx_type type, size_t a_offset, size_t b_offset,
                            char *sums) {
    const size_t a_row = job->a_row;
    const size_t a_step = job->a_step;
    const size_t b_row = job->b->row;
    const size_t b_step = job->b->group;
    if (job->accumulate) {
        tile_load(C, sums, SUM_ROW_BYTES);
    } else {
        tile_zero(C);
    }
    for (size_t i = 0; i < job->count; i++) {
        const char *a = (const char *)job->batch[i].a + job->a_offset + a_offset;
        const char *b = (const char *)job->batch[i].b + job->b_offset + b_offset;
        for (size_t left = job->steps; left > 0; left--) {
            tile_load(A, a, a_row);
            tile_load(B, b, b_row);
            tile_dot(type, C, A, B);
            a += a_step;
            b += b_step;
        }
    }
    tile_store(C, sums, SUM_ROW_BYTES);
}

ALWAYS_INLINE void multiply(const amx_job *job, amx_type type, unsigned options) {
    (void)options;
    for (size_t panel = 0; panel < job->panels; panel++) {
        for (size_t row = 0; row < job->rows; row += TILE_ROWS) {
            size_t a = row / (2 * TILE_ROWS) * job->a_strip + row % (2 * TILE_ROWS) * job->a_row;
            char *sums = job->sums + panel * job->sums_panel + row * SUM_ROW_BYTES;
            for (size_t half = 0; half < 2; half++) {
                one_tile(job, type, a, panel * job->b->panel + half * job->b->half,
                         sums + half * STEP_BYTES);
            }
        }
    }
}

TILE_CODE(tile_1x1, multiply, 0);

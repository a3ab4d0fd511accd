/* The plain 2x2 AMX kernel, and the variants of it that differ in loads and prefetches.
 *
 *            B0   B1       Each step loads four tiles for four products. The driver keeps the
 *      A0   C00  C01       panel of B in L1 while strips of A pass it, so A is the one to stream.
 *      A1   C10  C11       A last strip of 16 rows or fewer uses the top row alone. */
#include "kernels/prefetch.h"
#include "kernels/tile_code.h"

enum { C00, C01, C10, C11, A0, A1, B0, B1 };

enum {
    STRIDED = 1 << 0, /* take the operands' strides from the job */
    STREAM = 1 << 1,  /* load A and old sums with TILELOADDT1 */
    TO_L2 = 1 << 2,   /* issue the job's L2 prefetches */
    TO_L1 = 1 << 3,   /* prefetch A into L1 */
};

#define LOWER_SUMS (TILE_ROWS * SUM_ROW_BYTES)

#define load_passing(options, tile, base, stride)                                                  \
    do {                                                                                           \
        if ((options)&STREAM) {                                                                    \
            tile_load_stream(tile, base, stride);                                                  \
        } else {                                                                                   \
            tile_load(tile, base, stride);                                                         \
        }                                                                                          \
    } while (0)

#define start_sums(job, options, tile, at)                                                         \
    do {                                                                                           \
        if ((job)->accumulate) {                                                                   \
            load_passing(options, tile, at, SUM_ROW_BYTES);                                        \
        } else {                                                                                   \
            tile_zero(tile);                                                                       \
        }                                                                                          \
    } while (0)

typedef struct {
    const char *a, *b;
    size_t a_row, a_step, b_row, b_half, b_step;
} operands;

ALWAYS_INLINE operands operands_at(const amx_job *job, unsigned options, size_t term,
                                   size_t a_offset, size_t b_offset) {
    bool strided = options & STRIDED;
    return (operands){.a = (const char *)job->batch[term].a + job->a_offset + a_offset,
                      .b = (const char *)job->batch[term].b + job->b_offset + b_offset,
                      .a_row = strided ? job->a_row : STEP_BYTES,
                      .a_step = strided ? job->a_step : 2 * TILE_ROWS * STEP_BYTES,
                      .b_row = strided ? job->b->row : STEP_BYTES,
                      .b_half = strided ? job->b->half : HALF_BYTES,
                      .b_step = job->b->group};
}

ALWAYS_INLINE void store_sums(char *sums, bool lower) {
    tile_store(C00, sums, SUM_ROW_BYTES);
    tile_store(C01, sums + STEP_BYTES, SUM_ROW_BYTES);
    if (lower) {
        tile_store(C10, sums + LOWER_SUMS, SUM_ROW_BYTES);
        tile_store(C11, sums + LOWER_SUMS + STEP_BYTES, SUM_ROW_BYTES);
    }
}

/* The inner loop. Loads sit between the products, so that the two overlap. */
ALWAYS_INLINE void run_steps(operands *x, amx_type type, unsigned options, bool lower, size_t steps,
                             prefetcher *ahead, size_t l1_ahead) {
    const char *a = x->a;
    const char *b = x->b;
    const char *fetch = ahead->at;
    const size_t fetch_stride = ahead->stride;
    const size_t rows = lower ? 2 * TILE_ROWS : TILE_ROWS;
    UNROLL(1)
    for (; steps > 0; steps--) {
        load_passing(options, A0, a, x->a_row);
        tile_load(B0, b, x->b_row);
        tile_dot(type, C00, A0, B0);
        tile_load(B1, b + x->b_half, x->b_row);
        tile_dot(type, C01, A0, B1);
        if (lower) {
            load_passing(options, A1, a + TILE_ROWS * x->a_row, x->a_row);
            tile_dot(type, C10, A1, B0);
            tile_dot(type, C11, A1, B1);
        }
        if (options & TO_L2) {
            fetch = prefetch_turn(fetch, fetch_stride);
        }
        if (options & TO_L1) {
            const char *near = a + l1_ahead;
            UNROLL_ALL
            for (size_t row = 0; row < rows; row++) {
                prefetch_l1(near + row * STEP_BYTES);
            }
        }
        /* Else GCC derives each address from another, and runs out of registers. */
        __asm__("" : "+r"(a), "+r"(b));
        a += x->a_step;
        b += x->b_step;
    }
    x->a = a;
    x->b = b;
    ahead->at = fetch;
}

ALWAYS_INLINE void start_block(const amx_job *job, unsigned options, bool lower, char *sums) {
    start_sums(job, options, C00, sums);
    start_sums(job, options, C01, sums + STEP_BYTES);
    if (lower) {
        start_sums(job, options, C10, sums + LOWER_SUMS);
        start_sums(job, options, C11, sums + LOWER_SUMS + STEP_BYTES);
    }
}

ALWAYS_INLINE void run_block(const amx_job *job, amx_type type, unsigned options, bool lower,
                             size_t panel, size_t row, prefetcher *ahead) {
    char *sums = job->sums + panel * job->sums_panel + row * SUM_ROW_BYTES;
    /* The inner loop is left now and then, to keep rare branches out of it. */
    size_t burst = options & TO_L2 ? 8 : job->steps;
    if (!job->sums_in_tiles) {
        start_block(job, options, lower, sums);
    }
    for (size_t term = 0; term < job->count; term++) {
        operands x = operands_at(job, options, term, row / (2 * TILE_ROWS) * job->a_strip,
                                 panel * job->b->panel);
        for (size_t done = 0; done < job->steps; done += burst) {
            size_t steps = min_size(burst, job->steps - done);
            if (options & TO_L2) {
                prefetcher_refill(ahead);
            }
            if ((options & TO_L1) && job->l1_ahead != 0) {
                run_steps(&x, type, options, lower, steps, ahead, job->l1_ahead);
            } else {
                run_steps(&x, type, options & ~TO_L1, lower, steps, ahead, 0);
            }
        }
    }
    if (!job->leaves_sums) {
        store_sums(sums, lower);
    }
}

ALWAYS_INLINE void multiply(const amx_job *job, amx_type type, unsigned options) {
    prefetcher ahead = {0};
    if (options & TO_L2) {
        size_t blocks = job->panels * divide_up(job->rows, 2 * TILE_ROWS);
        ahead = prefetcher_start(job, blocks * job->count * job->steps, 0);
    }
    for (size_t panel = 0; panel < job->panels; panel++) {
        size_t row = 0;
        for (; row + TILE_ROWS < job->rows; row += 2 * TILE_ROWS) {
            run_block(job, type, options, true, panel, row, &ahead);
        }
        if (row < job->rows) {
            run_block(job, type, options, false, panel, row, &ahead);
        }
    }
}

TILE_CODE(tile_strided, multiply, STRIDED);
TILE_CODE(tile_packed, multiply, 0);
TILE_CODE(tile_stream, multiply, STREAM);
TILE_CODE(tile_l2, multiply, TO_L2);
TILE_CODE(tile_l1, multiply, TO_L1);
TILE_CODE(tile_stream_l2, multiply, STREAM | TO_L2);
TILE_CODE(tile_stream_l1_l2, multiply, STREAM | TO_L1 | TO_L2);

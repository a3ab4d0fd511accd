/* The default AMX kernel: 2x2, with its loads issued early and its stores among the products.
 *
 *            B0   B1       The panel of B stays in L1 while strips of A stream past it from L2.
 *      A0   C00  C01       Each tile is reloaded as soon as its last product has issued, so a
 * step's A1   C10  C11       lower two products trail into the next step, and A has two products'
 * time to arrive. A last strip of 16 rows or fewer uses the top row alone.
 *
 * Old sums are too many for L1. Loading them into the tiles would stop the unit for 64 lines from
 * L2 in every block, so a block starts from zero, and is added to them during the next one. */
#include "kernels/pace.h"
#include "kernels/tile_code.h"

enum { C00, C01, C10, C11, A0, A1, B0, B1 };

enum {
    STREAM = 1 << 0,     /* load A with TILELOADDT1 */
    OVERLAPPED = 1 << 1, /* store a block among the next one's first products */
    MERGED = 1 << 2,     /* add to old sums with vectors, and do not load them into tiles */
    EXPANDED = 1 << 3,   /* proposed hardware: B is 4-bit codes */
};

enum {
    HEIGHT = 2 * TILE_ROWS,
    BURST = 2, /* steps between two turns of all else */
    MANY_STRIPS = 8,
    LIGHT_LINES = 5, /* to prefetch in a step: a busy L3 gives a core six */
    FINE = 256,      /* parts of a row, for pacing */
};

#define LOWER_SUMS (TILE_ROWS * SUM_ROW_BYTES)

#define load_a(options, tile, base)                                                                \
    do {                                                                                           \
        if ((options)&STREAM) {                                                                    \
            tile_load_stream(tile, base, STEP_BYTES);                                              \
        } else {                                                                                   \
            tile_load(tile, base, STEP_BYTES);                                                     \
        }                                                                                          \
    } while (0)

#define load_b(options, tile, x, half)                                                             \
    do {                                                                                           \
        if ((options)&EXPANDED) {                                                                  \
            tile_expand(tile, (x)->b + (half) * (x)->b_step / 2, (x)->b_step / 2);                 \
        } else {                                                                                   \
            tile_load(tile, (x)->b + (half)*HALF_BYTES, STEP_BYTES);                               \
        }                                                                                          \
    } while (0)

#define store_pair(left, right, old, offset)                                                       \
    do {                                                                                           \
        tile_store(left, (old) + (offset), SUM_ROW_BYTES);                                         \
        tile_store(right, (old) + (offset) + STEP_BYTES, SUM_ROW_BYTES);                           \
    } while (0)

/* Each accumulator is stored and restarted just before its product, so the unit works on one while
 * the next is being stored. */
#define restart(tile, turn, offset)                                                                \
    do {                                                                                           \
        if ((turn) != NULL && (turn)->old != NULL) {                                               \
            tile_store(tile, (turn)->old + (offset), SUM_ROW_BYTES);                               \
        }                                                                                          \
        if ((turn) != NULL && (turn)->sums != NULL) {                                              \
            tile_load(tile, (turn)->sums + (offset), SUM_ROW_BYTES);                               \
        } else if ((turn) != NULL) {                                                               \
            tile_zero(tile);                                                                       \
        }                                                                                          \
    } while (0)

typedef struct {
    const char *a, *b;
    size_t b_step;
} operands;

/* A block of sums on its way out: in the tiles, then in the buffer, then in its place. */
typedef struct {
    char *sums; /* NULL for none */
    size_t row, rows;
    size_t done; /* rows that are in their place */
    bool counts; /* it is of the last panel, so the side work may have it */
} leaving;

typedef struct {
    paced_stream weights, rows;
    size_t steps_left;
    bool spares_first;
    leaving held, stored;
    char *buffer; /* NULL where blocks are stored in their place */
    size_t merged_per_step;
} progress;

ALWAYS_INLINE void advance(operands *x) {
    /* Else GCC derives each address from another, and runs out of registers. */
    __asm__("" : "+r"(x->a), "+r"(x->b));
    x->a += HEIGHT * STEP_BYTES;
    x->b += x->b_step;
}

/* Where a block's accumulators are stored as they are restarted, and what they start from. */
typedef struct {
    char *old;
    const char *sums;
} turnover;

/* The lower products of one step, among the loads of the next. `turn` is NULL but in a first step.
 */
ALWAYS_INLINE void load_step(operands *x, amx_type type, unsigned options, bool trailing,
                             bool lower, const turnover *turn, paced_stream *weights) {
    load_a(options, A0, x->a);
    if (trailing) {
        restart(C10, turn, LOWER_SUMS);
        tile_dot(type, C10, A1, B0);
    }
    load_b(options, B0, x, 0);
    weights->at = pace_fetch(weights->at, weights->end, weights->stride);
    if (trailing) {
        restart(C11, turn, LOWER_SUMS + STEP_BYTES);
        tile_dot(type, C11, A1, B1);
    }
    if (lower) {
        load_a(options, A1, x->a + TILE_ROWS * STEP_BYTES);
    }
    load_b(options, B1, x, 1);
    advance(x);
}

ALWAYS_INLINE void upper_products(amx_type type, const turnover *turn) {
    restart(C00, turn, 0);
    tile_dot(type, C00, A0, B0);
    restart(C01, turn, STEP_BYTES);
    tile_dot(type, C01, A0, B1);
}

/* The inner loop. It works on copies, which can stay in registers. */
ALWAYS_INLINE void run_steps(operands *from, amx_type type, unsigned options, bool lower,
                             size_t steps, paced_stream *weights) {
    operands x = *from;
    paced_stream fetch = *weights;
    __asm__("" : "+r"(fetch.end), "+r"(fetch.stride), "+r"(x.b_step), "+r"(steps));
    UNROLL(1)
    for (; steps > 0; steps--) {
        upper_products(type, NULL);
        load_step(&x, type, options, lower, lower, NULL, &fetch);
    }
    from->a = x.a;
    from->b = x.b;
    weights->at = fetch.at;
}

/* Brings the stored block's rows up to `end` into their place. */
ALWAYS_INLINE void merge(progress *p, amx_type type, size_t end) {
    leaving *block = &p->stored;
    const char *const buffer = p->buffer;
    char *const sums = block->sums;
    end = min_size(end, block->rows);
    for (size_t at = block->done * SUM_ROW_BYTES; buffer != NULL && at < end * SUM_ROW_BYTES;
         at += SUM_ROW_BYTES) {
        UNROLL_ALL
        for (size_t half = at; half < at + SUM_ROW_BYTES; half += LINE) {
            vi old = vi_load(sums + half), more = vi_load(buffer + half);
            vi_store(sums + half, type == AMX_BF16
                                      ? vf_bits(vf_add(vf_from_bits(old), vf_from_bits(more)))
                                      : vi_add(old, more));
        }
    }
    block->done = end;
}

/* Clears the buffer for the block that the tiles hold. Returns where to store that, or NULL. */
ALWAYS_INLINE char *make_way(progress *p, amx_type type) {
    if (p->held.sums == NULL) {
        return NULL;
    }
    merge(p, type, HEIGHT);
    p->stored = p->held;
    p->held.sums = NULL;
    return p->buffer != NULL ? p->buffer : p->stored.sums;
}

/* Finishes the block that the tiles hold, with no products to hide its stores. */
ALWAYS_INLINE void drain(progress *p, amx_type type, bool stores) {
    const bool lower = p->held.sums != NULL && p->held.rows > TILE_ROWS;
    if (lower) {
        tile_dot(type, C10, A1, B0);
        tile_dot(type, C11, A1, B1);
    }
    char *to = stores ? make_way(p, type) : NULL;
    if (to != NULL) {
        store_pair(C00, C01, to, 0);
    }
    if (to != NULL && lower) {
        store_pair(C10, C11, to, LOWER_SUMS);
    }
}

/* Takes over from the block that the tiles hold. Returns the steps whose operands it has loaded. */
ALWAYS_INLINE size_t start_block(const amx_job *job, operands *x, amx_type type, unsigned options,
                                 bool lower, const char *sums, progress *p) {
    if (!lower || !(options & OVERLAPPED) || p->held.rows < HEIGHT) {
        drain(p, type, true);
    }
    const turnover fresh = {make_way(p, type), job->accumulate && p->buffer == NULL ? sums : NULL};
    const turnover *turn = job->sums_in_tiles ? NULL : &fresh;
    load_step(x, type, options, fresh.old != NULL, lower, NULL, &p->weights);
    upper_products(type, turn);
    if (job->steps > 1) {
        load_step(x, type, options, lower, lower, turn, &p->weights);
        return 2;
    }
    if (lower) {
        restart(C10, turn, LOWER_SUMS);
        restart(C11, turn, LOWER_SUMS + STEP_BYTES);
    }
    return 1;
}

/* What follows a burst of `steps` steps, which ends `done` steps into its block. */
ALWAYS_INLINE void take_turn(const amx_job *job, progress *p, amx_type type, size_t steps,
                             size_t done) {
    p->rows.at = pace_fetch(p->rows.at, p->rows.end, steps * p->rows.stride);
    pace_refill(&p->weights);
    /* The rows just stored are left for a burst: a load would wait for them. */
    if (done > BURST) {
        merge(p, type, p->buffer != NULL ? (done - BURST) * p->merged_per_step / FINE : HEIGHT);
    }
    if (job->side != NULL) {
        job->side->run(job->side, p->stored.counts ? p->stored.row + p->stored.done : 0);
    }
}

ALWAYS_INLINE void run_block(const amx_job *job, amx_type type, unsigned options, bool lower,
                             size_t panel, size_t row, progress *p) {
    char *sums = job->sums + panel * job->sums_panel + row * SUM_ROW_BYTES;
    const size_t burst = job->side != NULL ? job->side_steps : BURST;
    const size_t steps = job->steps;
    if (row > 0 || !p->spares_first) {
        pace_spread(&p->weights, p->steps_left);
        pace_spread(&p->rows, p->steps_left);
    }
    p->steps_left -= job->count * steps;
    for (size_t term = 0; term < job->count; term++) {
        operands x = {(const char *)job->batch[term].a + job->a_offset +
                          row / HEIGHT * job->a_strip,
                      (const char *)job->batch[term].b + job->b_offset + panel * job->b->panel,
                      options & EXPANDED ? job->b->group / job->b->group_steps : job->b->group};
        size_t loaded = 1;
        if (term == 0) {
            loaded = start_block(job, &x, type, options, lower, sums, p);
        } else {
            load_step(&x, type, options, lower, lower, NULL, &p->weights);
        }
        for (size_t from = 0, end; from < steps; from = end) {
            end = min_size(from + burst, steps);
            run_steps(&x, type, options, lower, end - min_size(loaded, end), &p->weights);
            loaded = max_size(loaded, end);
            take_turn(job, p, type, end - from, term * steps + end);
        }
        if (term > 0 || steps > 1) {
            upper_products(type, NULL);
        }
    }
    p->held = (leaving){sums, row, lower ? HEIGHT : TILE_ROWS, 0, panel + 1 == job->panels};
}

ALWAYS_INLINE void run_job(const amx_job *job, amx_type type, unsigned options) {
    const size_t block_steps = job->count * job->steps;
    progress p = {.weights = pace_weights(job),
                  .rows = pace_rows(job),
                  .steps_left = job->panels * divide_up(job->rows, HEIGHT) * block_steps};
    if ((options & MERGED) && job->accumulate) {
        p.buffer = job->spare;
        p.merged_per_step = divide_up(HEIGHT * FINE, max_size(block_steps, BURST + 1) - BURST);
    }
    /* The first block also brings B into L1, so it has no turns at L2 to spare. But where fetching
     * is what takes the time, it must not pause. */
    p.spares_first = job->rows >= (size_t)MANY_STRIPS * HEIGHT &&
                     p.weights.later + p.rows.later < p.steps_left * LIGHT_LINES * LINE;
    pace_refill(&p.weights);
    pace_refill(&p.rows);
    for (size_t panel = 0; panel < job->panels; panel++) {
        size_t row = 0;
        for (; row + TILE_ROWS < job->rows; row += HEIGHT) {
            run_block(job, type, options, true, panel, row, &p);
        }
        if (row < job->rows) {
            run_block(job, type, options, false, panel, row, &p);
        }
    }
    drain(&p, type, !job->leaves_sums);
    merge(&p, type, HEIGHT);
}

/* A job with no spare block has its A and its sums in L1, and neither streams nor merges. */
ALWAYS_INLINE void multiply(const amx_job *job, amx_type type, unsigned options) {
    if (job->spare != NULL) {
        run_job(job, type, options);
    } else {
        run_job(job, type, options & ~(STREAM | MERGED));
    }
}

TILE_CODE(tile_overlap, multiply, STREAM | OVERLAPPED | MERGED);
TILE_CODE(tile_stream_reload, multiply, STREAM | OVERLAPPED);
TILE_CODE(tile_stream_store_last, multiply, STREAM);
#if defined(AMX_BACKEND_DRY)
TILE_CODE(tile_expanding, multiply, STREAM | OVERLAPPED | MERGED | EXPANDED);
#endif

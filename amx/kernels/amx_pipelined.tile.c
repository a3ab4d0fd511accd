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
    MERGED_BYTES = 2 * SUM_ROW_BYTES, /* in a step: a block of the usual depth has time for most */
    REPLANNED_STEPS = MOST_SIDE_STEPS,
    MANY_STRIPS = 8,
    LIGHT_LINES = 5, /* to prefetch in a step: a busy L3 gives a core six */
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
        if ((turn).old != NULL) {                                                                  \
            tile_store(tile, (turn).old + (offset), SUM_ROW_BYTES);                                \
        }                                                                                          \
        if ((turn).restarts && (turn).sums != NULL) {                                              \
            tile_load(tile, (turn).sums + (offset), SUM_ROW_BYTES);                                \
        } else if ((turn).restarts) {                                                              \
            tile_zero(tile);                                                                       \
        }                                                                                          \
    } while (0)

/* All that the inner loop works with. It fits in the registers. */
typedef struct {
    const char *a, *b;
    size_t b_step;
    const char *weights, *rows; /* to prefetch */
    size_t weights_stride, rows_stride;
    const char *merged; /* the first row of the buffer that has not been added to `sums` */
    char *sums;
    const char *merged_end;
} cursor;

/* Where a block's accumulators are stored as they are restarted, and what they start from. */
typedef struct {
    bool restarts;
    char *old;        /* or NULL */
    const char *sums; /* NULL for zero */
} turnover;

static const turnover carry_on = {0};

/* A block of sums on its way out: in the tiles, then in the buffer, then in its place. */
typedef struct {
    char *sums; /* NULL for none */
    size_t rows;
    size_t final_rows; /* those that the side work may have, once it is in its place */
} leaving;

typedef struct {
    paced_stream weights, rows;
    size_t steps_left;
    bool spares_first;
    bool replans; /* there are several regions to prefetch, so one may end within a block */
    leaving held;
    size_t final_rows; /* of the block that was stored last */
    char *buffer;      /* NULL where blocks are stored in their place */
} progress;

ALWAYS_INLINE bool has_dense_panels(unsigned options) {
    return (options & STREAM) && !(options & EXPANDED);
}

/* The lower products of one step, among the loads of the next. */
ALWAYS_INLINE void load_step(cursor *x, amx_type type, unsigned options, bool trailing, bool lower,
                             turnover turn) {
    load_a(options, A0, x->a);
    if (trailing) {
        restart(C10, turn, LOWER_SUMS);
        tile_dot(type, C10, A1, B0);
    }
    load_b(options, B0, x, 0);
    x->weights = pace_fetch(x->weights, x->weights_stride);
    if (trailing) {
        restart(C11, turn, LOWER_SUMS + STEP_BYTES);
        tile_dot(type, C11, A1, B1);
    }
    if (lower) {
        load_a(options, A1, x->a + TILE_ROWS * STEP_BYTES);
    }
    load_b(options, B1, x, 1);
    x->rows = pace_fetch(x->rows, x->rows_stride);
    /* Else GCC derives each address from another, and runs out of registers. */
    __asm__("" : "+r"(x->a), "+r"(x->b));
    x->a += HEIGHT * STEP_BYTES;
    x->b += has_dense_panels(options) ? PANEL_STEP_BYTES : x->b_step;
}

ALWAYS_INLINE void upper_products(amx_type type, turnover turn) {
    restart(C00, turn, 0);
    tile_dot(type, C00, A0, B0);
    restart(C01, turn, STEP_BYTES);
    tile_dot(type, C01, A0, B1);
}

ALWAYS_INLINE void merge_rows(cursor *x, amx_type type) {
    UNROLL_ALL
    for (size_t at = 0; at < MERGED_BYTES; at += LINE) {
        vi old = vi_load(x->sums + at), more = vi_load(x->merged + at);
        vi_store(x->sums + at, type == AMX_BF16 || type == AMX_F16
                                   ? vf_bits(vf_add(vf_from_bits(old), vf_from_bits(more)))
                                   : vi_add(old, more));
    }
    x->sums += MERGED_BYTES;
    x->merged += MERGED_BYTES;
}

/* Makes the compiler hold a cursor's steady parts in registers at this point. */
ALWAYS_INLINE void pin(cursor *x, unsigned options, size_t *steps) {
    __asm__ volatile("" : "+r"(x->weights_stride), "+r"(x->rows_stride), "+r"(*steps));
    if (!has_dense_panels(options)) {
        __asm__ volatile("" : "+r"(x->b_step));
    }
    if (options & MERGED) {
        __asm__ volatile("" : "+r"(x->merged), "+r"(x->merged_end), "+r"(x->sums));
    }
}

/* The inner loop. Scalar instructions take places in the out-of-order window that the loads need in
 * order to run ahead, so all else is worked out before it. To keep it off the stack, GCC needs
 * copies that it cannot tell from new values, and Clang needs them pinned in every step. */
ALWAYS_INLINE void run_steps(cursor *at, amx_type type, unsigned options, bool lower,
                             size_t steps) {
    cursor x = *at;
    __asm__ volatile("" : "+r"(x.a), "+r"(x.b), "+r"(x.weights), "+r"(x.rows));
    pin(&x, options, &steps);
    UNROLL(1)
    for (; steps > 0; steps--) {
#if defined(__clang__)
        pin(&x, options, &steps);
#endif
        upper_products(type, carry_on);
        load_step(&x, type, options, lower, lower, carry_on);
        if ((options & MERGED) && x.merged != x.merged_end) {
            merge_rows(&x, type);
        }
    }
    __asm__ volatile("" : "+r"(x.a), "+r"(x.b), "+r"(x.weights), "+r"(x.rows));
    *at = x;
}

ALWAYS_INLINE void merge_the_rest(cursor *x, amx_type type, unsigned options) {
    while ((options & MERGED) && x->merged != x->merged_end) {
        merge_rows(x, type);
    }
}

/* Clears the buffer for the block that the tiles hold. Returns where to store that, or NULL. */
ALWAYS_INLINE char *make_way(cursor *x, amx_type type, unsigned options, progress *p) {
    char *const sums = p->held.sums;
    if (sums == NULL) {
        return NULL;
    }
    p->held.sums = NULL;
    p->final_rows = p->held.final_rows;
    if (p->buffer == NULL) {
        return sums;
    }
    merge_the_rest(x, type, options);
    x->sums = sums;
    x->merged = p->buffer;
    x->merged_end = p->buffer + p->held.rows * SUM_ROW_BYTES;
    return p->buffer;
}

/* Finishes the block that the tiles hold, with no products to hide its stores. */
ALWAYS_INLINE void drain(cursor *x, amx_type type, unsigned options, progress *p, bool stores) {
    const bool lower = p->held.sums != NULL && p->held.rows > TILE_ROWS;
    if (lower) {
        tile_dot(type, C10, A1, B0);
        tile_dot(type, C11, A1, B1);
    }
    char *to = stores ? make_way(x, type, options, p) : NULL;
    if (to != NULL) {
        store_pair(C00, C01, to, 0);
    }
    if (to != NULL && lower) {
        store_pair(C10, C11, to, LOWER_SUMS);
    }
}

/* Takes over from the block that the tiles hold, and loads the operands of up to two steps. */
ALWAYS_INLINE void start_block(const amx_job *job, cursor *x, amx_type type, unsigned options,
                               bool lower, const char *sums, progress *p) {
    if (!lower || !(options & OVERLAPPED) || p->held.rows < HEIGHT) {
        drain(x, type, options, p, true);
    }
    const turnover turn = {!job->sums_in_tiles, make_way(x, type, options, p),
                           job->accumulate && p->buffer == NULL ? sums : NULL};
    load_step(x, type, options, turn.old != NULL, lower, carry_on);
    upper_products(type, turn);
    if (job->steps > 1) {
        load_step(x, type, options, lower, lower, turn);
    } else if (lower) {
        restart(C10, turn, LOWER_SUMS);
        restart(C11, turn, LOWER_SUMS + STEP_BYTES);
    }
}

/* Sets the prefetches' strides for the next `steps` steps. `spreads` sets their pace anew. */
ALWAYS_INLINE void plan_prefetches(cursor *x, progress *p, size_t steps, bool spreads) {
    p->weights.at = x->weights;
    p->rows.at = x->rows;
    if (spreads) {
        pace_spread(&p->weights, p->steps_left);
        pace_spread(&p->rows, p->steps_left);
    }
    pace_plan(&p->weights, steps);
    pace_plan(&p->rows, steps);
    x->weights = p->weights.at;
    x->rows = p->rows.at;
    x->weights_stride = p->weights.stride;
    x->rows_stride = p->rows.stride;
}

/* Calls the side work, `steps` into a block. Rows that tiles have only just stored are not offered:
 * a load would wait for them. */
ALWAYS_INLINE void run_side(const amx_job *job, const cursor *x, const progress *p, size_t steps) {
    const size_t waiting = p->buffer != NULL ? (size_t)(x->merged_end - x->merged) / SUM_ROW_BYTES
                           : steps <= 2      ? HEIGHT
                                             : 0;
    job->side->run(job->side, p->final_rows - min_size(waiting, p->final_rows));
}

/* One term of a block's batch, from the steps whose operands have been `loaded` on. */
ALWAYS_INLINE void run_term(const amx_job *job, cursor *x, amx_type type, unsigned options,
                            bool lower, size_t loaded, progress *p) {
    const size_t steps = job->steps;
    const size_t burst = job->side != NULL ? job->side_steps : p->replans ? REPLANNED_STEPS : steps;
    for (size_t end = 0; end < steps;) {
        end = min_size(end + burst, steps);
        run_steps(x, type, options, lower, end - min_size(loaded, end));
        loaded = max_size(loaded, end);
        if (job->side != NULL) {
            run_side(job, x, p, end);
        }
        if (p->replans && end < steps) {
            plan_prefetches(x, p, burst, false);
        }
    }
}

ALWAYS_INLINE void run_block(const amx_job *job, cursor *x, amx_type type, unsigned options,
                             bool lower, size_t panel, size_t row, progress *p) {
    char *sums = job->sums + panel * job->sums_panel + row * SUM_ROW_BYTES;
    const size_t steps = job->steps;
    for (size_t term = 0; term < job->count; term++) {
        x->a = (const char *)job->batch[term].a + job->a_offset + row / HEIGHT * job->a_strip;
        x->b = (const char *)job->batch[term].b + job->b_offset + panel * job->b->panel;
        plan_prefetches(x, p, p->replans ? REPLANNED_STEPS : steps, row > 0 || !p->spares_first);
        p->steps_left -= steps;
        if (term == 0) {
            start_block(job, x, type, options, lower, sums, p);
        } else {
            load_step(x, type, options, lower, lower, carry_on);
        }
        run_term(job, x, type, options, lower, term == 0 ? 2 : 1, p);
        if (term > 0 || steps > 1) {
            upper_products(type, carry_on);
        }
    }
    const size_t rows = lower ? HEIGHT : TILE_ROWS;
    p->held = (leaving){sums, rows, panel + 1 == job->panels ? row + rows : 0};
}

ALWAYS_INLINE void run_job(const amx_job *job, amx_type type, unsigned options) {
    cursor x = {.b_step = job->b->group / (options & EXPANDED ? job->b->group_steps : 1)};
    progress p = {.weights = pace_weights(job),
                  .rows = pace_rows(job),
                  .steps_left =
                      job->panels * divide_up(job->rows, HEIGHT) * job->count * job->steps,
                  .replans = job->prefetch_count > 1,
                  .buffer = (options & MERGED) && job->accumulate ? job->spare : NULL};
    /* The first block also brings B into L1, so it has no turns at L2 to spare. But where fetching
     * is what takes the time, it must not pause. */
    p.spares_first = job->rows >= (size_t)MANY_STRIPS * HEIGHT &&
                     p.weights.later + p.rows.later < p.steps_left * LIGHT_LINES * LINE;
    for (size_t panel = 0; panel < job->panels; panel++) {
        size_t row = 0;
        for (; row + TILE_ROWS < job->rows; row += HEIGHT) {
            run_block(job, &x, type, options, true, panel, row, &p);
        }
        if (row < job->rows) {
            run_block(job, &x, type, options, false, panel, row, &p);
        }
    }
    drain(&x, type, options, &p, !job->leaves_sums);
    merge_the_rest(&x, type, options);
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

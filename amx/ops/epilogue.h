/* What turns a block of sums into output. Each arrangement of weights has its own. */
#pragma once

#include "formats/weights.h"
#include "isa/vec_math.h"
#include "ops/row_layout.h"

#include <amx/matmul.h>

typedef struct {
    const amx_weights *weights;
    const amx_output *output; /* with its strides filled in */
    amx_row_layout to;
    const float *row_scales; /* of 8-bit and FP16 activations; else ones */
    int32_t zero_point;
    /* Rows are far apart in plain matrices, so no hardware prefetcher follows them. If this is not
     * 0, each row prefetches for the one that many further on. */
    size_t rows_ahead;
    bool lines_pair; /* L2 brings a line's neighbour by itself: a Xeon's does, and Zen's does not */
} amx_epilogue;

/* `sums` holds a panel's rows from `row` on. */
typedef void amx_epilogue_fn(const amx_epilogue *e, size_t panel, size_t row, size_t rows,
                             const char *sums);

amx_epilogue_fn BACKEND(amx_epilogue_plain), BACKEND(amx_epilogue_gated), BACKEND(amx_epilogue_qkv);

/* The part of the sums that one call finishes. */
typedef struct {
    size_t panel, row, rows;
    const char *sums;
} sum_rows;

/* A panel's terms, in registers. */
typedef struct {
    bool integer, scaled, biased;
    vf scale[2], bias[2];
    vi excess[2];
    const float *row_scales;
} panel_terms;

/* Beside tile products, a test in every row is dear: it takes a place in the out-of-order window
 * that a tile load needs in order to run ahead. So the usual cases have row loops of their own,
 * which are given constants for all that they would test. TERMS_ANY leaves this one to run time. */
typedef enum { TERMS_ANY, TERMS_NONE, TERMS_BIAS, TERMS_SCALED, TERMS_INTEGER } terms_kind;

static inline terms_kind terms_kind_of(const amx_weights *weights) {
    return weights->format->integer ? TERMS_INTEGER
           : weights->scaled        ? TERMS_SCALED
           : weights->terms         ? TERMS_BIAS
                                    : TERMS_NONE;
}

/* Calls function(arguments, the weights' kind of terms as a constant). */
#define WITH_KNOWN_TERMS(weights, function, ...)                                                   \
    (terms_kind_of(weights) == TERMS_INTEGER  ? function(__VA_ARGS__, TERMS_INTEGER)               \
     : terms_kind_of(weights) == TERMS_SCALED ? function(__VA_ARGS__, TERMS_SCALED)                \
     : terms_kind_of(weights) == TERMS_BIAS   ? function(__VA_ARGS__, TERMS_BIAS)                  \
                                              : function(__VA_ARGS__, TERMS_NONE))

/* A layout that is known to be plain, and of this type, with constants that say so. */
ALWAYS_INLINE amx_row_layout known_plain(const amx_row_layout *to, amx_type type) {
    return (amx_row_layout){.type = type,
                            .data = to->data,
                            .height = UINT64_MAX,
                            .chunk_steps = UINT64_MAX,
                            .row = to->row,
                            .step = STEP_BYTES};
}

ALWAYS_INLINE bool is_plain(const amx_row_layout *to) {
    return to->height == UINT64_MAX && !to->round;
}

ALWAYS_INLINE panel_terms panel_terms_load(const amx_epilogue *e, size_t panel, terms_kind kind) {
    const amx_weights *weights = e->weights;
    kind = kind == TERMS_ANY ? terms_kind_of(weights) : kind;
    panel_terms t = {.integer = kind == TERMS_INTEGER,
                     .scaled = kind == TERMS_INTEGER || kind == TERMS_SCALED,
                     .biased = kind != TERMS_NONE,
                     .row_scales = e->row_scales};
    UNROLL_ALL
    for (size_t h = 0; h < 2; h++) {
        if (t.biased) {
            t.bias[h] = vf_load(weights->terms[panel].bias + h * LANES);
        }
        if (t.biased && t.scaled) {
            t.scale[h] = vf_load(weights->terms[panel].scales + h * LANES);
        }
        if (t.biased && t.integer) {
            t.excess[h] =
                vi_mul(vi_load(weights->terms[panel].totals + h * LANES), vi_set(e->zero_point));
        }
    }
    return t;
}

ALWAYS_INLINE vi exact_sums(const panel_terms *t, const char *sums, size_t half) {
    return vi_sub(vi_load(sums + half * LINE), t->excess[half]);
}

/* One half of a row of sums, scaled and with its bias. */
ALWAYS_INLINE vf scaled_sums(const panel_terms *t, const char *sums, size_t row, size_t half) {
    if (t->scaled) {
        vf scale = vf_mul(t->scale[half], vf_from_bits(vi_broadcast(t->row_scales + row)));
        vf x = t->integer ? vf_from_int(exact_sums(t, sums, half)) : vf_load(sums + half * LINE);
        return vf_fma(x, scale, t->bias[half]);
    }
    vf x = vf_load(sums + half * LINE);
    return t->biased ? vf_add(x, t->bias[half]) : x;
}

ALWAYS_INLINE size_t float_size(const amx_row_layout *to) { return to->type == AMX_BF16 ? 2 : 4; }

/* n values, which in a packed layout must lie within one step. */
ALWAYS_INLINE void store_floats(const amx_row_layout *to, char *at, vf v, size_t n) {
    vf_store_as(to->type, at, 0, to->round ? vf_round_bf16(v) : v, n);
}

/* The first `columns` of a panel's row. A panel never straddles two chunks. */
ALWAYS_INLINE void store_panel(const amx_row_layout *to, char *at, vf low, vf high,
                               size_t columns) {
#if HAS_BF16
    if (to->type == AMX_BF16 && columns == PANEL_WIDTH) {
        vi_store(at, vf_join_bf16(low, high));
        return;
    }
#endif
    store_floats(to, at, low, lanes_left(0, columns));
    if (columns > LANES) {
        store_floats(to, at + (to->type == AMX_BF16 ? LINE / 2 : to->step), high, columns - LANES);
    }
}

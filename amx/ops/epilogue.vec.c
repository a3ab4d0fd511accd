/* The epilogues of plain and gated weights. */
#include "ops/epilogue.h"

/* A BF16 matrix that is read beside the sums. */
typedef struct {
    bool present;
    const amx_bf16 *at;
    size_t stride;
} extra;

ALWAYS_INLINE extra extra_at(bool present, const amx_bf16 *data, size_t stride, sum_rows part) {
    return (extra){present, present ? data + part.row * stride + part.panel * PANEL_WIDTH : NULL,
                   stride};
}

ALWAYS_INLINE void extra_next(extra *x, size_t rows_ahead) {
    if (x->present) {
        if (rows_ahead != 0) {
            prefetch_l2(x->at + rows_ahead * x->stride);
        }
        x->at += x->stride;
    }
}

/* What follows the scaling and the bias. */
typedef struct {
    amx_activation activation;
    bool multiplies, adds;
} later_steps;

ALWAYS_INLINE void plain_rows(const amx_epilogue *e, sum_rows part, amx_row_layout to,
                              size_t columns, later_steps then, terms_kind kind) {
    const panel_terms terms = panel_terms_load(e, part.panel, kind);
    const amx_output *output = e->output;
    const size_t size = float_size(&to);
    const size_t ahead = e->rows_ahead;
    const bool lines_pair = HAS_TILES && e->lines_pair;
    const char *sums = part.sums;
    amx_row_cursor out = amx_cursor_at(&to, part.row, part.panel * PANEL_WIDTH * size);
    extra factor = extra_at(then.multiplies, output->multiply, output->multiply_stride, part);
    extra addend = extra_at(then.adds, output->residual, output->residual_stride, part);
    for (size_t row = part.row; row < part.row + part.rows; row++, sums += SUM_ROW_BYTES) {
        vf x[2];
        UNROLL_ALL
        for (size_t h = 0; h < 2; h++) {
            size_t n = lanes_left(h * LANES, columns);
            if (to.type == AMX_S32) {
                x[h] = vf_from_bits(exact_sums(&terms, sums, h));
                continue;
            }
            x[h] = vf_activate(then.activation, scaled_sums(&terms, sums, row, h));
            if (factor.present && n > 0) {
                x[h] = vf_mul(x[h], vf_load_bf16(factor.at + h * LANES, n));
            }
            if (addend.present && n > 0) {
                x[h] = vf_add(x[h], vf_load_bf16(addend.at + h * LANES, n));
            }
        }
        store_panel(&to, out.at, x[0], x[1], columns);
        if (ahead != 0 && to.strip == 0) {
            prefetch_l2(out.at + ahead * to.row);
            if (size == 4 && !lines_pair) {
                prefetch_l2(out.at + ahead * to.row + LINE);
            }
        }
        extra_next(&factor, ahead);
        extra_next(&addend, ahead);
        amx_cursor_next(&out, &to);
    }
}

/* False if there is no loop of its own for this output. */
ALWAYS_INLINE bool usual_rows(const amx_epilogue *e, sum_rows part, bool adds) {
    const amx_type type = e->to.type;
    const amx_row_layout bf16 = known_plain(&e->to, AMX_BF16);
    const later_steps none = {.activation = AMX_ACTIVATION_NONE}, add = {.adds = true};
    if (type == AMX_BF16 && adds) {
        WITH_KNOWN_TERMS(e->weights, plain_rows, e, part, bf16, PANEL_WIDTH, add);
    } else if (type == AMX_BF16) {
        WITH_KNOWN_TERMS(e->weights, plain_rows, e, part, bf16, PANEL_WIDTH, none);
    } else if (type == AMX_S32) {
        plain_rows(e, part, known_plain(&e->to, AMX_S32), PANEL_WIDTH, none, TERMS_INTEGER);
    } else if (!adds && terms_kind_of(e->weights) == TERMS_NONE) {
        plain_rows(e, part, known_plain(&e->to, AMX_F32), PANEL_WIDTH, none, TERMS_NONE);
    } else if (!adds && terms_kind_of(e->weights) == TERMS_SCALED) {
        plain_rows(e, part, known_plain(&e->to, AMX_F32), PANEL_WIDTH, none, TERMS_SCALED);
    } else {
        return false;
    }
    return true;
}

/* Apart, so that the usual loops need not save all the registers that these use. */
static __attribute__((noinline)) void any_plain_rows(const amx_epilogue *e, size_t panel,
                                                     size_t row, size_t rows, const char *sums) {
    const sum_rows part = {panel, row, rows, sums};
    const size_t columns = min_size(PANEL_WIDTH, e->weights->columns - panel * PANEL_WIDTH);
    later_steps then = {e->output->activation, e->output->multiply, e->output->residual};
    if (columns == PANEL_WIDTH && then.activation == AMX_ACTIVATION_NONE) {
        then.activation = AMX_ACTIVATION_NONE;
        plain_rows(e, part, e->to, PANEL_WIDTH, then, TERMS_ANY);
    } else {
        plain_rows(e, part, e->to, columns, then, TERMS_ANY);
    }
}

void BACKEND(amx_epilogue_plain)(const amx_epilogue *e, size_t panel, size_t row, size_t rows,
                                 const char *sums) {
    const amx_output *output = e->output;
    const bool usual = (panel + 1) * PANEL_WIDTH <= e->weights->columns && is_plain(&e->to) &&
                       output->activation == AMX_ACTIVATION_NONE && output->multiply == NULL &&
                       HAS_TILES;
    if (!usual || !usual_rows(e, (sum_rows){panel, row, rows, sums}, output->residual)) {
        any_plain_rows(e, panel, row, rows, sums);
    }
}

ALWAYS_INLINE void gated_rows(const amx_epilogue *e, sum_rows part, amx_row_layout to,
                              size_t columns, amx_activation activation, terms_kind kind) {
    const panel_terms terms = panel_terms_load(e, part.panel, kind);
    /* Far enough ahead in either layout: whole strips in a packed one. */
    const size_t ahead =
        to.strip == 0 ? e->rows_ahead * to.row : e->rows_ahead / to.height * to.strip;
    const char *sums = part.sums;
    amx_row_cursor out = amx_cursor_at(&to, part.row, part.panel * HALF_WIDTH * float_size(&to));
    for (size_t row = part.row; row < part.row + part.rows; row++, sums += SUM_ROW_BYTES) {
        vf gate = vf_activate(activation, scaled_sums(&terms, sums, row, 0));
        store_floats(&to, out.at, vf_mul(gate, scaled_sums(&terms, sums, row, 1)), columns);
        if (ahead != 0) {
            prefetch_l2(out.at + ahead);
        }
        amx_cursor_next(&out, &to);
    }
}

void BACKEND(amx_epilogue_gated)(const amx_epilogue *e, size_t panel, size_t row, size_t rows,
                                 const char *sums) {
    const sum_rows part = {panel, row, rows, sums};
    const size_t columns = lanes_left(panel * HALF_WIDTH, e->weights->columns);
    amx_row_layout to = e->to;
    if (columns != LANES || e->output->activation != AMX_ACTIVATION_SILU) {
        gated_rows(e, part, to, columns, e->output->activation, TERMS_ANY);
    } else if (HAS_TILES && to.type == AMX_BF16 && !to.round) {
        to.type = AMX_BF16;
        to.round = false;
        WITH_KNOWN_TERMS(e->weights, gated_rows, e, part, to, LANES, AMX_ACTIVATION_SILU);
    } else {
        gated_rows(e, part, to, LANES, AMX_ACTIVATION_SILU, TERMS_ANY);
    }
}

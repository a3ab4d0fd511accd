/* The epilogues of plain and gated weights. */
#include "ops/epilogue.h"

/* A BF16 matrix that is read beside the sums. */
typedef struct {
    const amx_bf16 *at;
    size_t stride;
} extra;

ALWAYS_INLINE extra extra_at(const amx_bf16 *data, size_t stride, size_t row, size_t column) {
    return (extra){data != NULL ? data + row * stride + column : NULL, stride};
}

ALWAYS_INLINE void extra_next(extra *x, size_t rows_ahead) {
    if (x->at != NULL) {
        if (rows_ahead != 0) {
            prefetch_l2(x->at + rows_ahead * x->stride);
        }
        x->at += x->stride;
    }
}

ALWAYS_INLINE void plain_rows(const amx_epilogue *e, size_t panel, size_t row, size_t rows,
                              const char *sums, size_t columns, amx_activation activation) {
    const amx_row_layout to = e->to;
    const panel_terms terms = panel_terms_load(e, panel);
    const size_t column = panel * PANEL_WIDTH;
    const size_t size = float_size(&to);
    const size_t ahead = e->rows_ahead;
    amx_row_cursor out = amx_cursor_at(&to, row, column * size);
    extra factor = extra_at(e->output->multiply, e->output->multiply_stride, row, column);
    extra addend = extra_at(e->output->residual, e->output->residual_stride, row, column);
    for (size_t end = row + rows; row < end; row++, sums += SUM_ROW_BYTES) {
        vf x[2];
        UNROLL_ALL
        for (size_t h = 0; h < 2; h++) {
            size_t n = lanes_left(h * LANES, columns);
            if (to.type == AMX_S32) {
                x[h] = vf_from_bits(exact_sums(&terms, sums, h));
                continue;
            }
            x[h] = vf_activate(activation, scaled_sums(&terms, sums, row, h));
            if (factor.at != NULL && n > 0) {
                x[h] = vf_mul(x[h], vf_load_bf16(factor.at + h * LANES, n));
            }
            if (addend.at != NULL && n > 0) {
                x[h] = vf_add(x[h], vf_load_bf16(addend.at + h * LANES, n));
            }
        }
        store_panel(&to, out.at, x[0], x[1], columns);
        if (ahead != 0 && to.strip == 0) {
            prefetch_l2(out.at + ahead * to.row);
            if (size == 4 && !HAS_TILES) { /* a Xeon's L2 fetches lines in pairs */
                prefetch_l2(out.at + ahead * to.row + LINE);
            }
        }
        extra_next(&factor, ahead);
        extra_next(&addend, ahead);
        amx_cursor_next(&out, &to);
    }
}

void BACKEND(amx_epilogue_plain)(const amx_epilogue *e, size_t panel, size_t row, size_t rows,
                                 const char *sums) {
    size_t columns = min_size(PANEL_WIDTH, e->weights->columns - panel * PANEL_WIDTH);
    if (columns == PANEL_WIDTH && e->output->activation == AMX_ACTIVATION_NONE) {
        plain_rows(e, panel, row, rows, sums, PANEL_WIDTH, AMX_ACTIVATION_NONE);
    } else {
        plain_rows(e, panel, row, rows, sums, columns, e->output->activation);
    }
}

ALWAYS_INLINE void gated_rows(const amx_epilogue *e, size_t panel, size_t row, size_t rows,
                              const char *sums, size_t columns, amx_activation activation) {
    const amx_row_layout to = e->to;
    const panel_terms terms = panel_terms_load(e, panel);
    /* Far enough ahead in either layout: whole strips in a packed one. */
    const size_t ahead =
        to.strip == 0 ? e->rows_ahead * to.row : e->rows_ahead / to.height * to.strip;
    amx_row_cursor out = amx_cursor_at(&to, row, panel * HALF_WIDTH * float_size(&to));
    for (size_t end = row + rows; row < end; row++, sums += SUM_ROW_BYTES) {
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
    size_t columns = lanes_left(panel * HALF_WIDTH, e->weights->columns);
    if (columns == LANES && e->output->activation == AMX_ACTIVATION_SILU) {
        gated_rows(e, panel, row, rows, sums, LANES, AMX_ACTIVATION_SILU);
    } else {
        gated_rows(e, panel, row, rows, sums, columns, e->output->activation);
    }
}

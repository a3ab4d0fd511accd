/* The causal convolution before the scan. */
#include "ops/scan.h"

#include "isa/vec_math.h"

/* One input row of a window: the matrix's, the history's, or none, which stands for zeros. */
typedef struct {
    amx_type type;
    const void *row;
} tap;

static size_t row_of(const amx_conv *conv, size_t sequence, size_t step) {
    return sequence * conv->tokens + (conv->backward ? conv->tokens - 1 - step : step);
}

/* Input `place` of a sequence with its history in front. */
static tap tap_at(const amx_conv_call *c, size_t sequence, size_t place) {
    const size_t kept = c->conv.width - 1;
    if (place >= kept) {
        return (tap){c->in.type, amx_matrix_row(&c->in, row_of(&c->conv, sequence, place - kept))};
    }
    const float *history = c->conv.history_before;
    return (tap){AMX_F32, history ? history + (sequence * kept + place) * c->in.columns : NULL};
}

enum { MAMBA_WIDTH = 4 };

/* Mamba's own case, with nothing left to decide in the loop. Returns where whole vectors end. */
ALWAYS_INLINE size_t convolve_as_mamba(const amx_conv_call *call, amx_type type, const tap *taps,
                                       char *out, size_t column, size_t end) {
    const float *weights = call->conv.weights, *bias = call->conv.bias;
    const size_t columns = call->in.columns;
    const void *const rows[MAMBA_WIDTH] = {taps[0].row, taps[1].row, taps[2].row, taps[3].row};
    for (; column + LANES <= end; column += LANES) {
        vf sum = bias != NULL ? vf_load(bias + column) : vf_zero();
        UNROLL_ALL
        for (size_t i = 0; i < MAMBA_WIDTH; i++) {
            sum = vf_fma(vf_load_as(type, rows[i], column, LANES),
                         vf_load(weights + i * columns + column), sum);
        }
        vf_store_as(type, out, column, vf_silu(sum), LANES);
    }
    return column;
}

static void convolve_row(const amx_conv_call *call, size_t sequence, size_t step, size_t first,
                         size_t end) {
    const size_t width = call->conv.width, columns = call->in.columns;
    const float *weights = call->conv.weights, *bias = call->conv.bias;
    const amx_activation activation = call->conv.activation;
    const amx_type type = call->out.type;
    char *out = amx_matrix_row(&call->out, row_of(&call->conv, sequence, step));
    tap taps[AMX_MAX_CONV_WIDTH];
    size_t skipped = 0;
    for (size_t i = 0; i < width; i++) {
        taps[i] = tap_at(call, sequence, step + i);
        skipped += taps[i].row == NULL;
    }
    if (width == MAMBA_WIDTH && step + 1 >= width && activation == AMX_ACTIVATION_SILU &&
        type == call->in.type) {
        first = type == AMX_BF16 ? convolve_as_mamba(call, AMX_BF16, taps, out, first, end)
                                 : convolve_as_mamba(call, AMX_F32, taps, out, first, end);
    }
    for (size_t column = first; column < end; column += LANES) {
        const size_t n = lanes_left(column, end);
        vf sum = bias != NULL ? vf_load_n(bias + column, n) : vf_zero();
        for (size_t i = skipped; i < width; i++) {
            sum = vf_fma(vf_load_as(taps[i].type, taps[i].row, column, n),
                         vf_load_n(weights + i * columns + column, n), sum);
        }
        vf_store_as(type, out, column, vf_activate(activation, sum), n);
    }
}

/* Oldest first, so that it can move up in place. */
static void keep_history(const amx_conv_call *c, size_t sequence, size_t first, size_t end) {
    const size_t kept = c->conv.width - 1;
    for (size_t i = 0; i < kept; i++) {
        const tap from = tap_at(c, sequence, c->conv.tokens + i);
        float *to = c->conv.history_after + (sequence * kept + i) * c->in.columns;
        for (size_t column = first; column < end; column += LANES) {
            const size_t n = lanes_left(column, end);
            vf_store_n(to + column,
                       from.row ? vf_load_as(from.type, from.row, column, n) : vf_zero(), n);
        }
    }
}

/* Threads divide the rows, as the matmuls on both sides do. Where the history changes in place, or
 * rows are few, they divide the channels. */
void BACKEND(amx_convolve_body)(void *argument, const amx_team *team) {
    const amx_conv_call *c = argument;
    const size_t tokens = c->conv.tokens, threads = (size_t)team->count, me = (size_t)team->index;
    const bool in_place = c->conv.history_after && c->conv.history_after == c->conv.history_before;
    size_t row = 0, end_row = c->in.rows, first = 0, end = c->in.columns;
    if (in_place || end_row < threads) {
        const size_t blocks = divide_up(end, LANES);
        first = part_start(blocks, threads, me) * LANES;
        end = min_size(part_start(blocks, threads, me + 1) * LANES, end);
    } else {
        row = part_start(end_row, threads, me);
        end_row = part_start(end_row, threads, me + 1);
    }
    for (; first < end && row < end_row; row++) {
        const size_t sequence = row / tokens, step = row % tokens;
        convolve_row(c, sequence, step, first, end);
        if (step + 1 == tokens && c->conv.history_after != NULL) {
            keep_history(c, sequence, first, end);
        }
    }
}

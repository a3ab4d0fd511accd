/* The reference's matmul, with its own decoding of every weight format. */
#include "llm_tasks/exact.h"
#include "llm_tasks/new_formats.h"

#include <math.h>
#include <omp.h>

/* Channels decoded at a time, and the rows that share one decoding. */
enum { CHANNELS = 4, ROW_BLOCK = 64 };

/* A finite float that has a sign, `exponent` bits of exponent and `fraction` bits of fraction. */
static inline double small_float(unsigned code, int exponent, int fraction) {
    const unsigned field = code >> fraction & ((1U << exponent) - 1), one = 1U << fraction;
    const uint64_t units = field ? (uint64_t)(one + code % one) << (field - 1) : code % one;
    const double unit = 1.0 / (double)(1ULL << ((1 << (exponent - 1)) - 2 + fraction));
    return (double)units * unit * (1 - 2 * (int)(code >> (exponent + fraction)));
}

static double group_scale(const amx_plain_weights *weights, size_t group) {
    if (weights->format == AMX_FORMAT_MXFP4) {
        return ldexp(1, ((const uint8_t *)weights->scales)[group] - 127);
    }
    if (weights->format == AMX_FORMAT_NVFP4) {
        return small_float(((const uint8_t *)weights->scales)[group], 4, 3) *
               *weights->tensor_scale;
    }
    return amx_bf16_to_float(((const amx_bf16 *)weights->scales)[group]);
}

static void decode_4bit(const amx_plain_weights *weights, size_t channel, bool integer,
                        double *out) {
    static const double e2m1[16] = {0, .5, 1, 1.5, 2, 3, 4, 6, 0, -.5, -1, -1.5, -2, -3, -4, -6};
    static const double whole[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const bool floats = weights->format == AMX_FORMAT_MXFP4 || weights->format == AMX_FORMAT_NVFP4;
    const double *values = floats ? e2m1 : whole;
    const uint8_t *codes = (const uint8_t *)weights->values + channel * weights->stride / 2;
    size_t k = weights->k, size = weights->group, groups = (k + size - 1) / size;
    for (size_t group = 0; group < groups; group++) {
        const size_t index = channel * groups + group;
        const double scale = integer ? 1 : group_scale(weights, index);
        const double zero = floats ? 0 : weights->zeros ? weights->zeros[index] : 8;
        for (size_t i = group * size; i < (group + 1) * size && i < k; i++) {
            out[i] = scale * (values[(codes[i / 2] >> (i % 2 * 4)) & 15] - zero);
        }
    }
}

/* Returns the sum of the channel's squares. */
static double decode(const amx_plain_weights *weights, size_t channel, bool integer, double *out) {
    size_t k = weights->k, first = channel * weights->stride;
    if (weights->format == AMX_FORMAT_BF16) {
        const amx_bf16 *values = (const amx_bf16 *)weights->values + first;
#pragma omp simd
        for (size_t i = 0; i < k; i++) {
            out[i] = amx_bf16_to_float(values[i]);
        }
    } else if (weights->format == AMX_FORMAT_F32) {
        for (size_t i = 0; i < k; i++) {
            out[i] = ((const float *)weights->values)[first + i];
        }
    } else if (weights->format == AMX_FORMAT_F16) {
        for (size_t i = 0; i < k; i++) {
            out[i] = small_float(((const uint16_t *)weights->values)[first + i], 5, 10);
        }
    } else if (weights->format == AMX_FORMAT_FP8) {
        const double scale = ((const float *)weights->scales)[channel];
        for (size_t i = 0; i < k; i++) {
            out[i] = scale * small_float(((const uint8_t *)weights->values)[first + i], 4, 3);
        }
    } else if (weights->format == AMX_FORMAT_S8 || weights->format == AMX_FORMAT_INT8) {
        const int8_t *values = (const int8_t *)weights->values + first;
        double scale = integer ? 1 : ((const float *)weights->scales)[channel];
#pragma omp simd
        for (size_t i = 0; i < k; i++) {
            out[i] = scale * values[i];
        }
    } else {
        decode_4bit(weights, channel, integer, out);
    }
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (size_t i = 0; i < k; i++) {
        squares += out[i] * out[i];
    }
    return squares;
}

/* Two rows by four channels: eight chains hide the latency of an addition. */
static inline __attribute__((always_inline)) void
dots(const double *x, const double *y, const double *w, size_t k, double out[2][CHANNELS]) {
    double x0 = 0, x1 = 0, x2 = 0, x3 = 0, y0 = 0, y1 = 0, y2 = 0, y3 = 0;
#pragma omp simd reduction(+ : x0, x1, x2, x3, y0, y1, y2, y3)
    for (size_t i = 0; i < k; i++) {
        double w0 = w[i], w1 = w[k + i], w2 = w[2 * k + i], w3 = w[3 * k + i];
        x0 += x[i] * w0, x1 += x[i] * w1, x2 += x[i] * w2, x3 += x[i] * w3;
        y0 += y[i] * w0, y1 += y[i] * w1, y2 += y[i] * w2, y3 += y[i] * w3;
    }
    const double sums[2][CHANNELS] = {{x0, x1, x2, x3}, {y0, y1, y2, y3}};
    memcpy(out, sums, sizeof sums);
}

__attribute__((target("avx2,fma"))) static void
dots_avx2(const double *x, const double *y, const double *w, size_t k, double out[2][CHANNELS]) {
    dots(x, y, w, k, out);
}

/* For each row, the variance of a sum over the sum of its channel's squares. This treats the row's
 * errors as independent, and as spread evenly along it. */
static double row_variance(const exact_matrix *x, size_t row, const amx_plain_weights *weights,
                           exact_sums sums) {
    if (sums.integer) {
        return 0;
    }
    double variance = 0, squares = 0, k = (double)x->columns;
    for (size_t i = row * x->columns; i < (row + 1) * x->columns; i++) {
        variance += x->variance[i] / k;
        squares += x->value[i] * x->value[i] / k;
    }
    squares = sums.squares ? sums.squares[row] : squares;
    /* Other weights, times their scale, are not exact in BF16. A peer that has no 8-bit products
     * for 4-bit weights rounds the activations too. */
    const amx_format format = weights->format;
    const bool exact =
        format == AMX_FORMAT_BF16 || format == AMX_FORMAT_S8 || format == AMX_FORMAT_MXFP4;
    int roundings = sums.rounded + !exact + (format == AMX_FORMAT_INT4_A8);
    /* Each of k FP32 additions rounds a partial sum, which may be a few times the typical one. */
    double additions = (k + 16) * 0x1p-46;
    return variance + squares * (roundings * exact_bf16_variance(1) + additions);
}

typedef struct {
    const exact_matrix *x;
    const amx_plain_weights *weights;
    bool integer;
    size_t first_row, end_row;
    double row_variances[ROW_BLOCK];
    exact_matrix out;
} row_block;

static void multiply_channels(const row_block *block, size_t first, double *decoded) {
    size_t k = block->x->columns, n = block->out.columns;
    double squares[CHANNELS];
    for (size_t c = 0; c < CHANNELS; c++) {
        size_t channel = first + c < n ? first + c : first;
        squares[c] = decode(block->weights, channel, block->integer, decoded + c * k);
    }
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    for (size_t row = block->first_row; row < block->end_row; row += 2) {
        size_t rows = row + 1 < block->end_row ? 2 : 1;
        const double *x = block->x->value + row * k, *y = x + (rows - 1) * k;
        double sums[2][CHANNELS];
        if (avx2) {
            dots_avx2(x, y, decoded, k, sums);
        } else {
            dots(x, y, decoded, k, sums);
        }
        for (size_t r = 0; r < rows; r++) {
            for (size_t c = 0; c < CHANNELS && first + c < n; c++) {
                size_t at = (row + r) * n + first + c;
                block->out.value[at] = sums[r][c];
                block->out.variance[at] =
                    block->row_variances[row + r - block->first_row] * squares[c];
            }
        }
    }
}

exact_matrix exact_matmul(llm_arena *arena, const exact_matrix *x, const amx_plain_weights *weights,
                          exact_sums sums) {
    const amx_plain_weights known =
        llm_format_is_new(weights->format) ? llm_expanded(arena, weights) : *weights;
    size_t panel = CHANNELS * weights->k;
    double *decoded = llm_arena_take(arena, omp_get_max_threads() * panel * sizeof *decoded);
    row_block block = {.x = x, .weights = &known, .integer = sums.integer};
    block.out = exact_create(arena, x->rows, weights->n, x->origins);
    for (size_t row = 0; row < block.out.rows; row += ROW_BLOCK) {
        block.first_row = row;
        block.end_row = row + ROW_BLOCK < x->rows ? row + ROW_BLOCK : x->rows;
        for (size_t r = row; r < block.end_row; r++) {
            block.row_variances[r - row] = row_variance(x, r, weights, sums);
        }
#pragma omp parallel for
        for (size_t channel = 0; channel < weights->n; channel += CHANNELS) {
            multiply_channels(&block, channel, decoded + omp_get_thread_num() * panel);
        }
    }
    return block.out;
}

#include "reference.h"
#include "guard.h"

#include <math.h>

static const double FP32_ROUNDING = 0x1p-24;
/* What the vector forms of exp, erf and tanh may lose, as a share of the activation's input. */
static const double ACTIVATION_ERROR = 0x1p-17;
/* No activation here is steeper. */
static const double ACTIVATION_SLOPE = 1.13;

reference reference_new(size_t rows, size_t columns) {
    const reference matrix = {rows, columns, GUARDED(approx, rows * columns)};
    memset(matrix.at, 0, rows * columns * sizeof *matrix.at);
    return matrix;
}

approx approx_add(approx a, approx b) {
    const double rounding = 2 * FP32_ROUNDING * (fabs(a.value) + fabs(b.value));
    return (approx){a.value + b.value, a.error + b.error + rounding};
}

approx approx_multiply(approx a, approx b) {
    const double value = a.value * b.value;
    return (approx){value, a.error * (fabs(b.value) + b.error) + b.error * fabs(a.value) +
                               2 * FP32_ROUNDING * fabs(value)};
}

static double to_bf16(double value) { return amx_bf16_to_float(amx_bf16_from_float((float)value)); }

/* Rounding never reorders values, so the ends of the interval bound it. */
static double rounded_distance(approx x, double from) {
    return fmax(fabs(to_bf16(x.value - x.error) - from), fabs(to_bf16(x.value + x.error) - from));
}

void reference_round(const reference *x) {
    for (approx *at = x->at; at < x->at + x->rows * x->columns; at++) {
        const double value = to_bf16(at->value);
        *at = (approx){value, rounded_distance(*at, value)};
    }
}

void reference_may_round(const reference *x) {
    for (approx *at = x->at; at < x->at + x->rows * x->columns; at++) {
        at->error = fmax(at->error, rounded_distance(*at, at->value));
    }
}

/* For exact input. */
static void normalize_row(approx *row, size_t count, const amx_norm *norm) {
    double mean = 0, magnitude = 0, variance = 0;
    for (size_t i = 0; norm->kind == AMX_NORM_LAYER && i < count; i++) {
        mean += row[i].value / (double)count;
        magnitude += fabs(row[i].value) / (double)count;
    }
    for (size_t i = 0; i < count; i++) {
        variance += (row[i].value - mean) * (row[i].value - mean) / (double)count;
    }
    const double summing = (sqrt((double)count) + 8) * FP32_ROUNDING;
    const double factor = 1 / sqrt(variance + norm->epsilon);
    for (size_t i = 0; i < count; i++) {
        approx x = approx_add(row[i], (approx){-mean, summing * magnitude});
        x = approx_multiply(x, (approx){factor, summing * factor});
        x = approx_multiply(x, (approx){norm->weight[i], 0});
        row[i] = approx_add(x, (approx){norm->bias ? norm->bias[i] : 0, 0});
    }
}

void reference_norm(const reference *x, const amx_norm *norm) {
    for (size_t row = 0; norm && norm->kind != AMX_NORM_NONE && row < x->rows; row++) {
        normalize_row(reference_at(x, row, 0), x->columns, norm);
    }
}

int zero_point_of(amx_type type) { return type == AMX_U7 ? 64 : 128; }

static void quantize_row(approx *row, size_t count, double steps) {
    double least_peak = 0, peak = 0, most_peak = 0;
    for (size_t i = 0; i < count; i++) {
        least_peak = fmax(least_peak, fabs(row[i].value) - row[i].error);
        peak = fmax(peak, fabs(row[i].value));
        most_peak = fmax(most_peak, fabs(row[i].value) + row[i].error);
    }
    const double scale = peak / steps;
    const double low_scale = least_peak / steps * (1 - 4 * FP32_ROUNDING);
    const double high_scale = most_peak / steps * (1 + 4 * FP32_ROUNDING);
    for (size_t i = 0; most_peak > 0 && i < count; i++) {
        const double size = fabs(row[i].value);
        const double value = scale > 0 ? rint(size / scale) * scale : 0;
        const double low_code = rint((size - row[i].error) / high_scale);
        const double high_code = fmin(steps, rint((size + row[i].error) / low_scale));
        const double low = low_code > 0 ? low_code * low_scale : -high_code * high_scale;
        row[i] = (approx){copysign(value, row[i].value),
                          fmax(high_code * high_scale - value, value - low)};
    }
}

void reference_quantize(const reference *x, amx_type type) {
    for (size_t row = 0; row < x->rows; row++) {
        quantize_row(reference_at(x, row, 0), x->columns, zero_point_of(type) - 1);
    }
}

static double activate(double x, amx_activation activation) {
    if (activation == AMX_ACTIVATION_SILU) {
        return x / (1 + exp(-x));
    }
    if (activation == AMX_ACTIVATION_RELU) {
        return fmax(x, 0);
    }
    if (activation == AMX_ACTIVATION_GELU) {
        return x / 2 * (1 + erf(x / sqrt(2)));
    }
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

void reference_activate(const reference *x, amx_activation activation) {
    for (size_t i = 0; activation != AMX_ACTIVATION_NONE && i < x->rows * x->columns; i++) {
        const approx in = x->at[i];
        x->at[i] = (approx){activate(in.value, activation),
                            ACTIVATION_SLOPE * in.error + ACTIVATION_ERROR * fabs(in.value)};
    }
}

void reference_rope(const reference *x, const amx_rope *rope) {
    const size_t half = rope->head_dim / 2;
    for (size_t row = 0; rope->cos && row < x->rows; row++) {
        const size_t table = (rope->position + row % rope->tokens) * half;
        for (size_t pair = 0; pair < x->columns / 2; pair++) {
            const size_t i = pair % half;
            approx *first = reference_at(x, row, pair / half * rope->head_dim + i);
            const approx a = first[0], b = first[half];
            const approx cosine = {rope->cos[table + i], 0}, sine = {rope->sin[table + i], 0};
            first[0] = approx_add(approx_multiply(a, cosine),
                                  approx_multiply(b, (approx){-sine.value, 0}));
            first[half] = approx_add(approx_multiply(b, cosine), approx_multiply(a, sine));
        }
    }
}

void reference_combine(const reference *x, approx (*operation)(approx, approx),
                       const reference *other) {
    for (size_t i = 0; i < x->rows * x->columns; i++) {
        x->at[i] = operation(x->at[i], other->at[i]);
    }
}

static approx dot(const approx *a, const approx *b, size_t count) {
    double sum = 0, magnitude = 0, error = 0;
    for (size_t k = 0; k < count; k++) {
        const double product = a[k].value * b[k].value;
        sum += product;
        magnitude += fabs(product);
        error += a[k].error * (fabs(b[k].value) + b[k].error) + b[k].error * fabs(a[k].value);
    }
    return (approx){sum, error + ((double)count + 8) * FP32_ROUNDING * magnitude};
}

reference reference_matmul(const reference *x, const reference *weights, const float *bias) {
    const reference sums = reference_new(x->rows, weights->rows);
    for (size_t m = 0; m < sums.rows; m++) {
        for (size_t n = 0; n < sums.columns; n++) {
            const approx sum = dot(reference_at(x, m, 0), reference_at(weights, n, 0), x->columns);
            *reference_at(&sums, m, n) = bias ? approx_add(sum, (approx){bias[n], 0}) : sum;
        }
    }
    return sums;
}

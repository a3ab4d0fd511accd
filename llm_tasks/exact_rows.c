/* The reference's steps that work within a row. */
#include "llm_tasks/exact.h"

#include <math.h>

exact_matrix exact_create(llm_arena *arena, size_t rows, size_t columns, const size_t *origins) {
    size_t count = rows * columns;
    double *memory = llm_arena_take(arena, 2 * count * sizeof *memory);
    if (!memory) {
        return (exact_matrix){.columns = columns};
    }
    memset(memory, 0, 2 * count * sizeof *memory);
    return (exact_matrix){rows, columns, origins, memory, memory + count};
}

exact_matrix exact_load(llm_arena *arena, const amx_bf16 *source, size_t rows, size_t columns,
                        const size_t *origins) {
    exact_matrix x = exact_create(arena, rows, columns, origins);
    for (size_t r = 0; r < x.rows; r++) {
        const amx_bf16 *row = source + exact_origin(&x, r) * columns;
        for (size_t c = 0; c < columns; c++) {
            x.value[r * columns + c] = amx_bf16_to_float(row[c]);
        }
    }
    return x;
}

exact_matrix exact_copy(llm_arena *arena, const exact_matrix *x) {
    exact_matrix copy = exact_create(arena, x->rows, x->columns, x->origins);
    for (size_t i = 0; i < copy.rows * copy.columns; i++) {
        copy.value[i] = x->value[i];
        copy.variance[i] = x->variance[i];
    }
    return copy;
}

void exact_allow_bf16(exact_matrix *x) {
    for (size_t i = 0; i < x->rows * x->columns; i++) {
        x->variance[i] += exact_bf16_variance(x->value[i]);
    }
}

void exact_allow_quantizing(exact_matrix *x, amx_type type, size_t group) {
    const size_t size = group ? group : x->columns;
    for (size_t r = 0; r < x->rows; r++) {
        const size_t row_end = (r + 1) * x->columns;
        for (size_t first = r * x->columns; first < row_end; first += size) {
            const size_t end = first + size < row_end ? first + size : row_end;
            double largest = 0;
            for (size_t i = first; i < end; i++) {
                largest = fmax(largest, fabs(x->value[i]));
            }
            const double step = largest / (type == AMX_U7 ? 63 : 127);
            for (size_t i = first; i < end; i++) {
                x->variance[i] += step * step / 12;
            }
        }
    }
}

void exact_norm(exact_matrix *x, const amx_norm *norm) {
    for (size_t r = 0; r < x->rows; r++) {
        double *value = x->value + r * x->columns, *variance = x->variance + r * x->columns;
        double mean = 0, squares = 0;
        for (size_t c = 0; norm->kind == AMX_NORM_LAYER && c < x->columns; c++) {
            mean += value[c] / (double)x->columns;
        }
        for (size_t c = 0; c < x->columns; c++) {
            value[c] -= mean;
            squares += value[c] * value[c];
        }
        double scale = 1 / sqrt(squares / (double)x->columns + norm->epsilon);
        for (size_t c = 0; c < x->columns; c++) {
            double factor = scale * norm->weight[c];
            value[c] *= factor;
            /* Rounded before the weight, and after it. */
            variance[c] = variance[c] * factor * factor + 2 * exact_bf16_variance(value[c]);
        }
    }
    exact_add_bias(x, norm->bias);
}

void exact_rope(exact_matrix *x, const amx_rope *rope) {
    size_t half = rope->head_dim / 2;
    for (size_t r = 0; r < x->rows; r++) {
        size_t position = rope->position + exact_origin(x, r) % rope->tokens;
        for (size_t pair = 0; pair < x->columns / 2; pair++) {
            size_t low = r * x->columns + pair / half * rope->head_dim + pair % half;
            size_t high = low + half, angle = position * half + pair % half;
            double cosine = rope->cos[angle], sine = rope->sin[angle];
            double a = x->value[low], b = x->value[high];
            /* Each of the four products may be rounded. */
            double a_variance = x->variance[low] + exact_bf16_variance(a);
            double b_variance = x->variance[high] + exact_bf16_variance(b);
            x->value[low] = a * cosine - b * sine;
            x->value[high] = b * cosine + a * sine;
            x->variance[low] = a_variance * cosine * cosine + b_variance * sine * sine;
            x->variance[high] = b_variance * cosine * cosine + a_variance * sine * sine;
        }
    }
    exact_allow_bf16(x);
}

void exact_add(exact_matrix *x, const exact_matrix *other) {
    for (size_t i = 0; other->rows && i < x->rows * x->columns; i++) {
        x->value[i] += other->value[i];
        x->variance[i] += other->variance[i];
    }
    exact_allow_bf16(x);
}

void exact_add_bias(exact_matrix *x, const float *bias) {
    for (size_t i = 0; bias && i < x->rows * x->columns; i++) {
        x->value[i] += bias[i % x->columns];
        x->variance[i] += exact_bf16_variance(x->value[i]);
    }
}

static double activated(double x, amx_activation activation) {
    const double root_half = 0.7071067811865476, root_two_over_pi = 0.7978845608028654;
    switch (activation) {
    case AMX_ACTIVATION_SILU:
        return x / (1 + exp(-x));
    case AMX_ACTIVATION_GELU:
        return x * erfc(-x * root_half) / 2;
    case AMX_ACTIVATION_GELU_TANH:
        return x * (1 + tanh(root_two_over_pi * (x + 0.044715 * x * x * x))) / 2;
    case AMX_ACTIVATION_RELU:
        return fmax(x, 0);
    case AMX_ACTIVATION_RELU_SQUARED:
        return x * fmax(x, 0);
    default:
        return x;
    }
}

void exact_activate(exact_matrix *x, amx_activation activation) {
    for (size_t i = 0; i < x->rows * x->columns; i++) {
        /* A difference over the error's own width, since ReLU has no slope at its corner. */
        double at = x->value[i], spread = sqrt(x->variance[i]);
        double moved =
            (activated(at + spread, activation) - activated(at - spread, activation)) / 2;
        x->value[i] = activated(at, activation);
        x->variance[i] = moved * moved;
    }
    exact_allow_bf16(x);
}

void exact_multiply(exact_matrix *x, const exact_matrix *other) {
    for (size_t i = 0; other->rows && i < x->rows * x->columns; i++) {
        double a = x->value[i], b = other->value[i];
        x->value[i] = a * b;
        x->variance[i] = x->variance[i] * b * b + a * a * other->variance[i];
    }
    exact_allow_bf16(x);
}

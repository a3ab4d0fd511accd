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

void exact_allow_quantizing(exact_matrix *x, amx_type type) {
    for (size_t r = 0; r < x->rows; r++) {
        double largest = 0;
        for (size_t c = 0; c < x->columns; c++) {
            largest = fmax(largest, fabs(x->value[r * x->columns + c]));
        }
        double step = largest / (type == AMX_U7 ? 63 : 127);
        for (size_t c = 0; c < x->columns; c++) {
            x->variance[r * x->columns + c] += step * step / 12;
        }
    }
}

void exact_norm(exact_matrix *x, const amx_norm *norm) {
    for (size_t r = 0; r < x->rows; r++) {
        double *value = x->value + r * x->columns, *variance = x->variance + r * x->columns;
        double squares = 0;
        for (size_t c = 0; c < x->columns; c++) {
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

void exact_gate(exact_matrix *gate, const exact_matrix *up) {
    for (size_t i = 0; up->rows && i < gate->rows * gate->columns; i++) {
        double x = gate->value[i], sigmoid = 1 / (1 + exp(-x));
        double active = x * sigmoid, slope = sigmoid * (1 + x * (1 - sigmoid));
        double variance = slope * slope * gate->variance[i] + exact_bf16_variance(active);
        gate->value[i] = active * up->value[i];
        gate->variance[i] =
            variance * up->value[i] * up->value[i] + active * active * up->variance[i];
    }
    exact_allow_bf16(gate);
}

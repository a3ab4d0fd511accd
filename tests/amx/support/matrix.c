#include "matrix.h"
#include "check.h"
#include "guard.h"
#include "random.h"

#include <math.h>

bool matrices_are_aligned;

size_t matrix_stride(const amx_matrix *matrix) {
    return matrix->stride ? matrix->stride : matrix->columns;
}

amx_matrix matrix_new(amx_type type, size_t rows, size_t columns) {
    amx_matrix matrix = {.type = type, .rows = rows, .columns = columns};
    if (!matrices_are_aligned && !one_in(3)) {
        matrix.stride = columns + (size_t)PICK(0, 1, 3, 16, 37);
    }
    const size_t size = amx_type_size(type);
    matrix.data = guard_alloc(((rows - 1) * matrix_stride(&matrix) + columns) * size,
                              matrices_are_aligned ? 64 : size);
    return matrix;
}

void *matrix_at(const amx_matrix *matrix, size_t row, size_t column) {
    return (char *)matrix->data +
           (row * matrix_stride(matrix) + column) * amx_type_size(matrix->type);
}

double matrix_get(const amx_matrix *matrix, size_t row, size_t column) {
    const void *at = matrix_at(matrix, row, column);
    switch (matrix->type) {
    case AMX_BF16:
        return amx_bf16_to_float(*(const amx_bf16 *)at);
    case AMX_F32:
        return *(const float *)at;
    case AMX_S32:
        return *(const int32_t *)at;
    case AMX_S8:
        return *(const int8_t *)at;
    default:
        return *(const uint8_t *)at;
    }
}

void matrix_set(const amx_matrix *matrix, size_t row, size_t column, double value) {
    void *at = matrix_at(matrix, row, column);
    switch (matrix->type) {
    case AMX_BF16:
        *(amx_bf16 *)at = amx_bf16_from_float((float)value);
        break;
    case AMX_F32:
        *(float *)at = (float)value;
        break;
    case AMX_S32:
        *(int32_t *)at = (int32_t)value;
        break;
    default:
        *(uint8_t *)at = (uint8_t)(int)value;
    }
}

void matrix_fill(const amx_matrix *matrix, double value) {
    for (size_t row = 0; row < matrix->rows; row++) {
        for (size_t column = 0; column < matrix->columns; column++) {
            matrix_set(matrix, row, column, value);
        }
    }
}

amx_matrix matrix_random(amx_type type, size_t rows, size_t columns) {
    const amx_matrix matrix = matrix_new(type, rows, columns);
    const bool is_float = type == AMX_BF16 || type == AMX_F32;
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            matrix_set(&matrix, row, column,
                       is_float ? random_float()
                                : (double)random_between(0, type == AMX_U7 ? 127 : 255));
        }
    }
    return matrix;
}

reference matrix_values(const amx_matrix *matrix) {
    const reference values = reference_new(matrix->rows, matrix->columns);
    for (size_t row = 0; row < matrix->rows; row++) {
        for (size_t column = 0; column < matrix->columns; column++) {
            reference_at(&values, row, column)->value = matrix_get(matrix, row, column);
        }
    }
    return values;
}

static bool is_within(double got, approx expected, amx_type type) {
    if (isnan(expected.value)) {
        return isnan(got);
    }
    double low = expected.value - expected.error, high = expected.value + expected.error;
    if (type == AMX_BF16) {
        low = amx_bf16_to_float(amx_bf16_from_float((float)low));
        high = amx_bf16_to_float(amx_bf16_from_float((float)high));
    } else if (type == AMX_F32) {
        low = (float)low;
        high = (float)high;
    }
    return got >= low && got <= high;
}

void require_matrix(const char *what, const amx_matrix *got, const reference *expected) {
    require(got->rows == expected->rows && got->columns == expected->columns);
    const size_t gap = (matrix_stride(got) - got->columns) * amx_type_size(got->type);
    for (size_t row = 0; row < got->rows; row++) {
        for (size_t column = 0; column < got->columns; column++) {
            const double value = matrix_get(got, row, column);
            const approx wanted = *reference_at(expected, row, column);
            if (!is_within(value, wanted, got->type)) {
                fail_case("%s[%zu][%zu] (%s, stride %zu) is %.9g, not %.9g within %.3g", what, row,
                          column, amx_type_name(got->type), got->stride, value, wanted.value,
                          wanted.error);
            }
        }
        if (row + 1 < got->rows && !is_poison(matrix_at(got, row, got->columns), gap)) {
            fail_case("%s was written past the end of row %zu", what, row);
        }
    }
}

void require_all(const char *what, const amx_matrix *got, double value) {
    const reference expected = reference_new(got->rows, got->columns);
    for (size_t i = 0; i < got->rows * got->columns; i++) {
        expected.at[i].value = value;
    }
    require_matrix(what, got, &expected);
}

amx_type random_float_type(void) { return one_in(2) ? AMX_BF16 : AMX_F32; }

amx_activation random_activation(void) {
    const amx_activation activation =
        (amx_activation)PICK(AMX_ACTIVATION_NONE, AMX_ACTIVATION_NONE, AMX_ACTIVATION_SILU,
                             AMX_ACTIVATION_GELU, AMX_ACTIVATION_GELU_TANH, AMX_ACTIVATION_RELU);
    describe("activation=%d", activation);
    return activation;
}

float *random_floats(size_t count, float centre, float spread) {
    float *values = GUARDED(float, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = centre + spread * random_float();
    }
    return values;
}

amx_norm random_norm(size_t columns) {
    amx_norm norm = {
        .kind = (amx_norm_kind)PICK(AMX_NORM_NONE, AMX_NORM_NONE, AMX_NORM_RMS, AMX_NORM_LAYER)};
    if (norm.kind != AMX_NORM_NONE) {
        norm.weight = random_floats(columns, 1, 0.5F);
        norm.bias = one_in(2) ? random_floats(columns, 0, 0.5F) : NULL;
        norm.epsilon = one_in(2) ? 1e-5F : 0.25F; /* large enough to be missed */
        describe("norm=%d%s", norm.kind, norm.bias ? "+bias" : "");
    }
    return norm;
}

amx_rope random_rope(size_t head_dim, size_t tokens) {
    const size_t position = one_in(3) ? 0 : random_size(70);
    const size_t entries = (position + tokens) * (head_dim / 2);
    describe("head_dim=%zu position=%zu tokens=%zu", head_dim, position, tokens);
    const float *cosines = random_floats(entries, 0, 1), *sines = random_floats(entries, 0, 1);
    return (amx_rope){
        .cos = cosines, .sin = sines, .head_dim = head_dim, .position = position, .tokens = tokens};
}

/* The operators in plain doubles. Each value carries a bound on how far a right implementation can
 * be from it, worked out from the roundings that the interface allows. */
#pragma once

#include <amx/rows.h>

typedef struct {
    double value, error;
} approx;

/* Freed by guard_finish. Functions that return none work in place. */
typedef struct {
    size_t rows, columns;
    approx *at;
} reference;

reference reference_new(size_t rows, size_t columns);

static inline approx *reference_at(const reference *matrix, size_t row, size_t column) {
    return &matrix->at[row * matrix->columns + column];
}

/* FP32 operations. */
approx approx_add(approx a, approx b);
approx approx_multiply(approx a, approx b);

/* The values are rounded to BF16; or, as a unit sees fit, either rounded or kept. */
void reference_round(const reference *x);
void reference_may_round(const reference *x);

void reference_norm(const reference *x, const amx_norm *norm);
/* Replaces each value with what its 8-bit code stands for. */
void reference_quantize(const reference *x, amx_type type);
void reference_activate(const reference *x, amx_activation activation);
void reference_rope(const reference *x, const amx_rope *rope);
void reference_combine(const reference *x, approx (*operation)(approx, approx),
                       const reference *other);

/* x times the transpose of `weights`, with FP32 sums in any order, plus the bias if there is one.
 */
reference reference_matmul(const reference *x, const reference *weights, const float *bias);

int zero_point_of(amx_type type);

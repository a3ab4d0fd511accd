/* The steps of a task in FP64, for the reference. Beside each value they carry the variance of the
 * error that a right provider may have made in it so far. docs/tasks.md derives the terms.
 *
 * Matrices live in an arena. Once that has failed they have no rows, and every step does nothing.
 */
#pragma once

#include "llm_tasks/arena.h"
#include "llm_tasks/data.h"

typedef struct {
    size_t rows, columns;
    const size_t *origins; /* which of the problem's rows each is; NULL if they are all there */
    double *value, *variance;
} exact_matrix;

static inline size_t exact_origin(const exact_matrix *x, size_t row) {
    return x->origins ? x->origins[row] : row;
}

/* Rounding to BF16 errs uniformly, by at most 2^-8 of the value. */
static inline double exact_bf16_variance(double value) { return value * value * 0x1p-16 / 3; }

/* Zeros. */
exact_matrix exact_create(llm_arena *arena, size_t rows, size_t columns, const size_t *origins);
/* Some rows of a dense BF16 matrix. */
exact_matrix exact_load(llm_arena *arena, const amx_bf16 *source, size_t rows, size_t columns,
                        const size_t *origins);
exact_matrix exact_copy(llm_arena *arena, const exact_matrix *x);

/* These two leave the values alone, and add the variance of rounding them. */
void exact_allow_bf16(exact_matrix *x);
void exact_allow_quantizing(exact_matrix *x, amx_type type, size_t group); /* 0: by rows */

void exact_norm(exact_matrix *x, const amx_norm *norm);
void exact_rope(exact_matrix *x, const amx_rope *rope);
void exact_add(exact_matrix *x, const exact_matrix *other);
/* `bias` may be NULL. */
void exact_add_bias(exact_matrix *x, const float *bias);
void exact_activate(exact_matrix *x, amx_activation activation);
void exact_multiply(exact_matrix *x, const exact_matrix *other);

typedef struct {
    bool integer;          /* the bare sums of 8-bit codes, which have no error */
    bool rounded;          /* a sum may be rounded to BF16 before what follows it */
    const double *squares; /* if rows are sums of rows: the total of those rows' mean squares */
} exact_sums;

/* x times the transposed weights, without their bias. */
exact_matrix exact_matmul(llm_arena *arena, const exact_matrix *x, const amx_plain_weights *weights,
                          exact_sums sums);

/* Attention over data's cache. If `keys` and `values` are not NULL, they hold every new token, and
 * replace the cache's. Without `softmax`, it is the two products of the kernel and op layers. */
exact_matrix exact_attention(llm_arena *arena, const llm_data *data, const exact_matrix *queries,
                             const exact_matrix *keys, const exact_matrix *values, bool softmax);

/* Copies of some columns, and of some rows of a matrix that has them all. */
exact_matrix exact_columns(llm_arena *arena, const exact_matrix *x, size_t first, size_t count);
exact_matrix exact_rows(llm_arena *arena, const exact_matrix *x, size_t count, const size_t *rows);
/* Copies `part` into x, from column `first` on. */
void exact_place(exact_matrix *x, size_t first, const exact_matrix *part);

/* These two take every row. The scan's result is not yet gated. */
exact_matrix exact_convolve(llm_arena *arena, const exact_matrix *x, const amx_conv *conv);
exact_matrix exact_scan(llm_arena *arena, const llm_data *data, const exact_matrix *selections);

/* A user's buffers: guarded, at any alignment, with poison between the rows. */
#pragma once

#include "reference.h"

/* All poison. The stride is the default, dense or wider, at random. */
amx_matrix matrix_new(amx_type type, size_t rows, size_t columns);
/* Integers of the type's whole range, or floats in [-1, 1). */
amx_matrix matrix_random(amx_type type, size_t rows, size_t columns);

/* While set, new matrices are dense and aligned to a cache line, as a tuned caller's are. */
extern bool matrices_are_aligned;

size_t matrix_stride(const amx_matrix *matrix);
void *matrix_at(const amx_matrix *matrix, size_t row, size_t column);
double matrix_get(const amx_matrix *matrix, size_t row, size_t column);
void matrix_set(const amx_matrix *matrix, size_t row, size_t column, double value);
void matrix_fill(const amx_matrix *matrix, double value);
reference matrix_values(const amx_matrix *matrix);

/* Each element must be within its bound, once rounded to the matrix's type, and the gaps between
 * the rows untouched. */
void require_matrix(const char *what, const amx_matrix *got, const reference *expected);
void require_all(const char *what, const amx_matrix *got, double value);

amx_type random_float_type(void);
amx_activation random_activation(void);
/* Guarded, in [centre - spread, centre + spread). */
float *random_floats(size_t count, float centre, float spread);
amx_norm random_norm(size_t columns);
/* With tables just long enough. */
amx_rope random_rope(size_t head_dim, size_t tokens);

/* The arguments of the passes in amx/rows.h, checked and with their strides filled in. */
#pragma once

#include "formats/format.h"

#include <amx/attention.h>

typedef struct {
    amx_matrix in, out;
    amx_matrix multiply, add; /* with no data if absent */
    amx_activation activation;
    amx_rope rope;
    amx_plain_weights plain;
    const amx_format_def *format;
    amx_kv_cache *cache;
    amx_kv_side side;
    size_t position;
} amx_rows_call;

/* Copies a float matrix with its stride filled in, if it is sound. */
amx_status amx_check_matrix(const char *name, const amx_matrix *matrix, amx_matrix *checked);
/* The same, if it also has the shape of `like`. */
amx_status amx_check_like(const char *name, const amx_matrix *matrix, const amx_matrix *like,
                          amx_matrix *checked);
amx_status amx_check_activation(amx_activation activation);

static inline char *amx_matrix_row(const amx_matrix *matrix, size_t row) {
    return (char *)matrix->data + row * matrix->stride * (matrix->type == AMX_BF16 ? 2 : 4);
}

/* Less than this is done before threads could start. */
static inline bool amx_worth_threads(size_t rows, size_t columns) {
    return rows > 1 && rows * columns >= 1 << 14;
}

/* A strided tensor in memory that something else owns. */
#pragma once

#include "onednn_compare/plan.h"

enum { ONEDNN_MAX_RANK = 5 };

typedef struct {
    dnnl_data_type_t type;
    void *data;
    int rank;
    dnnl_dim_t dims[ONEDNN_MAX_RANK], strides[ONEDNN_MAX_RANK];
} onednn_view;

dnnl_data_type_t onednn_type(amx_type type);

/* A dense view of the given dimensions: ONEDNN_DENSE(dnnl_f32, data, rows, columns). */
#define ONEDNN_DENSE(type, data, ...)                                                              \
    onednn_dense(type, data, sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t),                     \
                 (size_t[]){__VA_ARGS__})
onednn_view onednn_dense(dnnl_data_type_t type, const void *data, int rank, const size_t *dims);

onednn_view onednn_view_of(const amx_matrix *matrix);
/* Rows of whole heads, as [batch][heads][tokens][head_dim]. */
onednn_view onednn_heads_of(const amx_matrix *matrix, size_t batch, size_t head_dim);

/* With leading dimensions of 1. */
onednn_view onednn_with_rank(onednn_view view, int rank);
/* With one dimension cut into `outer` parts, and what is within each. */
onednn_view onednn_split(onednn_view view, int axis, size_t outer);
onednn_view onednn_slice(onednn_view view, int axis, size_t first, size_t count);
/* With its last two dimensions swapped. */
onednn_view onednn_transposed(onednn_view view);

bool onednn_is_dense(const onednn_view *view);
/* A new dense buffer of the same shape. */
onednn_view onednn_buffer_like(onednn_plan *plan, const onednn_view *view);
size_t onednn_view_bytes(const onednn_view *view);

/* `data` moved on by some bytes; NULL, which a plan that is not live deals in, stays NULL. */
static inline void *onednn_offset(const void *data, size_t bytes) {
    return data ? (char *)data + bytes : NULL;
}

#include "onednn_compare/view.h"

dnnl_data_type_t onednn_type(amx_type type) {
    static const dnnl_data_type_t types[] = {
        [AMX_BF16] = dnnl_bf16, [AMX_F32] = dnnl_f32, [AMX_U8] = dnnl_u8,
        [AMX_U7] = dnnl_u8,     [AMX_S8] = dnnl_s8,   [AMX_S32] = dnnl_s32,
    };
    return types[type];
}

static onednn_view made_dense(onednn_view view) {
    dnnl_dim_t stride = 1;
    for (int axis = view.rank - 1; axis >= 0; axis--) {
        view.strides[axis] = stride;
        stride *= view.dims[axis];
    }
    return view;
}

onednn_view onednn_dense(dnnl_data_type_t type, const void *data, int rank, const size_t *dims) {
    onednn_view view = {.type = type, .data = (void *)data, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        view.dims[axis] = (dnnl_dim_t)dims[axis];
    }
    return made_dense(view);
}

onednn_view onednn_view_of(const amx_matrix *matrix) {
    onednn_view view =
        ONEDNN_DENSE(onednn_type(matrix->type), matrix->data, matrix->rows, matrix->columns);
    view.strides[0] = (dnnl_dim_t)matrix->stride;
    return view;
}

static onednn_view swapped(onednn_view view, int axis) {
    onednn_view result = view;
    for (int i = 0; i < 2; i++) {
        result.dims[axis + i] = view.dims[axis + 1 - i];
        result.strides[axis + i] = view.strides[axis + 1 - i];
    }
    return result;
}

onednn_view onednn_heads_of(const amx_matrix *matrix, size_t batch, size_t head_dim) {
    onednn_view heads = onednn_split(onednn_view_of(matrix), 1, matrix->columns / head_dim);
    return swapped(onednn_split(heads, 0, batch), 1);
}

onednn_view onednn_transposed(onednn_view view) { return swapped(view, view.rank - 2); }

onednn_view onednn_split(onednn_view view, int axis, size_t outer) {
    for (int i = view.rank++; i > axis; i--) {
        view.dims[i] = view.dims[i - 1];
        view.strides[i] = view.strides[i - 1];
    }
    view.dims[axis] = (dnnl_dim_t)outer;
    view.dims[axis + 1] /= view.dims[axis];
    view.strides[axis] *= view.dims[axis + 1];
    return view;
}

onednn_view onednn_with_rank(onednn_view view, int rank) {
    while (view.rank < rank) {
        view = onednn_split(view, 0, 1);
        /* oneDNN recognises a layout by its strides, even those that are never used. */
        for (int axis = 1; axis < view.rank; axis++) {
            dnnl_dim_t span = view.dims[axis] * view.strides[axis];
            view.strides[0] = span > view.strides[0] ? span : view.strides[0];
        }
    }
    return view;
}

onednn_view onednn_slice(onednn_view view, int axis, size_t first, size_t count) {
    size_t bytes = first * (size_t)view.strides[axis] * dnnl_data_type_size(view.type);
    view.data = onednn_offset(view.data, bytes);
    view.dims[axis] = (dnnl_dim_t)count;
    return view;
}

bool onednn_is_dense(const onednn_view *view) {
    onednn_view dense = made_dense(*view);
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->dims[axis] > 1 && view->strides[axis] != dense.strides[axis]) {
            return false;
        }
    }
    return true;
}

size_t onednn_view_bytes(const onednn_view *view) {
    onednn_view dense = made_dense(*view);
    return (size_t)(dense.dims[0] * dense.strides[0]) * dnnl_data_type_size(view->type);
}

onednn_view onednn_buffer_like(onednn_plan *plan, const onednn_view *view) {
    onednn_view copy = made_dense(*view);
    copy.data = onednn_buffer(plan, onednn_view_bytes(view));
    return copy;
}

/* The steps between matmuls. Each is oneDNN's where it has an optimised primitive, and otherwise
 * the library's row pass. */
#pragma once

#include "onednn_compare/view.h"

/* A matmul's input. 8-bit row r stands for (rows - zero_point) * scales[r]. */
typedef struct {
    amx_matrix rows;
    const float *scales;
    int zero_point;
} onednn_input;

/* activation(x) * multiply + add, or any part of it. */
typedef struct {
    amx_activation activation;
    const amx_matrix *multiply, *add;
} onednn_epilogue;

/* An activation as oneDNN's element-wise steps, and their number. */
typedef struct {
    dnnl_alg_kind_t algorithm;
    float alpha;
} onednn_eltwise;
size_t onednn_eltwise_of(amx_activation activation, onednn_eltwise steps[2]);

/* Between views of one type and shape. */
void onednn_copy(onednn_plan *plan, onednn_view in, onednn_view out);
void onednn_copy_as(onednn_plan *plan, onednn_view in, onednn_view out, llm_step op);
/* `view` itself if it is dense, or else a dense copy. */
onednn_view onednn_gather(onednn_plan *plan, onednn_view view);

/* `in` itself if it has that type. */
amx_matrix onednn_convert(onednn_plan *plan, amx_matrix in, amx_type type);
amx_matrix onednn_norm(onednn_plan *plan, amx_matrix in, const amx_norm *norm);
/* `norm` may be NULL. */
onednn_input onednn_quantize(onednn_plan *plan, amx_matrix in, const amx_norm *norm, amx_type type);

/* These two work in place if `in` has that type. */
amx_matrix onednn_rope(onednn_plan *plan, amx_matrix in, const amx_rope *rope, amx_type type);
amx_matrix onednn_finish(onednn_plan *plan, amx_matrix in, const onednn_epilogue *epilogue,
                         amx_type type);

void onednn_dequantize(onednn_plan *plan, const amx_plain_weights *weights, amx_matrix out);

#include "onednn_compare/passes.h"

#include "onednn_compare/call.h"

#include <stdlib.h>

/* The operands of any row pass; what a pass does not use is zero. */
typedef struct {
    onednn_step head;
    amx_matrix in, out, multiply, add;
    amx_activation activation;
    amx_norm norm;
    float *scales;
    amx_rope rope;
    amx_plain_weights weights;
} rows_step;

static bool run_convert(const onednn_context *context, onednn_step *head) {
    const rows_step *step = (rows_step *)head;
    return amx_rows_convert(context->rows, &step->in, step->norm.kind ? &step->norm : NULL,
                            &step->out, step->scales, NULL) == AMX_OK;
}

static bool run_rope(const onednn_context *context, onednn_step *head) {
    const rows_step *step = (rows_step *)head;
    return amx_rows_rope(context->rows, &step->in, &step->rope, &step->out, NULL) == AMX_OK;
}

static bool run_combine(const onednn_context *context, onednn_step *head) {
    const rows_step *step = (rows_step *)head;
    return amx_rows_combine(context->rows, &step->in, step->activation,
                            step->multiply.data ? &step->multiply : NULL,
                            step->add.data ? &step->add : NULL, &step->out, NULL) == AMX_OK;
}

static bool run_dequantize(const onednn_context *context, onednn_step *head) {
    const rows_step *step = (rows_step *)head;
    return amx_rows_dequantize(context->rows, &step->weights, &step->out, NULL) == AMX_OK;
}

/* Returns the pass's output. */
static amx_matrix add_pass(onednn_plan *plan, rows_step pass) {
    rows_step *step = malloc(sizeof *step);
    if (step) {
        *step = pass;
    }
    onednn_add_step(plan, (onednn_step *)step);
    return pass.out;
}

static amx_matrix like(onednn_plan *plan, amx_matrix in, amx_type type) {
    return onednn_matrix(plan, type, in.rows, in.columns);
}

static amx_matrix in_place_if_possible(onednn_plan *plan, amx_matrix in, amx_type type) {
    return in.type == type ? in : like(plan, in, type);
}

/* For a view whose last dimension is dense. */
static onednn_view as_bytes(onednn_view view) {
    dnnl_dim_t size = (dnnl_dim_t)dnnl_data_type_size(view.type);
    view.type = dnnl_u8;
    view.dims[view.rank - 1] *= size;
    for (int axis = 0; axis < view.rank - 1; axis++) {
        view.strides[axis] *= size;
    }
    return view;
}

void onednn_copy_as(onednn_plan *plan, onednn_view in, onednn_view out, llm_step op) {
    /* Without BF16 arithmetic, oneDNN generates no code even to copy that type. */
    bool bytes = in.type == dnnl_bf16 && plan->context->compute != AMX_BF16;
    onednn_call call = onednn_call_start(plan);
    onednn_call_reorder(&call, bytes ? as_bytes(in) : in, bytes ? as_bytes(out) : out);
    onednn_call_add(&call, op);
}

void onednn_copy(onednn_plan *plan, onednn_view in, onednn_view out) {
    onednn_copy_as(plan, in, out, LLM_STEP_REORDER);
}

onednn_view onednn_gather(onednn_plan *plan, onednn_view view) {
    if (onednn_is_dense(&view)) {
        return view;
    }
    onednn_view dense = onednn_buffer_like(plan, &view);
    onednn_copy(plan, view, dense);
    return dense;
}

amx_matrix onednn_convert(onednn_plan *plan, amx_matrix in, amx_type type) {
    if (in.type == type) {
        return in;
    }
    return add_pass(plan, (rows_step){.head = {.op = LLM_STEP_REORDER, .run = run_convert},
                                      .in = in,
                                      .out = like(plan, in, type)});
}

amx_matrix onednn_norm(onednn_plan *plan, amx_matrix in, const amx_norm *norm) {
    amx_matrix out = like(plan, in, plan->context->compute);
    onednn_call call = onednn_call_start(plan);
    /* Where oneDNN has no BF16, the row pass widens and norms at once. */
    if (in.type == out.type) {
        onednn_call_norm(&call, norm, onednn_view_of(&in), onednn_view_of(&out));
    }
    if (!onednn_call_add_if_optimized(&call, LLM_STEP_NORM)) {
        add_pass(plan, (rows_step){.head = {.op = LLM_STEP_NORM, .run = run_convert},
                                   .in = in,
                                   .out = out,
                                   .norm = *norm});
    }
    return out;
}

/* oneDNN can apply a scale for each token, but cannot find it. */
onednn_input onednn_quantize(onednn_plan *plan, amx_matrix in, const amx_norm *norm,
                             amx_type type) {
    rows_step pass = {.head = {.op = LLM_STEP_QUANTIZE, .run = run_convert}, .in = in};
    pass.out = like(plan, in, type);
    pass.scales = onednn_buffer(plan, in.rows * sizeof *pass.scales);
    if (norm) {
        pass.norm = *norm;
    }
    return (onednn_input){add_pass(plan, pass), pass.scales, type == AMX_U7 ? 64 : 128};
}

amx_matrix onednn_rope(onednn_plan *plan, amx_matrix in, const amx_rope *rope, amx_type type) {
    if (!rope->cos) {
        return onednn_convert(plan, in, type);
    }
    return add_pass(plan, (rows_step){.head = {.op = LLM_STEP_ROPE, .run = run_rope},
                                      .in = in,
                                      .out = in_place_if_possible(plan, in, type),
                                      .rope = *rope});
}

static amx_matrix combine(onednn_plan *plan, amx_matrix in, const onednn_epilogue *epilogue,
                          amx_type type) {
    rows_step pass = {.head = {.op = LLM_STEP_ELEMENTWISE, .run = run_combine}, .in = in};
    pass.out = in_place_if_possible(plan, in, type);
    pass.activation = epilogue->activation;
    if (epilogue->multiply) {
        pass.multiply = *epilogue->multiply;
    }
    if (epilogue->add) {
        pass.add = *epilogue->add;
    }
    return add_pass(plan, pass);
}

size_t onednn_eltwise_of(amx_activation activation, onednn_eltwise steps[2]) {
    static const onednn_eltwise first[] = {[AMX_ACTIVATION_SILU] = {dnnl_eltwise_swish, 1},
                                           [AMX_ACTIVATION_GELU] = {dnnl_eltwise_gelu_erf, 0},
                                           [AMX_ACTIVATION_GELU_TANH] = {dnnl_eltwise_gelu_tanh, 0},
                                           [AMX_ACTIVATION_RELU] = {dnnl_eltwise_relu, 0},
                                           [AMX_ACTIVATION_RELU_SQUARED] = {dnnl_eltwise_relu, 0}};
    steps[0] = first[activation];
    steps[1] = (onednn_eltwise){dnnl_eltwise_square, 0};
    return activation == AMX_ACTIVATION_RELU_SQUARED ? 2 : activation != AMX_ACTIVATION_NONE;
}

/* `node` has one part. A change of type is folded into it, which oneDNN cannot do without BF16. */
static amx_matrix apply(onednn_plan *plan, amx_matrix in, onednn_epilogue node, amx_type type) {
    const amx_matrix *operand = node.multiply ? node.multiply : node.add;
    onednn_view view = onednn_view_of(&in);
    onednn_eltwise steps[2];
    onednn_call call = onednn_call_start(plan);
    if (in.type == type && operand) {
        onednn_call_binary(&call, node.multiply ? dnnl_binary_mul : dnnl_binary_add, view,
                           onednn_view_of(operand), view);
    } else if (in.type == type && onednn_eltwise_of(node.activation, steps) == 1) {
        onednn_call_eltwise(&call, steps[0].algorithm, steps[0].alpha, view, view);
    }
    return onednn_call_add_if_optimized(&call, LLM_STEP_ELEMENTWISE)
               ? in
               : combine(plan, in, &node, type);
}

amx_matrix onednn_finish(onednn_plan *plan, amx_matrix in, const onednn_epilogue *epilogue,
                         amx_type type) {
    if (epilogue->activation) {
        in = apply(plan, in, (onednn_epilogue){.activation = epilogue->activation}, in.type);
    }
    if (epilogue->multiply) {
        in = apply(plan, in, (onednn_epilogue){.multiply = epilogue->multiply}, in.type);
    }
    if (epilogue->add) {
        in = apply(plan, in, (onednn_epilogue){.add = epilogue->add}, type);
    }
    return onednn_convert(plan, in, type);
}

void onednn_dequantize(onednn_plan *plan, const amx_plain_weights *weights, amx_matrix out) {
    add_pass(plan, (rows_step){.head = {.op = LLM_STEP_DEQUANTIZE, .run = run_dequantize},
                               .out = out,
                               .weights = *weights});
}

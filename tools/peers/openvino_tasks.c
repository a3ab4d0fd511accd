#include "tools/peers/openvino_tasks.h"

#include "llm_tasks/ssm.h"

#include <immintrin.h>

const char *openvino_lacks(const llm_problem *problem, llm_layer layer) {
    if (llm_is_ssm(problem)) {
        return "there is no OpenVINO graph for Mamba's tasks";
    }
    if (problem->model && llm_window(problem)) {
        return "there is no OpenVINO graph for a sliding window that masks keys";
    }
    return openvino_lacks_format(problem, layer);
}

/* Every CPU with AVX2 has this. */
__attribute__((target("f16c"))) static uint16_t half_of(float value) {
    return (uint16_t)_mm_cvtsi128_si32(_mm_cvtps_ph(_mm_set_ss(value), _MM_FROUND_TO_NEAREST_INT));
}

void openvino_store(ov_type type, void *to, size_t at, const amx_bf16 *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const float value = amx_bf16_to_float(values[i]);
        if (type == OV_F32) {
            ((float *)to)[at + i] = value;
        } else {
            ((uint16_t *)to)[at + i] = type == OV_F16 ? half_of(value) : values[i];
        }
    }
}

ir_value openvino_activations(openvino_build *b, const amx_bf16 *values, ov_shape shape) {
    const ov_type type = b->settings.precision;
    ir_port *port;
    const ir_value x = ir_input(b->g, type, shape, &port);
    void *source = llm_arena_take(&b->g->memory, port->bytes);
    if (source && values) {
        openvino_store(type, source, 0, values, port->bytes / (type == OV_F32 ? 4 : 2));
    }
    port->source = source;
    return ir_convert(b->g, x, "f32");
}

ir_value openvino_tokens(openvino_build *b, const amx_bf16 *values, size_t columns) {
    const int64_t rows = (int64_t)llm_rows(&b->data->problem);
    return openvino_activations(b, values, OV_SHAPE(rows, 1, (int64_t)columns));
}

static ir_port *result_of(openvino_build *b, ir_value x, size_t rows, size_t columns) {
    x = ir_reshape(b->g, x, OV_SHAPE(-1, (int64_t)columns));
    return ir_result(b->g, ir_convert(b->g, x, ir_type_name(b->settings.precision)),
                     b->settings.precision, OV_SHAPE((int64_t)rows, (int64_t)columns));
}

static ir_value by_root_mean_square(ir_graph *g, ir_value x, float epsilon) {
    const ir_value squares = ir_binary(g, "Power", x, ir_float(g, 2));
    ir_value size =
        IR(g, "ReduceMean", NULL, "keep_dims='true'", squares, ir_integers(g, OV_SHAPE(-1)));
    size = IR(g, "Sqrt", NULL, NULL, ir_binary(g, "Add", size, ir_float(g, epsilon)));
    return ir_binary(g, "Multiply", x, ir_binary(g, "Power", size, ir_float(g, -1)));
}

static openvino_operand normed(openvino_build *b, ir_value x, const amx_norm *norm) {
    ir_graph *g = b->g;
    const size_t hidden = b->data->problem.model->hidden;
    if (norm->kind == AMX_NORM_LAYER) {
        const label how =
            label_of("eps='%.9g' normalize_variance='true' eps_mode='INSIDE_SQRT'", norm->epsilon);
        x = IR(g, "MVN", "opset6", how.text, x, ir_integers(g, OV_SHAPE(-1)));
    } else {
        x = by_root_mean_square(g, x, norm->epsilon);
    }
    x = ir_binary(g, "Multiply", ir_columns(g, norm->weight, hidden), x);
    return openvino_operand_of(
        b, norm->bias ? ir_binary(g, "Add", x, ir_columns(g, norm->bias, hidden)) : x);
}

/* A model computes these once for all its layers, so they are inputs. */
typedef struct {
    ir_value cos, sin;
} angles;

static ir_value angle_table(openvino_build *b, const float *table) {
    const amx_rope *rope = &b->data->rope;
    const size_t rows = llm_rows(&b->data->problem), half = rope->head_dim / 2;
    ir_port *port;
    const ir_value x =
        ir_input(b->g, OV_F32, OV_SHAPE((int64_t)rows, 1, 1, (int64_t)rope->head_dim), &port);
    for (size_t i = 0; port->data && i < 2 * rows; i++) {
        memcpy((float *)port->data + i * half,
               table + (rope->position + i / 2 % rope->tokens) * half, half * sizeof *table);
    }
    return x;
}

static angles angles_of(openvino_build *b) {
    if (!b->data->rope.cos) {
        return (angles){0};
    }
    return (angles){angle_table(b, b->data->rope.cos), angle_table(b, b->data->rope.sin)};
}

static ir_value heads(openvino_build *b, openvino_operand input, llm_weight weight) {
    return openvino_split_heads(b, openvino_linear(b, input, weight), b->data->weights[weight].n);
}

/* Queries or keys, in heads. */
static ir_value rotated(openvino_build *b, openvino_operand input, llm_weight weight, angles by) {
    ir_graph *g = b->g;
    const int64_t size = (int64_t)b->data->rope.head_dim;
    const ir_value x = heads(b, input, weight);
    if (!b->data->rope.cos) {
        return x;
    }
    const ir_value upper = ir_slice(g, x, 3, size / 2, INT64_MAX);
    const ir_value turned =
        IR(g, "Concat", NULL, "axis='-1'", ir_binary(g, "Multiply", upper, ir_float(g, -1)),
           ir_slice(g, x, 3, 0, size / 2));
    const ir_value straight = ir_binary(g, "Multiply", x, by.cos);
    return ir_binary(g, "Add", straight, ir_binary(g, "Multiply", turned, by.sin));
}

static ir_value projected_onto(openvino_build *b, ir_value x, llm_weight weight,
                               ir_value residual) {
    return ir_binary(b->g, "Add", residual, openvino_linear(b, openvino_operand_of(b, x), weight));
}

static ir_value activated(ir_graph *g, ir_value x, amx_activation activation) {
    switch (activation) {
    case AMX_ACTIVATION_GELU:
        return IR(g, "Gelu", "opset7", "approximation_mode='ERF'", x);
    case AMX_ACTIVATION_GELU_TANH:
        return IR(g, "Gelu", "opset7", "approximation_mode='TANH'", x);
    case AMX_ACTIVATION_RELU:
        return IR(g, "ReLU", NULL, NULL, x);
    case AMX_ACTIVATION_RELU_SQUARED:
        x = IR(g, "ReLU", NULL, NULL, x);
        return ir_binary(g, "Power", x, ir_float(g, 2));
    default:
        return IR(g, "Swish", "opset4", NULL, x);
    }
}

bool openvino_mlp_would_crash(const openvino_build *b) {
    const llm_problem *problem = &b->data->problem;
    return openvino_has_amx() && b->settings.threads == 1 && llm_includes(problem, LLM_MLP) &&
           problem->model->gated && !problem->format->group && !b->quantizes;
}

static ir_value mlp(openvino_build *b, ir_value x) {
    const bool gated = b->data->problem.model->gated;
    const openvino_operand input = normed(b, x, &b->data->mlp_norm);
    ir_value inner = activated(b->g, openvino_linear(b, input, gated ? LLM_W_GATE : LLM_W_UP),
                               b->data->activation);
    if (openvino_mlp_would_crash(b)) {
        /* This changes no value and runs inside the matmul, but hides the pattern. */
        inner = IR(b->g, "Clamp", NULL, "min='-1e30' max='1e30'", inner);
    }
    if (gated) {
        inner = ir_binary(b->g, "Multiply", inner, openvino_linear(b, input, LLM_W_UP));
    }
    return projected_onto(b, inner, LLM_W_DOWN, x);
}

static ir_value block(openvino_build *b, ir_value x) {
    const openvino_operand input = normed(b, x, &b->data->input_norm);
    const angles by = angles_of(b);
    const ir_value queries = rotated(b, input, LLM_W_Q, by), keys = rotated(b, input, LLM_W_K, by);
    const ir_value merged = openvino_attention(b, queries, keys, heads(b, input, LLM_W_V));
    return mlp(b, projected_onto(b, merged, LLM_W_O, x));
}

static ir_value task(openvino_build *b) {
    const llm_data *data = b->data;
    const ir_value x = openvino_tokens(b, data->input, llm_input_columns(&data->problem));
    switch (data->problem.task) {
    case LLM_PROJ_Q: {
        const openvino_operand input = normed(b, x, &data->input_norm);
        return rotated(b, input, LLM_W_Q, angles_of(b));
    }
    case LLM_PROJ_K: {
        const openvino_operand input = openvino_operand_of(b, x);
        return rotated(b, input, LLM_W_K, angles_of(b));
    }
    case LLM_PROJ_V:
        return openvino_linear(b, openvino_operand_of(b, x), LLM_W_V);
    case LLM_PROJ_O:
        return projected_onto(b, x, LLM_W_O,
                              openvino_tokens(b, data->residual, data->problem.model->hidden));
    case LLM_MLP:
        return mlp(b, x);
    case LLM_BLOCK:
        return block(b, x);
    default:
        return openvino_linear(b, normed(b, x, &data->final_norm), LLM_W_HEAD);
    }
}

static void add_ops(openvino_build *b) {
    llm_gemm gemms[LLM_MAX_GEMMS];
    const size_t count = llm_gemms(&b->data->problem, gemms);
    const llm_activations *given = b->data->activations;
    openvino_operand input = {0};
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || given[gemms[i].weight].data != given[gemms[i - 1].weight].data) {
            input = openvino_given_operand(b, &gemms[i]);
        }
        b->results[i] =
            result_of(b, openvino_linear(b, input, gemms[i].weight), gemms[i].m, gemms[i].n);
    }
}

void openvino_build_case(openvino_build *b, llm_layer layer) {
    const llm_problem *problem = &b->data->problem;
    /* MatMuls of two activations are compiled best for known shapes. */
    b->g->fixed_shapes = problem->task == LLM_SDPA && layer == LLM_OP;
    if (problem->task == LLM_SDPA || layer == LLM_TASK) {
        const ir_value y = problem->task != LLM_SDPA ? task(b)
                           : layer == LLM_TASK       ? openvino_sdpa_task(b)
                                                     : openvino_sdpa_op(b);
        b->results[0] = result_of(b, y, llm_rows(problem), llm_output_columns(problem));
    } else {
        add_ops(b);
    }
    if (!llm_includes(problem, LLM_SDPA)) {
        openvino_mark_as_model(b);
    }
}

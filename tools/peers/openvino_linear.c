/* Matmuls with weights, in the patterns that OpenVINO's compression tools write. */
#include "tools/peers/openvino_tasks.h"

typedef struct {
    amx_format format;
    const char *values, *scales; /* their types */
    size_t value_bits, scale_bytes;
} stored_form;

static const stored_form forms[] = {
    {AMX_FORMAT_BF16, "bf16", NULL, 16, 0},
    {AMX_FORMAT_S8, "i8", "f32", 8, sizeof(float)},
    {AMX_FORMAT_INT4, "u4", "bf16", 4, sizeof(amx_bf16)},
    {AMX_FORMAT_MXFP4, "f4e2m1", "f8e8m0", 4, 1},
    {AMX_FORMAT_F16, "f16", NULL, 16, 0},
    {AMX_FORMAT_FP8, "f8e4m3", "f32", 8, sizeof(float)},
    {AMX_FORMAT_INT8, "i8", "f32", 8, sizeof(float)},
    {AMX_FORMAT_INT4_A8, "u4", "bf16", 4, sizeof(amx_bf16)},
};

static const stored_form *form_of(amx_format format) {
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (forms[i].format == format) {
            return &forms[i];
        }
    }
    return NULL;
}

size_t openvino_group(size_t k, size_t group) {
    while (group && k % group != 0) {
        group /= 2;
    }
    return group;
}

const char *openvino_lacks_format(const llm_problem *problem, llm_layer layer) {
    enum { LEAST_GROUP = 16 };
    if (!form_of(problem->format->weights)) {
        return "there is no OpenVINO graph for this weight format";
    }
    if (problem->format->weights == AMX_FORMAT_INT4_A8 && layer == LLM_OP &&
        problem->task != LLM_SDPA) {
        return "OpenVINO multiplies 4-bit weights only by bytes that it has quantised itself";
    }
    llm_gemm gemms[LLM_MAX_GEMMS];
    const size_t count = llm_gemms(problem, gemms), group = problem->format->group;
    for (size_t i = 0; group && i < count; i++) {
        if (openvino_group(gemms[i].k, group) < LEAST_GROUP) {
            return "OpenVINO takes only whole groups of weights: K must be a multiple of 16";
        }
    }
    return NULL;
}

/* One item for each group. Where the groups had to shrink, the items repeat. */
static ir_value group_items(ir_graph *g, const amx_plain_weights *w, const char *type,
                            const void *items, size_t size) {
    const size_t group = w->group ? openvino_group(w->k, w->group) : w->k, groups = w->k / group;
    if (w->group && group != w->group) {
        const size_t stored = (w->k + w->group - 1) / w->group;
        char *more = llm_arena_take(&g->temporary, w->n * groups * size);
        for (size_t i = 0; more && i < w->n * groups; i++) {
            const size_t from = i / groups * stored + i % groups * group / w->group;
            memcpy(more + i * size, (const char *)items + from * size, size);
        }
        items = more;
    }
    const int64_t dims[] = {(int64_t)w->n, (int64_t)groups, 1};
    const ir_value x =
        ir_constant(g, type, (ov_shape){w->group ? 3 : 2, dims}, items, w->n * groups * size);
    return strcmp(type, "f32") == 0 ? x : ir_convert(g, x, "f32");
}

/* code - 8 in two's complement, which needs no zero point. */
static const void *signed_codes(ir_graph *g, const uint8_t *codes, size_t bytes) {
    uint8_t *flipped = llm_arena_take(&g->temporary, bytes);
    for (size_t i = 0; flipped && i < bytes; i++) {
        flipped[i] = codes[i] ^ 0x88;
    }
    return flipped;
}

static ir_value decompressed(ir_graph *g, const amx_plain_weights *w) {
    const stored_form *form = must((void *)form_of(w->format));
    const int64_t n = (int64_t)w->n, k = (int64_t)w->k;
    const int64_t group = (int64_t)openvino_group(w->k, w->group);
    const int64_t dims[] = {n, group ? k / group : k, group};
    const size_t bytes = w->n * w->k * form->value_bits / 8;
    const bool symmetric = strcmp(form->values, "u4") == 0 && !w->zeros;
    ir_value x = ir_constant(g, symmetric ? "i4" : form->values, (ov_shape){group ? 3 : 2, dims},
                             symmetric ? signed_codes(g, w->values, bytes) : w->values, bytes);
    if (!form->scales) {
        /* Without this mark, the conversion is folded into FP32 weights. */
        return ir_layer(g,
                        (ir_op){.type = "Convert",
                                .attributes = "destination_type='f32'",
                                .extra = "<rt_info><attribute name='decompression' version='0'/>"
                                         "</rt_info>"},
                        &x, 1);
    }
    x = ir_convert(g, x, "f32");
    if (w->zeros) {
        x = ir_binary(g, "Subtract", x, group_items(g, w, "u8", w->zeros, 1));
    }
    x = ir_binary(g, "Multiply", x, group_items(g, w, form->scales, w->scales, form->scale_bytes));
    return group ? ir_reshape(g, x, OV_SHAPE(n, k)) : x;
}

/* Bytes are signed, or where they have 7 bits, unsigned about this. */
enum { U7_ZERO = 64 };

openvino_operand openvino_operand_of(openvino_build *b, ir_value x) {
    if (!b->quantizes) {
        return (openvino_operand){.values = x};
    }
    ir_graph *g = b->g;
    const bool seven = b->data->quantized == AMX_U7;
    const float most = seven ? U7_ZERO - 1 : INT8_MAX, lowest = -most - 1;
    ir_value largest = IR(g, "ReduceMax", NULL, "keep_dims='true'", IR(g, "Abs", NULL, NULL, x),
                          ir_integers(g, OV_SHAPE(2)));
    largest = ir_binary(g, "Maximum", largest, ir_float(g, 0x1p-60F));
    const ir_value scales = ir_binary(g, "Multiply", largest, ir_float(g, 1 / most));
    const ir_value low = ir_float(g, lowest), high = ir_float(g, lowest + UINT8_MAX);
    return (openvino_operand){IR(g, "FakeQuantize", NULL, "levels='256' auto_broadcast='numpy'",
                                 ir_binary(g, "Divide", x, scales), low, high, low, high),
                              scales};
}

openvino_operand openvino_given_operand(openvino_build *b, const llm_gemm *gemm) {
    const llm_activations *given = &b->data->activations[gemm->weight];
    const int64_t m = (int64_t)gemm->m, k = (int64_t)gemm->k;
    if (given->type == AMX_BF16) {
        return (openvino_operand){.values =
                                      openvino_activations(b, given->data, OV_SHAPE(m, 1, k))};
    }
    ir_graph *g = b->g;
    const bool seven = given->type == AMX_U7;
    ir_port *bytes, *scales;
    openvino_operand x;
    x.values = ir_convert(g, ir_input(g, seven ? OV_U8 : OV_I8, OV_SHAPE(m, 1, k), &bytes), "f32");
    x.scales = ir_input(g, OV_F32, OV_SHAPE(m, 1, 1), &scales);
    float *doubled = llm_arena_take(&g->memory, scales->bytes);
    for (size_t i = 0; doubled && i < gemm->m; i++) {
        doubled[i] = 2 * given->scales[i];
    }
    scales->source = doubled;
    bytes->source = given->data;
    if (seven) {
        x.values = ir_binary(g, "Subtract", x.values, ir_float(g, U7_ZERO));
    } else {
        uint8_t *flipped = llm_arena_take(&g->memory, bytes->bytes);
        for (size_t i = 0; flipped && i < bytes->bytes; i++) {
            flipped[i] = ((const uint8_t *)given->data)[i] ^ 0x80;
        }
        bytes->source = flipped;
    }
    /* The runtime multiplies in INT8 only where it sees a constant scale, and drops one of 1. */
    x.values = ir_binary(g, "Multiply", x.values, ir_float(g, 0.5F));
    return x;
}

ir_value openvino_linear(openvino_build *b, openvino_operand x, llm_weight weight) {
    ir_graph *g = b->g;
    const amx_plain_weights *w = &b->data->weights[weight];
    ir_value y = ir_matmul(g, x.values, decompressed(g, w), true);
    if (b->quantizes) {
        y = ir_binary(g, "Multiply", y, x.scales);
    }
    return w->bias ? ir_binary(g, "Add", y, ir_columns(g, w->bias, w->n)) : y;
}

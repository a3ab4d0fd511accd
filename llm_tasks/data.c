/* Operands are drawn directly in their stored form. Their sizes are chosen so that no step can be
 * left out unnoticed: inputs are far from normed, scales vary, attention scores spread by about 2,
 * and a residual is no larger than what is added to it. */
#include "llm_tasks/data.h"

#include "llm_tasks/draw.h"

#include <math.h>
#include <stdlib.h>

static llm_activations make_activations(builder *b, const llm_gemm *gemm) {
    if (gemm->weight == LLM_W_UP && b->model.gated) {
        return b->data.activations[LLM_W_GATE];
    }
    uint64_t key = draw_stream(b, STREAM_ACTIVATIONS + gemm->weight);
    if (b->data.problem.format->compute == AMX_BF16) {
        return (llm_activations){.type = AMX_BF16,
                                 .data = draw_bf16_rows(b, key, gemm->m, gemm->k, 1)};
    }
    /* The whole symmetric range, so that a sequence that saturates is found out. */
    uint8_t zero = b->data.quantized == AMX_U7 ? 64 : 128;
    llm_activations activations = {.type = b->data.quantized, .zero_point = zero};
    activations.data = draw_byte_rows(b, key, gemm->m, gemm->k, (uint8_t)(2 * zero - 1), 0, zero);
    activations.scales = draw_floats(b, key, gemm->m, UNIFORM_RANGE / (float)(zero - 1), 0);
    return activations;
}

static amx_norm make_norm(builder *b, unsigned index) {
    const llm_model *model = b->data.problem.model;
    const uint64_t key = draw_stream(b, index);
    amx_norm norm = {.kind = AMX_NORM_RMS,
                     .weight = draw_floats(b, key, model->hidden, 1, 0),
                     .epsilon = (float)model->norm_epsilon};
    if (model->norm == LLM_LAYER_NORM) {
        norm.kind = AMX_NORM_LAYER;
        norm.bias = draw_floats(b, key + 1, model->hidden, 1, -1);
    }
    return norm;
}

static amx_activation activation_of(const llm_model *model) {
    static const amx_activation all[] = {[LLM_SILU] = AMX_ACTIVATION_SILU,
                                         [LLM_GELU] = AMX_ACTIVATION_GELU,
                                         [LLM_GELU_TANH] = AMX_ACTIVATION_GELU_TANH,
                                         [LLM_RELU] = AMX_ACTIVATION_RELU,
                                         [LLM_RELU_SQUARED] = AMX_ACTIVATION_RELU_SQUARED,
                                         [LLM_OTHER_ACTIVATION] = AMX_ACTIVATION_NONE};
    return all[model->activation];
}

static void make_rope_tables(builder *b) {
    const llm_problem *problem = &b->data.problem;
    size_t half = problem->model->head_dim / 2, positions = problem->context + problem->tokens;
    float *cosines = llm_arena_take(&b->arena, positions * half * sizeof(float));
    float *sines = llm_arena_take(&b->arena, positions * half * sizeof(float));
    for (size_t i = 0; cosines && sines && !b->dry && i < half; i++) {
        double frequency = llm_rope_frequency(problem->model, i);
        for (size_t p = 0; p < positions; p++) {
            cosines[p * half + i] = (float)cos((double)p * frequency);
            sines[p * half + i] = (float)sin((double)p * frequency);
        }
    }
    b->data.rope.cos = cosines;
    b->data.rope.sin = sines;
}

static bool uses_cache(const llm_problem *problem) {
    return problem->task == LLM_PROJ_K || problem->task == LLM_PROJ_V ||
           llm_includes(problem, LLM_SDPA);
}

static void make_task_operands(builder *b) {
    llm_data *data = &b->data;
    const llm_problem *problem = &data->problem;
    const llm_model *model = problem->model;
    if (llm_includes(problem, LLM_PROJ_Q) || llm_includes(problem, LLM_SSM_IN)) {
        data->input_norm = make_norm(b, STREAM_INPUT_NORM);
    }
    if (llm_includes(problem, LLM_MLP)) {
        data->mlp_norm = make_norm(b, STREAM_MLP_NORM);
        data->activation = activation_of(model);
    }
    if (problem->task == LLM_LM_HEAD) {
        data->final_norm = make_norm(b, STREAM_FINAL_NORM);
    }

    size_t rows = llm_rows(problem);
    bool normed = data->input_norm.kind || data->mlp_norm.kind || data->final_norm.kind;
    float rms = normed ? STREAM_RMS : problem->task == LLM_SDPA ? QUERY_KEY_RMS : 1;
    data->input =
        draw_bf16_rows(b, draw_stream(b, STREAM_INPUT), rows, llm_input_columns(problem), rms);
    if (problem->task == LLM_PROJ_O || problem->task == LLM_SSM_OUT) {
        data->residual =
            draw_bf16_rows(b, draw_stream(b, STREAM_RESIDUAL), rows, model->hidden, STREAM_RMS);
    }

    draw_mixer(b);
    data->rope = (amx_rope){
        .head_dim = model->head_dim, .position = problem->context, .tokens = problem->tokens};
    if (llm_has_rope(model) && (llm_includes(problem, LLM_PROJ_Q) || problem->task == LLM_PROJ_K)) {
        make_rope_tables(b);
    }
    if (uses_cache(problem)) {
        size_t cached = problem->batch * (problem->context + problem->tokens);
        size_t width = model->kv_heads * model->head_dim;
        data->keys = draw_bf16_rows(b, draw_stream(b, STREAM_KEYS), cached, width, QUERY_KEY_RMS);
        data->values = draw_bf16_rows(b, draw_stream(b, STREAM_VALUES), cached, width, 1);
    }
}

static bool find_quantized_type(amx_isa isa, amx_type *type) {
    amx_engine *engine = NULL;
    if (amx_engine_create(&(amx_engine_options){.isa = isa}, &engine) != AMX_OK) {
        return false;
    }
    *type = amx_quantized_type(engine);
    amx_engine_destroy(engine);
    return true;
}

llm_data *llm_data_create(const llm_problem *problem, const llm_setup *setup, uint64_t seed) {
    amx_type quantized;
    builder *b = find_quantized_type(setup->isa, &quantized) ? malloc(sizeof *b) : NULL;
    if (!b) {
        return NULL;
    }
    *b = (builder){.data = {.quantized = quantized, .owned = b},
                   .arena = {.allocator = setup->allocator},
                   .seed = seed,
                   .dry = setup->dry.on};
    b->data.problem = llm_lowered(problem, &b->model);
    problem = &b->data.problem;
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(problem, gemms);
    for (size_t i = 0; i < count; i++) {
        draw_weights(b, &gemms[i]);
        if (problem->task != LLM_BLOCK) {
            b->data.activations[gemms[i].weight] = make_activations(b, &gemms[i]);
        }
    }
    if (problem->task != LLM_GEMM) {
        make_task_operands(b);
    }
    if (b->arena.failed) {
        llm_data_destroy(&b->data);
        return NULL;
    }
    return &b->data;
}

void llm_data_destroy(llm_data *data) {
    if (data) {
        builder *b = data->owned;
        llm_arena_release(&b->arena);
        free(b);
    }
}

uint64_t llm_data_bytes(const llm_problem *asked) {
    llm_model lowered;
    const llm_problem plain = llm_lowered(asked, &lowered), *problem = &plain;
    /* The reference keeps a value and a variance for each element of the rows that it follows. */
    enum { FOLLOWED_BYTES = 2 * sizeof(double), SMALL_BUFFERS = 16 << 20 };
    uint64_t rows = llm_rows(problem), inputs = llm_input_columns(problem);
    uint64_t outputs = llm_output_columns(problem);
    uint64_t followed = rows < LLM_MAX_CHECKED_ROWS ? rows : LLM_MAX_CHECKED_ROWS;
    uint64_t bytes = SMALL_BUFFERS + rows * (inputs + 2 * outputs) * sizeof(float) +
                     2 * followed * (inputs + outputs) * FOLLOWED_BYTES;

    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(problem, gemms);
    for (size_t i = 0; i < count; i++) {
        uint64_t n = gemms[i].n, k = gemms[i].k;
        bytes += llm_weight_bytes(problem, &gemms[i]) + n * (k / 32 + 1); /* unpacked zeros */
        bytes += problem->format->sparsity ? n * k : 0;                   /* and those of 2:L */
        bytes += (n + k) * (rows * sizeof(float) + followed * FOLLOWED_BYTES);
    }
    if (problem->task != LLM_GEMM) {
        const llm_model *model = problem->model;
        uint64_t length = problem->context + problem->tokens;
        uint64_t kv_width = 2 * model->kv_heads * model->head_dim;
        bytes += length * model->head_dim * sizeof(float);
        bytes += uses_cache(problem) ? problem->batch * length * kv_width * sizeof(amx_bf16) : 0;
        bytes += problem->task == LLM_BLOCK ? rows * (inputs + kv_width) * FOLLOWED_BYTES : 0;
    }
    if (llm_is_ssm(problem)) {
        /* The reference follows every row as far as the scan. */
        const llm_ssm *ssm = &problem->model->ssm;
        const uint64_t columns =
            inputs + 4 * ssm->inner +
            llm_ssm_directions(ssm) * 3 * (llm_selection_columns(ssm) + ssm->dt_rank);
        bytes += llm_ssm_copy_bytes(problem) + rows * columns * FOLLOWED_BYTES;
    }
    return bytes;
}

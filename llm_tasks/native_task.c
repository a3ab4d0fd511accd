/* The native provider's task layer: the library's fused operators, joined up. */
#include "llm_tasks/native.h"

static size_t rows_of(const native_case *c) {
    const llm_problem *problem = &c->data->problem;
    return problem->batch * (problem->task == LLM_LM_HEAD ? 1 : problem->tokens);
}

static size_t query_width(const native_case *c) {
    return c->data->problem.model->heads * c->data->problem.model->head_dim;
}

static bool fused(const native_case *c, const char *name) {
    return amx_engine_get(c->engine, name, 1) != 0;
}

/* One matmul for the projections from `first` to `last`. */
static amx_status add_heads(native_case *c, llm_weight first, llm_weight last, amx_input input,
                            void *queries) {
    const amx_plain_weights *parts[3] = {0};
    for (llm_weight weight = first; weight <= last; weight++) {
        parts[weight - LLM_W_Q] = &c->data->weights[weight];
    }
    native_matmul *matmul;
    NATIVE_TRY(amx_weights_pack_qkv(c->engine, parts[0], parts[1], parts[2],
                                    c->data->problem.model->head_dim,
                                    &c->matmuls[c->matmul_count].weights));
    NATIVE_TRY(native_add_matmul(c, rows_of(c), AMX_BF16, &matmul));
    matmul->input = input;
    matmul->output = (amx_output){.data = queries, .rope = c->data->rope, .cache = c->cache};
    matmul->output.rope.position = c->data->problem.context;
    matmul->output.rope.tokens = c->data->problem.tokens;
    c->results[0] = queries != NULL ? &matmul->output : NULL;
    return AMX_OK;
}

static amx_status add_linear(native_case *c, llm_weight weight, amx_input input,
                             const amx_bf16 *residual) {
    const amx_plain_weights *plain = &c->data->weights[weight];
    native_matmul *matmul;
    NATIVE_TRY(amx_weights_pack(c->engine, plain, &c->matmuls[c->matmul_count].weights));
    NATIVE_TRY(native_add_matmul(c, rows_of(c), AMX_BF16, &matmul));
    matmul->input = input;
    matmul->output = (amx_output){.data = native_buffer(c, rows_of(c), plain->n, AMX_BF16),
                                  .residual = residual};
    c->results[0] = &matmul->output;
    return AMX_OK;
}

static amx_status add_mlp(native_case *c, const amx_bf16 *input) {
    const amx_plain_weights *plain = c->data->weights;
    const llm_model *model = c->data->problem.model;
    amx_weights **packed = c->mlp_packed;
    if (model->gated && fused(c, "fuse_gate_up")) {
        NATIVE_TRY(amx_weights_pack_gated(c->engine, &plain[LLM_W_GATE], &plain[LLM_W_UP], packed));
    } else {
        NATIVE_TRY(amx_weights_pack(c->engine, &plain[LLM_W_UP], packed));
        NATIVE_TRY(model->gated ? amx_weights_pack(c->engine, &plain[LLM_W_GATE], &packed[2])
                                : AMX_OK);
    }
    NATIVE_TRY(amx_weights_pack(c->engine, &plain[LLM_W_DOWN], &packed[1]));
    for (size_t i = 0; i < 3 && packed[i] != NULL; i++) {
        native_note_weights(c, packed[i]);
    }
    c->mlp_weights = (amx_mlp_weights){
        .up = packed[0], .down = packed[1], .activation = c->data->activation, .gate = packed[2]};
    NATIVE_TRY(amx_mlp_create(c->engine, &c->mlp_weights, rows_of(c), &c->mlp));
    const amx_matmul *plans[] = {amx_mlp_up(c->mlp), amx_mlp_down(c->mlp)};
    for (size_t i = 0; i < 2; i++) {
        native_note_operator(c, amx_matmul_kernel(plans[i]), amx_matmul_describe(plans[i]));
    }
    c->mlp_input = (amx_input){.data = input, .norm = c->data->mlp_norm};
    c->mlp_output = (amx_output){.data = native_buffer(c, rows_of(c), model->hidden, AMX_BF16),
                                 .residual = input};
    c->results[0] = &c->mlp_output;
    return AMX_OK;
}

static amx_status add_block(native_case *c, const amx_bf16 *input) {
    amx_input normed = {.data = input, .norm = c->data->input_norm};
    amx_bf16 *queries = native_buffer(c, rows_of(c), query_width(c), AMX_BF16);
    NATIVE_TRY(native_add_cache(c, c->data->problem.context));
    bool together = fused(c, "fuse_qkv");
    for (llm_weight first = LLM_W_Q; first <= (together ? LLM_W_Q : LLM_W_V); first++) {
        NATIVE_TRY(add_heads(c, first, together ? LLM_W_V : first, normed, queries));
    }
    NATIVE_TRY(native_add_attention(c, 0));
    NATIVE_TRY(add_linear(c, LLM_W_O, (amx_input){0}, input));
    const native_matmul *out = &c->matmuls[c->matmul_count - 1];
    c->attention_input.queries = queries;
    c->attention_output.into = out->plan;
    return add_mlp(c, out->output.data);
}

amx_status native_prepare_task(native_case *c) {
    const llm_data *data = c->data;
    const llm_problem *problem = &data->problem;
    const size_t rows = rows_of(c);
    const size_t hidden = problem->model->hidden;
    bool takes_heads = problem->task == LLM_SDPA || problem->task == LLM_PROJ_O;
    amx_input input = {.data = native_fresh(c, data->input, rows,
                                            takes_heads ? query_width(c) : hidden, AMX_BF16)};
    switch (problem->task) {
    case LLM_PROJ_Q:
        input.norm = data->input_norm;
        return add_heads(c, LLM_W_Q, LLM_W_Q, input,
                         native_buffer(c, rows, query_width(c), AMX_BF16));
    case LLM_PROJ_K:
    case LLM_PROJ_V: {
        llm_weight weight = problem->task == LLM_PROJ_K ? LLM_W_K : LLM_W_V;
        NATIVE_TRY(native_add_cache(c, problem->context));
        return add_heads(c, weight, weight, input, NULL);
    }
    case LLM_SDPA:
        NATIVE_TRY(native_add_cache(c, problem->context + problem->tokens));
        NATIVE_TRY(native_add_attention(c, 0));
        c->attention_input.queries = input.data;
        c->attention_output.data = native_buffer(c, rows, query_width(c), AMX_BF16);
        c->results[0] = &c->attention_output;
        return AMX_OK;
    case LLM_PROJ_O:
        return add_linear(c, LLM_W_O, input,
                          native_fresh(c, data->residual, rows, hidden, AMX_BF16));
    case LLM_MLP:
        return add_mlp(c, input.data);
    case LLM_LM_HEAD:
        input.norm = data->final_norm;
        return add_linear(c, LLM_W_HEAD, input, NULL);
    default:
        return add_block(c, input.data);
    }
}

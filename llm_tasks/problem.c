/* Whether a problem is sound, and its shapes. */
#include "llm_tasks/ssm.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

const char *llm_phase_name(llm_phase phase) {
    static const char *const names[] = {"prefill", "decode"};
    return (size_t)phase < COUNT(names) ? names[phase] : NULL;
}

const char *llm_layer_name(llm_layer layer) {
    static const char *const names[] = {"kernel", "op", "task"};
    return (size_t)layer < COUNT(names) ? names[layer] : NULL;
}

/* Multiply-adds are held to this, which leaves room for every FLOP and byte count in 64 bits. */
static const double MOST_PRODUCTS = 0x1p56;
static const char TOO_LARGE[] = "the sizes are so large that their counts overflow";

static const char *model_fault(const llm_model *model) {
    if (!model) {
        return "the task needs a model";
    }
    const bool attends = model->heads || !(model->ssm.inner || model->mixer.layers);
    if (!model->hidden || (attends && !(model->heads && model->kv_heads && model->head_dim))) {
        return "a size of the model is zero";
    }
    if (model->ssm.inner && !(model->ssm.state && model->ssm.conv_width && model->ssm.dt_rank)) {
        return "a size of the model's mixer is zero";
    }
    if (attends && model->heads % model->kv_heads != 0) {
        return "the query heads must be a multiple of the KV heads";
    }
    if (model->experts.count && !model->experts.active) {
        return "no expert is active";
    }
    return llm_has_rope(model) && model->head_dim % 2 != 0 ? "RoPE needs an even head size" : NULL;
}

/* At least the multiply-adds of any task, in floating point so that it cannot wrap. */
static double most_products(const llm_problem *problem) {
    const llm_model *model = problem->model;
    const llm_latent *latent = &model->latent;
    const llm_experts *experts = &model->experts;
    const llm_ssm *ssm = &model->ssm;
    double width = (double)model->heads * (double)(model->head_dim + latent->value_dim);
    double length = (double)problem->context + (double)problem->tokens;
    double inner = (double)(model->intermediate + experts->shared_intermediate + ssm->inner) +
                   (double)experts->active * (double)experts->intermediate;
    double others = (double)(model->vocab + experts->count + model->attention_gate +
                             model->mixer.in + model->mixer.out + latent->rope_dim);
    double weights = (double)model->hidden * (4 * width + 3 * inner + others) +
                     (double)(latent->q_rank + latent->kv_rank) * ((double)model->hidden + width) +
                     8 * (double)ssm->inner * (double)(ssm->dt_rank + ssm->state + ssm->conv_width);
    return (double)problem->batch * (double)problem->tokens * (weights + 2 * width * length);
}

const char *llm_problem_fault(const llm_problem *problem) {
    if (!llm_task_name(problem->task) || !problem->format) {
        return "the problem needs a task and a format";
    }
    if (problem->task == LLM_GEMM) {
        double products = (double)problem->m * (double)problem->n * (double)problem->k;
        if (products == 0) {
            return "m, n and k must be at least 1";
        }
        return products > MOST_PRODUCTS ? TOO_LARGE : NULL;
    }
    const char *fault = model_fault(problem->model);
    if (fault) {
        return fault;
    }
    if (!llm_task_layers(problem->model, problem->task)) {
        return "the model has no such task";
    }
    if (!problem->tokens || !problem->batch) {
        return "tokens and batch must be at least 1";
    }
    if (problem->phase == LLM_DECODE && problem->tokens != 1) {
        return "decode takes one token for each sequence";
    }
    return most_products(problem) > MOST_PRODUCTS ? TOO_LARGE : NULL;
}

size_t llm_rows(const llm_problem *problem) {
    if (problem->task == LLM_GEMM) {
        return problem->m;
    }
    llm_model model;
    const llm_problem plain = llm_lowered(problem, &model);
    return plain.task == LLM_LM_HEAD ? plain.batch : plain.batch * plain.tokens;
}

size_t llm_input_columns(const llm_problem *problem) {
    llm_model model;
    switch (llm_lowered(problem, &model).task) {
    case LLM_GEMM:
        return problem->k;
    case LLM_SDPA:
    case LLM_PROJ_O:
        return model.heads * model.head_dim;
    case LLM_SSM_CONV:
    case LLM_SSM_OUT:
        return model.ssm.inner;
    case LLM_SSM_SCAN:
        return llm_ssm_directions(&model.ssm) * llm_selection_columns(&model.ssm) + model.ssm.inner;
    default:
        return model.hidden;
    }
}

size_t llm_output_columns(const llm_problem *problem) {
    if (problem->task == LLM_SSM_CONV || problem->task == LLM_SSM_SCAN) {
        const llm_ssm *ssm = &problem->model->ssm;
        return problem->task == LLM_SSM_SCAN ? ssm->inner
                                             : llm_ssm_directions(ssm) * llm_selection_columns(ssm);
    }
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(problem, gemms);
    return count ? gemms[count - 1].n : llm_input_columns(problem);
}

/* Of one task that is no block. */
static size_t task_gemms(const llm_problem *problem, llm_gemm *gemms) {
    llm_model model;
    const llm_problem plain = llm_lowered(problem, &model);
    const llm_ssm *ssm = &model.ssm;
    size_t m = llm_rows(&plain), hidden = model.hidden, inner = model.intermediate;
    size_t width = model.heads * model.head_dim, kv_width = model.kv_heads * model.head_dim;
    size_t selected = ssm->dt_rank + 2 * ssm->state, back = ssm->bidirectional ? m : 0;
    const struct {
        llm_task task;
        llm_gemm gemm; /* with no rows where the model lacks it */
    } all[] = {
        {LLM_PROJ_Q, {"q", LLM_W_Q, m, width, hidden}},
        {LLM_PROJ_K, {"k", LLM_W_K, m, kv_width, hidden}},
        {LLM_PROJ_V, {"v", LLM_W_V, m, kv_width, hidden}},
        {LLM_PROJ_O, {"o", LLM_W_O, m, hidden, width}},
        {LLM_SSM_IN, {"in", LLM_W_SSM_IN, m, 2 * ssm->inner, hidden}},
        {LLM_SSM_CONV, {"x", LLM_W_SSM_X, m, selected, ssm->inner}},
        {LLM_SSM_CONV, {"dt", LLM_W_SSM_DT, m, ssm->inner, ssm->dt_rank}},
        {LLM_SSM_CONV, {"x_back", LLM_W_SSM_X_BACK, back, selected, ssm->inner}},
        {LLM_SSM_CONV, {"dt_back", LLM_W_SSM_DT_BACK, back, ssm->inner, ssm->dt_rank}},
        {LLM_SSM_OUT, {"out", LLM_W_SSM_OUT, m, hidden, ssm->inner}},
        {LLM_MLP, {"gate", LLM_W_GATE, model.gated ? m : 0, inner, hidden}},
        {LLM_MLP, {"up", LLM_W_UP, m, inner, hidden}},
        {LLM_MLP, {"down", LLM_W_DOWN, m, hidden, inner}},
        {LLM_LM_HEAD, {"head", LLM_W_HEAD, m, model.vocab, hidden}},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT(all); i++) {
        if (all[i].task == plain.task && all[i].gemm.m) {
            gemms[count++] = all[i].gemm;
        }
    }
    return count;
}

size_t llm_gemms(const llm_problem *problem, llm_gemm gemms[LLM_MAX_GEMMS]) {
    if (problem->task == LLM_GEMM) {
        gemms[0] = (llm_gemm){"gemm", LLM_W_PLAIN, problem->m, problem->n, problem->k};
        return 1;
    }
    size_t count = 0;
    llm_problem part = *problem;
    for (part.task = 0; part.task < LLM_GEMM; part.task++) {
        if (part.task != LLM_BLOCK && llm_includes(problem, part.task)) {
            count += task_gemms(&part, gemms + count);
        }
    }
    return count;
}

bool llm_has_bias(const llm_problem *problem, llm_weight weight) {
    llm_model model;
    if (llm_lowered(problem, &model).task == LLM_GEMM) {
        return false;
    }
    switch (weight) {
    case LLM_W_Q:
    case LLM_W_K:
    case LLM_W_V:
        return model.qkv_bias;
    case LLM_W_O:
        return model.o_bias;
    case LLM_W_GATE:
    case LLM_W_UP:
    case LLM_W_DOWN:
        return model.mlp_bias;
    case LLM_W_SSM_IN:
    case LLM_W_SSM_OUT:
        return model.ssm.bias;
    case LLM_W_HEAD:
        return model.head_bias;
    default:
        return false;
    }
}

size_t llm_sdpa_block_keys(const llm_problem *problem, size_t query) {
    size_t end = (query / LLM_SDPA_BLOCK + 1) * LLM_SDPA_BLOCK;
    bool all = problem->model->encoder || end > problem->tokens;
    return problem->context + (all ? problem->tokens : end);
}

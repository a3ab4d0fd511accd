/* The table of tasks, and the shapes of a problem. */
#include "llm_tasks/problem.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const struct {
    const char *name, *summary;
} tasks[] = {
    [LLM_PROJ_Q] = {"proj_q", "norm, matmul, bias, RoPE, split into heads"},
    [LLM_PROJ_K] = {"proj_k", "matmul, bias, RoPE, append to the cache"},
    [LLM_PROJ_V] = {"proj_v", "matmul, bias, append to the cache"},
    [LLM_SDPA] = {"sdpa", "Q K', scale, causal mask, softmax, V, merge heads"},
    [LLM_PROJ_O] = {"proj_o", "matmul, residual add"},
    [LLM_MLP] = {"mlp", "norm, gate, up, SiLU, multiply, down, residual add"},
    [LLM_BLOCK] = {"block", "the whole decoder block, run as one"},
    [LLM_LM_HEAD] = {"lm_head", "norm and matmul for each sequence's last token"},
    [LLM_GEMM] = {"gemm", "a plain matmul"},
};

const char *llm_task_name(llm_task task) {
    return (size_t)task < COUNT(tasks) ? tasks[task].name : NULL;
}

const char *llm_task_summary(llm_task task) {
    return (size_t)task < COUNT(tasks) ? tasks[task].summary : NULL;
}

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
    if (!model->hidden || !model->heads || !model->kv_heads || !model->head_dim ||
        !model->intermediate || !model->vocab) {
        return "a size of the model is zero";
    }
    if (model->heads % model->kv_heads != 0) {
        return "the query heads must be a multiple of the KV heads";
    }
    if (model->head_dim % 2 != 0) {
        return "RoPE needs an even head size";
    }
    return model->gated ? NULL : "the model's MLP must be gated";
}

/* At least the multiply-adds of any task, in floating point so that it cannot wrap. */
static double most_products(const llm_problem *problem) {
    const llm_model *model = problem->model;
    double width = (double)model->heads * (double)model->head_dim;
    double length = (double)problem->context + (double)problem->tokens;
    double weights = (double)model->hidden *
                     (4 * width + 3 * (double)model->intermediate + (double)model->vocab);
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
    if (!problem->tokens || !problem->batch) {
        return "tokens and batch must be at least 1";
    }
    if (problem->phase == LLM_DECODE && problem->tokens != 1) {
        return "decode takes one token for each sequence";
    }
    return most_products(problem) > MOST_PRODUCTS ? TOO_LARGE : NULL;
}

bool llm_includes(const llm_problem *problem, llm_task task) {
    return problem->task == task || (problem->task == LLM_BLOCK && task < LLM_BLOCK);
}

size_t llm_rows(const llm_problem *problem) {
    if (problem->task == LLM_GEMM) {
        return problem->m;
    }
    return problem->task == LLM_LM_HEAD ? problem->batch : problem->batch * problem->tokens;
}

size_t llm_input_columns(const llm_problem *problem) {
    switch (problem->task) {
    case LLM_GEMM:
        return problem->k;
    case LLM_SDPA:
    case LLM_PROJ_O:
        return problem->model->heads * problem->model->head_dim;
    default:
        return problem->model->hidden;
    }
}

size_t llm_output_columns(const llm_problem *problem) {
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(problem, gemms);
    return count ? gemms[count - 1].n : llm_input_columns(problem);
}

size_t llm_gemms(const llm_problem *problem, llm_gemm gemms[LLM_MAX_GEMMS]) {
    size_t m = llm_rows(problem);
    if (problem->task == LLM_GEMM) {
        gemms[0] = (llm_gemm){"gemm", LLM_W_PLAIN, m, problem->n, problem->k};
        return 1;
    }
    const llm_model *model = problem->model;
    size_t hidden = model->hidden, inner = model->intermediate;
    size_t width = model->heads * model->head_dim, kv_width = model->kv_heads * model->head_dim;
    const struct {
        llm_task task;
        llm_gemm gemm;
    } all[] = {
        {LLM_PROJ_Q, {"q", LLM_W_Q, m, width, hidden}},
        {LLM_PROJ_K, {"k", LLM_W_K, m, kv_width, hidden}},
        {LLM_PROJ_V, {"v", LLM_W_V, m, kv_width, hidden}},
        {LLM_PROJ_O, {"o", LLM_W_O, m, hidden, width}},
        {LLM_MLP, {"gate", LLM_W_GATE, m, inner, hidden}},
        {LLM_MLP, {"up", LLM_W_UP, m, inner, hidden}},
        {LLM_MLP, {"down", LLM_W_DOWN, m, hidden, inner}},
        {LLM_LM_HEAD, {"head", LLM_W_HEAD, m, model->vocab, hidden}},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT(all); i++) {
        if (llm_includes(problem, all[i].task)) {
            gemms[count++] = all[i].gemm;
        }
    }
    return count;
}

bool llm_has_bias(const llm_problem *problem, llm_weight weight) {
    return weight <= LLM_W_V && problem->model->qkv_bias;
}

size_t llm_sdpa_block_keys(const llm_problem *problem, size_t query) {
    size_t end = (query / LLM_SDPA_BLOCK + 1) * LLM_SDPA_BLOCK;
    return problem->context + (end < problem->tokens ? end : problem->tokens);
}

/* The table of tasks: which of them a model has, and what their steps are. */
#include "llm_tasks/problem.h"

#include <stdio.h>
#include <string.h>

/* In `steps`, a capital in braces is a step that only some models have: see optional_step. */
static const struct {
    const char *name, *steps;
} tasks[] = {
    [LLM_LATENT_Q] = {"latent_q", "norm, matmul down to the queries' rank"},
    [LLM_LATENT_KV] = {"latent_kv", "norm, matmul down to the rank of keys and values"},
    [LLM_PROJ_Q] = {"proj_q", "norm, matmul{Q}{R}, split into heads"},
    [LLM_PROJ_K] = {"proj_k", "matmul{Q}{R}, append to the cache"},
    [LLM_PROJ_V] = {"proj_v", "matmul{Q}, append to the cache"},
    [LLM_PROJ_GATE] = {"proj_gate", "norm, matmul for the gate of attention's output"},
    [LLM_SDPA] = {"sdpa", "Q K', scale{C}{W}, softmax, V, merge heads"},
    [LLM_SDPA_WINDOW] = {"sdpa_window", "Q K', scale{C}{W}, softmax, V, merge heads"},
    [LLM_PROJ_O] = {"proj_o", "matmul{O}, residual add"},
    [LLM_SSM_IN] = {"ssm_in", "norm, matmul"},
    [LLM_SSM_CONV] = {"ssm_conv", "convolution, SiLU, the matmuls for B, C and the step"},
    [LLM_SSM_SCAN] = {"ssm_scan", "softplus, selective scan, gate"},
    [LLM_SSM_OUT] = {"ssm_out", "matmul, residual add"},
    [LLM_MIXER_IN] = {"mixer_in", "norm, matmul"},
    [LLM_MIXER] = {"mixer", "{X}"},
    [LLM_MIXER_OUT] = {"mixer_out", "matmul, residual add"},
    [LLM_ROUTER] = {"router", "norm, matmul for a score of each expert"},
    [LLM_MLP] = {"mlp", "norm{G}, up{A}{M}, down, residual add"},
    [LLM_SHARED_MLP] = {"shared_mlp", "norm{G}, up{A}{M}, down, residual add"},
    [LLM_DENSE_MLP] = {"dense_mlp", "norm{G}, up{A}{M}, down, residual add"},
    [LLM_BLOCK] = {"block", "{B}"},
    [LLM_LM_HEAD] = {"lm_head", "norm and matmul for each sequence's last token"},
    [LLM_GEMM] = {"gemm", "a plain matmul"},
};

const char *llm_task_name(llm_task task) {
    return (size_t)task < sizeof tasks / sizeof *tasks ? tasks[task].name : NULL;
}

static size_t less(size_t from, size_t taken) { return from > taken ? from - taken : 0; }

static size_t ssm_layers(const llm_model *model) {
    return !model->ssm.inner ? 0 : model->ssm.layers ? model->ssm.layers : model->layers;
}

static size_t attention_layers(const llm_model *model) {
    const size_t mixers = model->mixer.beside_others ? 0 : model->mixer.layers;
    const size_t others = ssm_layers(model) + mixers + model->lone_mlp_layers;
    return model->heads ? less(model->layers, others) : 0;
}

static size_t dense_layers(const llm_model *model) {
    const size_t with_mlp = model->lone_mlp_layers ? model->lone_mlp_layers : model->layers;
    return model->intermediate ? less(with_mlp, model->experts.layers) : 0;
}

/* 0 also if every layer has the window, which is then that of sdpa itself. */
static size_t some_window_layers(const llm_model *model) {
    const bool some = model->window && model->window_layers < attention_layers(model);
    return some ? model->window_layers : 0;
}

size_t llm_task_layers(const llm_model *model, llm_task task) {
    const size_t attention = attention_layers(model), experts = model->experts.layers;
    switch (task) {
    case LLM_LATENT_Q:
        return model->latent.q_rank ? attention : 0;
    case LLM_LATENT_KV:
        return model->latent.kv_rank ? attention : 0;
    case LLM_PROJ_GATE:
        return model->attention_gate ? attention : 0;
    case LLM_PROJ_Q:
    case LLM_PROJ_K:
    case LLM_PROJ_V:
    case LLM_PROJ_O:
        return attention;
    case LLM_SDPA:
        return attention - some_window_layers(model);
    case LLM_SDPA_WINDOW:
        return some_window_layers(model);
    case LLM_SSM_IN:
    case LLM_SSM_CONV:
    case LLM_SSM_SCAN:
    case LLM_SSM_OUT:
        return ssm_layers(model);
    case LLM_MIXER_IN:
    case LLM_MIXER:
    case LLM_MIXER_OUT:
        return model->mixer.layers;
    case LLM_ROUTER:
        return experts;
    case LLM_MLP:
        return experts ? experts : dense_layers(model);
    case LLM_SHARED_MLP:
        return model->experts.shared_intermediate ? experts : 0;
    case LLM_DENSE_MLP:
        return experts ? dense_layers(model) : 0;
    case LLM_BLOCK:
        return attention ? attention : ssm_layers(model) + model->mixer.layers;
    case LLM_LM_HEAD:
        return model->vocab && !model->encoder;
    default:
        return 0;
    }
}

/* Where layers differ, the block is one with attention over all keys, and with experts. */
static bool is_in_block(const llm_model *model, llm_task task) {
    if (task >= LLM_DENSE_MLP || task == LLM_SDPA_WINDOW || !llm_task_layers(model, task)) {
        return false;
    }
    const bool mixes = task >= LLM_SSM_IN && task <= LLM_MIXER_OUT;
    return !mixes || !attention_layers(model) || model->mixer.beside_others;
}

bool llm_includes(const llm_problem *problem, llm_task task) {
    return problem->task == task ||
           (problem->task == LLM_BLOCK && is_in_block(problem->model, task));
}

static bool block_is_sum(const llm_model *model) {
    return is_in_block(model, LLM_ROUTER) || is_in_block(model, LLM_LATENT_KV) ||
           is_in_block(model, LLM_PROJ_GATE) || is_in_block(model, LLM_MIXER) ||
           is_in_block(model, LLM_SDPA) != is_in_block(model, LLM_MLP);
}

bool llm_is_sum(const llm_problem *problem, llm_layer layer) {
    return problem->task == LLM_BLOCK && (layer != LLM_TASK || block_is_sum(problem->model));
}

static const char *optional_step(const llm_model *model, llm_task task, char step) {
    static const char *const activations[] = {", SiLU", ", GELU",         ", tanh GELU",
                                              ", ReLU", ", squared ReLU", ", activation"};
    const bool latent_keys = task == LLM_PROJ_K && model->latent.kv_rank;
    const bool windowed = task == LLM_SDPA_WINDOW || (model->window && !some_window_layers(model));
    switch (step) {
    case 'Q':
        return model->qkv_bias && !model->latent.kv_rank ? ", bias" : "";
    case 'O':
        return model->o_bias ? ", bias" : "";
    case 'R':
        return llm_has_rope(model) && !latent_keys ? ", RoPE" : "";
    case 'C':
        return model->encoder ? "" : ", causal mask";
    case 'W':
        return windowed ? ", sliding window" : "";
    case 'G':
        return model->gated ? ", gate" : "";
    case 'A':
        return activations[model->activation];
    case 'M':
        return model->gated ? ", multiply" : "";
    case 'X':
        return model->mixer.name;
    default:
        return block_is_sum(model) ? "the sum of one layer's tasks"
               : model->encoder    ? "the whole encoder block, run as one"
                                   : "the whole decoder block, run as one";
    }
}

llm_phrase llm_task_summary(const llm_model *model, llm_task task) {
    llm_phrase out = {""};
    for (const char *at = tasks[task].steps; *at;) {
        const size_t used = strlen(out.text), fixed = strcspn(at, "{");
        const char *more = at[fixed] ? optional_step(model, task, at[fixed + 1]) : "";
        snprintf(out.text + used, sizeof out.text - used, "%.*s%s", (int)fixed, at, more);
        at += fixed + (at[fixed] ? strlen("{X}") : 0);
    }
    return out;
}

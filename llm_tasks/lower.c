/* Every family's tasks as those of a plain transformer or a plain Mamba, with other sizes, so that
 * a provider needs no code for a family. */
#include "llm_tasks/ssm.h"

#include <stdio.h>
#include <string.h>

static bool runs_experts(const llm_problem *problem) {
    return problem->task == LLM_MLP && problem->model->experts.layers;
}

static size_t routed_rows(const llm_problem *problem) {
    return problem->batch * problem->tokens * problem->model->experts.active;
}

/* Routing is taken to be even. */
static size_t rows_of_an_expert(const llm_problem *problem) {
    const size_t count = problem->model->experts.count;
    const size_t rows = (routed_rows(problem) + count / 2) / count;
    return rows ? rows : 1;
}

double llm_repeats(const llm_problem *problem) {
    return runs_experts(problem) ? (double)routed_rows(problem) / (double)rows_of_an_expert(problem)
                                 : 1;
}

static size_t window_of(const llm_problem *problem) {
    if (!problem->model) {
        return 0;
    }
    const bool all_have_it = !llm_task_layers(problem->model, LLM_SDPA_WINDOW);
    const bool has_it =
        problem->task == LLM_SDPA_WINDOW || (all_have_it && llm_includes(problem, LLM_SDPA));
    return has_it ? problem->model->window : 0;
}

/* Without the cached keys that no query sees. */
static size_t context_seen(const llm_problem *problem) {
    const size_t window = window_of(problem);
    return window && problem->context >= window ? window - 1 : problem->context;
}

size_t llm_window(const llm_problem *problem) {
    const size_t window = window_of(problem);
    return context_seen(problem) + problem->tokens > window ? window : 0;
}

/* lm_head is a norm and a matmul, on a row for each sequence. */
static void as_projection(llm_problem *plain, llm_model *model, size_t columns, bool bias) {
    plain->task = LLM_LM_HEAD;
    plain->batch *= plain->tokens;
    plain->tokens = 1;
    model->vocab = columns;
    model->head_bias = bias;
}

static void as_mlp(llm_problem *plain, llm_model *model, size_t intermediate) {
    plain->task = LLM_MLP;
    model->intermediate = intermediate;
}

/* As transformers runs it: new tokens are expanded to whole keys and values, which are cached. */
static void lower_latent(llm_problem *plain, llm_model *model, const llm_latent *latent) {
    const bool bias = model->qkv_bias;
    model->qkv_bias = false;
    switch (plain->task) {
    case LLM_LATENT_Q:
        as_projection(plain, model, latent->q_rank, bias);
        break;
    case LLM_LATENT_KV:
        as_projection(plain, model, latent->kv_rank + latent->rope_dim, bias);
        break;
    case LLM_PROJ_Q:
        model->hidden = latent->q_rank ? latent->q_rank : model->hidden;
        break;
    case LLM_PROJ_K:
    case LLM_PROJ_V:
        model->hidden = latent->kv_rank;
        model->head_dim =
            plain->task == LLM_PROJ_V ? latent->value_dim : model->head_dim - latent->rope_dim;
        model->rope_theta = 0;
        break;
    case LLM_PROJ_O:
        model->head_dim = latent->value_dim;
        break;
    case LLM_SDPA:
        model->head_dim = latent->value_dim > model->head_dim ? latent->value_dim : model->head_dim;
        break;
    default:
        break;
    }
}

/* Leaves one layer, of the kind that the task is in. */
static void keep_one_kind(const llm_problem *problem, llm_model *model) {
    if (llm_is_ssm(problem)) {
        model->heads = model->kv_heads = model->head_dim = model->intermediate = 0;
        model->ssm.layers = 0;
    } else {
        model->ssm = (llm_ssm){0};
    }
    model->layers = 1;
    model->window = llm_window(problem);
    model->window_layers = model->window != 0;
    model->lone_mlp_layers = model->attention_gate = 0;
    model->experts = (llm_experts){0};
    model->latent = (llm_latent){0};
    model->mixer.layers = 0;
}

llm_problem llm_lowered(const llm_problem *problem, llm_model *storage) {
    const llm_model *whole = problem->model;
    llm_problem plain = *problem;
    *storage = whole ? *whole : (llm_model){0};
    if (!whole || llm_is_sum(problem, LLM_TASK)) {
        return plain;
    }
    plain.model = storage;
    plain.context = context_seen(problem);
    keep_one_kind(problem, storage);
    if (whole->latent.kv_rank) {
        lower_latent(&plain, storage, &whole->latent);
    }
    if (runs_experts(problem)) {
        as_mlp(&plain, storage, whole->experts.intermediate);
        plain.batch = rows_of_an_expert(problem);
        plain.tokens = 1;
    }
    switch (problem->task) {
    case LLM_PROJ_GATE:
        as_projection(&plain, storage, whole->attention_gate, whole->qkv_bias);
        break;
    case LLM_SDPA_WINDOW:
        plain.task = LLM_SDPA;
        break;
    case LLM_MIXER_IN:
        as_projection(&plain, storage, whole->mixer.in, false);
        break;
    case LLM_MIXER_OUT:
        plain.task = LLM_PROJ_O;
        storage->heads = storage->kv_heads = 1;
        storage->head_dim = whole->mixer.out;
        storage->o_bias = false;
        break;
    case LLM_ROUTER:
        as_projection(&plain, storage, whole->experts.count, false);
        break;
    case LLM_SHARED_MLP:
        as_mlp(&plain, storage, whole->experts.shared_intermediate);
        break;
    case LLM_DENSE_MLP:
        as_mlp(&plain, storage, whole->intermediate);
        break;
    default:
        break;
    }
    return plain;
}

#define SAY(phrase, ...) (snprintf((phrase)->text, sizeof(phrase)->text, __VA_ARGS__) > 0)

bool llm_unsupported(const llm_problem *problem, llm_layer layer, llm_phrase *why) {
    llm_model model;
    const llm_problem plain = llm_lowered(problem, &model);
    if (problem->task == LLM_MIXER) {
        return SAY(why, "there is no operator for %s", model.mixer.name);
    }
    if (llm_includes(&plain, LLM_SSM_SCAN) && model.ssm.state > AMX_MAX_SCAN_STATE) {
        return SAY(why, "the scan takes a state of up to %d", AMX_MAX_SCAN_STATE);
    }
    if (layer == LLM_TASK && llm_includes(&plain, LLM_SSM_CONV) &&
        model.ssm.conv_width > AMX_MAX_CONV_WIDTH) {
        return SAY(why, "the convolution takes a width of up to %d", AMX_MAX_CONV_WIDTH);
    }
    if (model.encoder && problem->phase == LLM_DECODE) {
        return SAY(why, "an encoder has no decode phase");
    }
    if (layer == LLM_TASK && llm_includes(&plain, LLM_MLP) &&
        model.activation == LLM_OTHER_ACTIVATION) {
        return SAY(why, "there is no operator for this model's activation");
    }
    if (model.encoder && llm_window(&plain)) {
        return SAY(why, "there is no operator for a window on both sides of a query");
    }
    if (layer != LLM_TASK && llm_window(&plain)) {
        return SAY(why, "a window of %zu keys masks some of these, which only the task layer does",
                   model.window);
    }
    return false;
}

llm_phrase llm_caveat(const llm_problem *problem, llm_layer layer) {
    const llm_model *model = problem->model;
    llm_phrase out = {""};
    if (!model) {
        return out;
    }
    if (runs_experts(problem)) {
        (void)SAY(&out, "one expert is timed at M = %zu, and counted %.4g times",
                  rows_of_an_expert(problem), llm_repeats(problem));
    } else if (problem->task == LLM_SDPA && model->latent.kv_rank &&
               model->latent.value_dim != model->head_dim) {
        (void)SAY(&out, "heads of %zu and values of %zu are padded to one size", model->head_dim,
                  model->latent.value_dim);
    } else if (problem->task == LLM_BLOCK && layer == LLM_TASK && *model->left_out) {
        (void)SAY(&out, "leaves out %s", model->left_out);
    }
    return out;
}

#include "llm_tasks/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SIZES(layers_, hidden_, heads_, kv_heads_, head_dim_, intermediate_, vocab_)               \
    .layers = (layers_), .hidden = (hidden_), .heads = (heads_), .kv_heads = (kv_heads_),          \
    .head_dim = (head_dim_), .intermediate = (intermediate_), .vocab = (vocab_)
#define LLAMA_3_2                                                                                  \
    .type = "llama", .gated = true, .tied_embeddings = true, .max_positions = 131072,              \
    .rope_theta = 5e5, .rope_scaling = {LLM_ROPE_LLAMA3, 32, 1, 4, 8192}, .norm_epsilon = 1e-5
#define QWEN2 .type = "qwen2", .gated = true, .qkv_bias = true

static const llm_model built_in[] = {
    {.name = "llama-3.2-1b", SIZES(16, 2048, 32, 8, 64, 8192, 128256), LLAMA_3_2},
    {.name = "llama-3.2-3b", SIZES(28, 3072, 24, 8, 128, 8192, 128256), LLAMA_3_2},
    {.name = "qwen2.5-7b",
     SIZES(28, 3584, 28, 4, 128, 18944, 152064),
     QWEN2,
     .rope_theta = 1e6,
     .norm_epsilon = 1e-6},
    {.name = "qwen2.5-14b",
     SIZES(48, 5120, 40, 8, 128, 13824, 152064),
     QWEN2,
     .rope_theta = 1e6,
     .norm_epsilon = 1e-5},
    /* For tests and the emulator. Its widths leave tails, and heads * head_dim is not hidden. */
    {.name = "tiny",
     SIZES(2, 96, 4, 2, 32, 176, 200),
     QWEN2,
     .rope_theta = 1e4,
     .norm_epsilon = 1e-5},
    {.name = "mamba-small",
     .type = "mamba",
     .layers = 4,
     .hidden = 256,
     .usual_tokens = 128,
     .norm_epsilon = 1e-5,
     .ssm = {512, 16, 4, 16, .conv_bias = true}},
    {.name = "vim-tiny",
     .type = "vim",
     .layers = 24,
     .hidden = 192,
     .usual_tokens = 196,
     .encoder = true,
     .norm_epsilon = 1e-5,
     .ssm = {384, 16, 4, 12, .bidirectional = true, .conv_bias = true}},
    {.name = "vit-tiny",
     .type = "vit",
     SIZES(12, 192, 3, 3, 64, 768, 0),
     .usual_tokens = 196,
     .encoder = true,
     .qkv_bias = true,
     .o_bias = true,
     .mlp_bias = true,
     .activation = LLM_GELU,
     .norm = LLM_LAYER_NORM,
     .norm_epsilon = 1e-6},
};

enum { BUILT_IN = sizeof built_in / sizeof *built_in, MOST_ADDED = 1024 };
static const llm_model *added[MOST_ADDED];
static size_t added_count;

const llm_model *llm_model_at(size_t index) {
    if (index < BUILT_IN) {
        return &built_in[index];
    }
    return index - BUILT_IN < added_count ? added[index - BUILT_IN] : NULL;
}

const llm_model *llm_model_find(const char *name) {
    for (size_t i = 0; llm_model_at(i); i++) {
        if (strcmp(llm_model_at(i)->name, name) == 0) {
            return llm_model_at(i);
        }
    }
    return NULL;
}

bool llm_model_is_built_in(const llm_model *model) {
    bool found = false;
    for (size_t i = 0; i < BUILT_IN; i++) {
        found |= model == &built_in[i];
    }
    return found;
}

bool llm_model_add(const llm_model *model, size_t *index) {
    size_t name_bytes = strlen(model->name) + 1;
    llm_model *copy = added_count < MOST_ADDED ? malloc(sizeof *copy + name_bytes) : NULL;
    if (!copy) {
        return false;
    }
    memcpy(copy, model, sizeof *copy);
    copy->name = memcpy(copy + 1, model->name, name_bytes);
    *index = BUILT_IN + added_count;
    added[added_count++] = copy;
    return true;
}

llm_kind llm_kind_of(const llm_model *model) {
    if (!model->heads) {
        return LLM_SSM;
    }
    if (model->encoder) {
        return LLM_ENCODER;
    }
    if (model->latent.kv_rank) {
        return LLM_MLA;
    }
    return model->experts.count ? LLM_MOE : LLM_DENSE;
}

const char *llm_kind_name(llm_kind kind) {
    static const char *const names[] = {"dense", "moe", "mla", "ssm", "encoder"};
    return names[kind];
}

/* Llama 3 slows the long waves, keeps the short ones, and blends those between. */
static double llama3_frequency(const llm_rope_scaling *scaling, double frequency) {
    const double turn = 6.283185307179586;
    double turns = (double)scaling->original_positions * frequency / turn;
    double kept = (turns - scaling->low_frequency_factor) /
                  (scaling->high_frequency_factor - scaling->low_frequency_factor);
    kept = fmin(fmax(kept, 0), 1);
    return frequency * (kept + (1 - kept) / scaling->factor);
}

double llm_rope_frequency(const llm_model *model, size_t pair) {
    size_t pairs = (model->rope_dim ? model->rope_dim : model->head_dim) / 2;
    if (model->rope_theta == 0 || pair >= pairs) {
        return 0;
    }
    double frequency = pow(model->rope_theta, -(double)pair / (double)pairs);
    switch (model->rope_scaling.kind) {
    case LLM_ROPE_LINEAR:
        return frequency / model->rope_scaling.factor;
    case LLM_ROPE_LLAMA3:
        return llama3_frequency(&model->rope_scaling, frequency);
    default:
        return frequency;
    }
}

/* The sizes of a language model, and the built-in ones. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;
    const char *kind; /* "dense" */
    size_t layers, hidden, heads, kv_heads, head_dim, intermediate, vocab;
    bool gated;
    bool qkv_bias;
    double rope_theta, norm_epsilon;
} llm_model;

/* The built-in models in turn, the default first; NULL past the last. */
const llm_model *llm_model_at(size_t index);
const llm_model *llm_model_find(const char *name);

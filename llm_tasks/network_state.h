/* What the files behind network.h share. */
#pragma once

#include "llm_tasks/native.h"
#include "llm_tasks/network.h"

/* A prepared task, with the data that it refers to. */
typedef struct {
    llm_data data;
    native_case *prepared;
} network_task;

struct llm_network {
    llm_network_desc desc;
    llm_arena arena;
    llm_data *block; /* lends its plain weights to each layer in turn, and its RoPE tables to all */
    /* A block for each layer, kept for its packed weights, norms and cache; then the head. */
    network_task *layers;
    size_t added;
    llm_case_info info;
};

struct llm_pass {
    llm_network *network;
    size_t tokens;
    llm_arena arena;
    network_task block; /* kept for its plans and buffers */
    amx_bf16 *stream;   /* [tokens][hidden]: each layer's input, and then its output */
    float *logits;
    uint32_t *likeliest; /* in each thread's part of the vocabulary */
};

/* Keeps the cause of a failure, and says whether all is well. */
bool network_check(llm_network *network, amx_status status);

/* The pass's block, with the weights, norms and cache of this layer. */
native_case network_bind(const llm_pass *pass, size_t layer, size_t position);

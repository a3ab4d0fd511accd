/* A whole decoder of the Llama family: the native provider's block, layer after layer, and its
 * lm_head. Weights come in as floats, and are quantised and packed once for prefill and decode. */
#pragma once

#include "llm_tasks/provider.h"

/* One layer's parameters; or, past the last layer, the final norm and the head's. */
typedef struct {
    float *weights[LLM_WEIGHT_COUNT]; /* [n][k] */
    float *bias[LLM_WEIGHT_COUNT];    /* [n], or NULL */
    float *input_norm, *mlp_norm;     /* [hidden]. The head's is its input_norm */
} llm_floats;

/* The matrices of a layer, or past the last of them of the head, and their number. */
size_t llm_layer_gemms(const llm_model *model, size_t layer, llm_gemm gemms[LLM_MAX_GEMMS]);

typedef struct {
    const llm_model *model;
    const llm_format *format;
    size_t capacity; /* tokens in the KV cache */
    llm_setup setup; /* what it points to outlives the network */
    /* Writes a token's row of the embedding table. Any thread may call it. */
    void (*embed)(const void *context, uint32_t token, amx_bf16 *row);
    const void *context;
} llm_network_desc;

typedef struct llm_network llm_network;

/* NULL when memory runs out. A later call that fails leaves its cause in llm_network_fault. */
llm_network *llm_network_create(const llm_network_desc *desc);
void llm_network_destroy(llm_network *network);
const char *llm_network_fault(const llm_network *network);

/* Takes the layers in turn, and then the head. `floats` is not kept. */
bool llm_network_add(llm_network *network, const llm_floats *floats);

/* The plans and buffers for so many tokens at a time, which all the layers share. */
typedef struct llm_pass llm_pass;

/* The network has its head. NULL on failure. */
llm_pass *llm_pass_create(llm_network *network, size_t tokens);
void llm_pass_destroy(llm_pass *pass);

/* What a pass spends its time on. Each includes the steps that are fused into it. */
typedef enum {
    LLM_PART_EMBEDDING,
    LLM_PART_PROJECTIONS, /* proj_q, proj_k, proj_v and proj_o */
    LLM_PART_SDPA,
    LLM_PART_MLP,
    LLM_PART_HEAD,
    LLM_PART_ARGMAX,
    LLM_PARTS,
} llm_part;

const char *llm_part_name(llm_part part);

typedef struct {
    double (*now)(void);
    double seconds[LLM_PARTS]; /* each run adds to them */
} llm_part_times;

/* Runs the tokens, of which the first is at `position`, in one parallel region, and gives the
 * likeliest token to follow. `times` may be NULL. */
bool llm_pass_run(llm_pass *pass, const uint32_t *tokens, size_t position, llm_part_times *times,
                  uint32_t *next);

/* The logits [vocab] after the last token of the latest run. */
const float *llm_pass_last_logits(const llm_pass *pass);
/* Those after `count` of its tokens, from `first` on: [count][vocab]. */
bool llm_pass_logits(llm_pass *pass, size_t first, size_t count, float *logits);

/* Runs the tokens from position 0, and raises `ranges` (see smooth.h) to the size of every
 * activation that a matrix meets. The network has gate and up fused. */
bool llm_pass_calibrate(llm_pass *pass, const uint32_t *tokens, float *ranges);

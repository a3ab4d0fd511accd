/* The sizes and steps of a model, and the built-in ones. A field left at zero is as Llama has it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    LLM_SILU,
    LLM_GELU,
    LLM_GELU_TANH,
    LLM_RELU,
    LLM_RELU_SQUARED,
    LLM_OTHER_ACTIVATION,
} llm_activation;
typedef enum { LLM_RMS_NORM, LLM_LAYER_NORM } llm_norm_kind;

/* How RoPE's frequencies are stretched for long contexts. It changes values, never times. */
typedef struct {
    enum { LLM_ROPE_PLAIN, LLM_ROPE_LINEAR, LLM_ROPE_LLAMA3, LLM_ROPE_OTHER } kind;
    double factor, low_frequency_factor, high_frequency_factor;
    size_t original_positions;
} llm_rope_scaling;

/* A mixture of experts, in place of the MLP in `layers` of the layers. */
typedef struct {
    size_t count, active, intermediate; /* the routed experts, and the width of each */
    size_t shared_intermediate;         /* of all the shared experts together */
    size_t layers;
} llm_experts;

/* Latent attention. The model's head_dim is that of a query, with its `rope_dim` rotated values. */
typedef struct {
    size_t q_rank; /* 0 if the queries are projected in one step */
    size_t kv_rank, rope_dim, value_dim;
} llm_latent;

/* Mamba's mixer. */
typedef struct {
    size_t inner, state, conv_width, dt_rank;
    bool bidirectional;
    bool bias, conv_bias; /* of the two outer projections; of the convolution */
    size_t layers;        /* in a hybrid; 0 for all */
} llm_ssm;

enum { LLM_MODEL_WORD = 48, LLM_MODEL_PHRASE = 176 };

/* Layers that mix tokens in a way for which there is no operator, between two projections. */
typedef struct {
    char name[LLM_MODEL_WORD];
    size_t layers;
    size_t in, out;     /* the columns that come out of the first, and go into the second */
    bool beside_others; /* its layers have attention too */
} llm_mixer;

/* It has no pointer but its name, so that it can be sent to another process. */
typedef struct {
    const char *name;
    char type[LLM_MODEL_WORD]; /* transformers' model_type */
    size_t layers, hidden;
    size_t heads, kv_heads, head_dim; /* 0 without attention */
    size_t intermediate;              /* of the dense MLP; 0 if no layer has one */
    size_t vocab;                     /* 0 if it reads no text */
    size_t max_positions;             /* 0 if it states none */
    size_t lone_mlp_layers;           /* if not 0, so many have only the MLP, and no other has it */
    size_t usual_tokens;              /* a prefill's default, such as an image's patches; or 0 */

    bool encoder; /* no causal mask, no decode and no lm_head */
    bool gated;
    bool qkv_bias, o_bias, mlp_bias, head_bias;
    bool tied_embeddings;
    bool qk_norm;          /* queries and keys are normed before RoPE */
    size_t attention_gate; /* columns of a projection that gates attention's output; or 0 */
    llm_activation activation;
    llm_norm_kind norm;
    double norm_epsilon;

    double rope_theta; /* 0 without RoPE */
    size_t rope_dim;   /* the values of a head that are rotated; 0 for all */
    llm_rope_scaling rope_scaling;
    size_t window, window_layers; /* a sliding window of keys, in so many of the layers */

    llm_experts experts;
    llm_latent latent;
    llm_ssm ssm;
    llm_mixer mixer;

    /* Lesser steps that the model has and its tasks do not, as a list in words. */
    char left_out[LLM_MODEL_PHRASE];
} llm_model;

typedef enum { LLM_DENSE, LLM_MOE, LLM_MLA, LLM_SSM, LLM_ENCODER } llm_kind;

/* Follows from the sizes. A hybrid has the kind of its attention layers. */
llm_kind llm_kind_of(const llm_model *model);
const char *llm_kind_name(llm_kind kind);

/* Whether queries and keys are rotated. */
static inline bool llm_has_rope(const llm_model *model) { return model->rope_theta != 0; }
/* The angle by which pair `pair` of a head turns with each position; 0 if it is not rotated. */
double llm_rope_frequency(const llm_model *model, size_t pair);

/* The models in turn: the default, the other built-in ones, those added. NULL past the last. */
const llm_model *llm_model_at(size_t index);
const llm_model *llm_model_find(const char *name);
bool llm_model_is_built_in(const llm_model *model);
/* Keeps a copy, name and all, for the life of the process. False if there is no room. */
bool llm_model_add(const llm_model *model, size_t *index);

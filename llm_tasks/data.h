/* The seeded random operands of one problem. Every provider and layer gets the same ones. */
#pragma once

#include "llm_tasks/ssm.h"

typedef enum { LLM_OK, LLM_UNSUPPORTED, LLM_FAILED } llm_status;

typedef struct {
    const char *name;
    long value;
} llm_param;

/* The footing that all providers share. */
typedef struct {
    amx_isa isa;             /* the cap: the same for the life of the process */
    int threads;             /* OpenMP's default team has this many, already pinned */
    amx_allocator allocator; /* for every large buffer, so that all get the same pages and node */
    bool quick;              /* nothing will be timed: do not search for the fastest set-up */
    const char *kernel;      /* for a provider that has variants; NULL for its default */
    const llm_param *params; /* likewise */
    size_t param_count;
    const amx_tuning *tuning; /* for the native provider; may be NULL */
    /* For a prediction, which only the native provider can give: the data is left unwritten, and a
     * run is reported to the tile model's observer as it would go on a core with these caches. */
    amx_dry_run dry;
    size_t l1_bytes, l2_bytes;
} llm_setup;

/* One MatMul's plain row-major activations, m rows of k, for the kernel and op layers. */
typedef struct {
    amx_type type; /* AMX_BF16; or AMX_U8 or AMX_U7, which stand for (data - zero_point) * scale */
    void *data;
    float *scales; /* [m] */
    int zero_point;
} llm_activations;

/* What the task does not use is NULL. rows = batch * tokens, with each sequence's together. */
typedef struct {
    llm_problem problem; /* lowered: see llm_lowered */
    amx_type quantized;  /* what 8-bit activations are on this unit: AMX_U8, or AMX_U7 */

    amx_plain_weights weights[LLM_WEIGHT_COUNT];   /* dense, and not transposed */
    llm_activations activations[LLM_WEIGHT_COUNT]; /* gate and up share theirs */

    /* The task's input: `rows` rows of hidden, or of heads * head_dim for sdpa (the queries, at
     * every layer) and proj_o. lm_head has one row for each sequence. For Mamba: see ssm.h. */
    amx_bf16 *input;
    amx_bf16 *residual; /* of proj_o and ssm_out: [rows][hidden]. Others add their own input */
    amx_norm input_norm, mlp_norm, final_norm;
    amx_rope rope;             /* with NULL tables if the model has no RoPE */
    amx_activation activation; /* of the MLP, which has no gate if those weights are NULL */

    /* [batch][context + tokens][kv_heads * head_dim]. sdpa reads them all. proj_k, proj_v and block
     * start from the first `context` of each sequence, and append their own. */
    amx_bf16 *keys, *values;

    llm_ssm_operands mixer; /* without u, delta, B and C, which are a step's results */

    void *owned; /* for llm_data_destroy */
} llm_data;

/* NULL when memory runs out. The same seed gives the same data for any number of threads. */
llm_data *llm_data_create(const llm_problem *problem, const llm_setup *setup, uint64_t seed);
void llm_data_destroy(llm_data *data);

/* The most rows, or sums of rows, that a reference computes for one output. */
enum { LLM_MAX_CHECKED_ROWS = 256 };

/* An upper estimate of the memory that the data, the outputs and their check take. */
uint64_t llm_data_bytes(const llm_problem *problem);

/* What is measured: a task of a model, in a format and a phase, and its useful FLOPs and bytes. */
#pragma once

#include "llm_tasks/format.h"
#include "llm_tasks/model.h"

#include <amx/amx.h>

typedef enum {
    LLM_PROJ_Q,
    LLM_PROJ_K,
    LLM_PROJ_V,
    LLM_SDPA,
    LLM_PROJ_O,
    LLM_MLP,
    LLM_BLOCK, /* the tasks above, run as one. Only at the task layer: elsewhere, add theirs up */
    LLM_LM_HEAD,
    LLM_GEMM, /* a plain shape, with no model and no task layer */
} llm_task;

typedef enum { LLM_PREFILL, LLM_DECODE } llm_phase;
typedef enum { LLM_KERNEL, LLM_OP, LLM_TASK } llm_layer;

/* The names in commands and records; NULL past the last. */
const char *llm_task_name(llm_task task);
const char *llm_phase_name(llm_phase phase);
const char *llm_layer_name(llm_layer layer);
/* The task's steps, in a few words. */
const char *llm_task_summary(llm_task task);

typedef struct {
    const llm_model *model; /* NULL for LLM_GEMM */
    llm_task task;
    const llm_format *format;
    llm_phase phase;
    size_t tokens;  /* new tokens in each sequence: 1 in decode */
    size_t context; /* cached tokens before them */
    size_t batch;
    size_t m, n, k; /* LLM_GEMM alone */
} llm_problem;

/* NULL if the problem is sound, else why not: a zero size, or one whose counts overflow. The
 * functions below take only sound problems. */
const char *llm_problem_fault(const llm_problem *problem);

/* Whether the problem is `task`, or a block that holds it. */
bool llm_includes(const llm_problem *problem, llm_task task);

/* The rows of the task's input and output, and the columns of each. */
size_t llm_rows(const llm_problem *problem);
size_t llm_input_columns(const llm_problem *problem);
size_t llm_output_columns(const llm_problem *problem);

/* The weight matrices. A plain shape uses LLM_W_PLAIN. */
typedef enum {
    LLM_W_Q,
    LLM_W_K,
    LLM_W_V,
    LLM_W_O,
    LLM_W_GATE,
    LLM_W_UP,
    LLM_W_DOWN,
    LLM_W_HEAD,
    LLM_W_PLAIN,
    LLM_WEIGHT_COUNT,
} llm_weight;

typedef struct {
    const char *name;
    llm_weight weight;
    size_t m, n, k;
} llm_gemm;

enum { LLM_MAX_GEMMS = 7 };

/* The task's GEMMs with weights, in order, and their number: 0 for sdpa. */
size_t llm_gemms(const llm_problem *problem, llm_gemm gemms[LLM_MAX_GEMMS]);

bool llm_has_bias(const llm_problem *problem, llm_weight weight);
/* The stored size of a GEMM's weights, with their scales, zero points and bias. */
uint64_t llm_weight_bytes(const llm_problem *problem, const llm_gemm *gemm);

/* Below the task layer, sdpa's products skip masked work in blocks of this many queries: query t
 * meets the first context + min(tokens, (t / block + 1) * block) keys, for every provider. */
enum { LLM_SDPA_BLOCK = 64 };
size_t llm_sdpa_block_keys(const llm_problem *problem, size_t query);

typedef struct {
    uint64_t flops;      /* useful FLOPs: the same at every layer */
    uint64_t int8_flops; /* those of them that are measured against the INT8 peak */
    uint64_t bytes;      /* the least traffic that the layer's stored formats allow */
} llm_work;

llm_work llm_count(const llm_problem *problem, llm_layer layer);

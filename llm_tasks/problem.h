/* What is measured: a task of a model, in a format and a phase, and its useful FLOPs and bytes. */
#pragma once

#include "llm_tasks/format.h"
#include "llm_tasks/model.h"

#include <amx/amx.h>

/* No model has them all. Those marked * never reach a provider: see llm_lowered. */
typedef enum {
    LLM_LATENT_Q,  /* * */
    LLM_LATENT_KV, /* * */
    LLM_PROJ_Q,
    LLM_PROJ_K,
    LLM_PROJ_V,
    LLM_PROJ_GATE, /* * */
    LLM_SDPA,
    LLM_SDPA_WINDOW, /* * */
    LLM_PROJ_O,
    LLM_SSM_IN,
    LLM_SSM_CONV,
    LLM_SSM_SCAN,
    LLM_SSM_OUT,
    LLM_MIXER_IN,  /* * */
    LLM_MIXER,     /* * */
    LLM_MIXER_OUT, /* * */
    LLM_ROUTER,    /* * */
    LLM_MLP,
    LLM_SHARED_MLP, /* * */
    LLM_DENSE_MLP,  /* * */
    LLM_BLOCK,      /* those of the tasks above that llm_includes names: see llm_is_sum */
    LLM_LM_HEAD,
    LLM_GEMM, /* a plain shape, with no model and no task layer */
} llm_task;

typedef enum { LLM_PREFILL, LLM_DECODE } llm_phase;
typedef enum { LLM_KERNEL, LLM_OP, LLM_TASK } llm_layer;

/* The names in commands and records; NULL past the last. */
const char *llm_task_name(llm_task task);
const char *llm_phase_name(llm_phase phase);
const char *llm_layer_name(llm_layer layer);

/* How many times a pass through the model runs the task; 0 if it has no such task. For a block, how
 * many layers have its kind of attention or mixer. */
size_t llm_task_layers(const llm_model *model, llm_task task);

typedef struct {
    char text[192];
} llm_phrase;

/* The task's steps in this model, in a few words. */
llm_phrase llm_task_summary(const llm_model *model, llm_task task);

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

/* Whether the problem is a block that is not run as one at this layer: add its tasks up. */
bool llm_is_sum(const llm_problem *problem, llm_layer layer);

/* Whether no provider can run a problem that is no sum, and if so why. */
bool llm_unsupported(const llm_problem *problem, llm_layer layer, llm_phrase *why);

/* The problem that is run in this one's place: an unmarked task of a model with no experts, latent
 * attention or second kind of layer, which is kept in `storage`. For example, an expert is an MLP
 * with few rows. llm_data holds the lowered problem, and so providers meet no other. */
llm_problem llm_lowered(const llm_problem *problem, llm_model *storage);
/* How many runs of the lowered problem make the task: 1, or for experts the number that get rows.
 * It has a fraction where the rows do not divide evenly. */
double llm_repeats(const llm_problem *problem);
/* How a case differs from the model's own step; empty if it does not. */
llm_phrase llm_caveat(const llm_problem *problem, llm_layer layer);

/* The sliding window of the problem's attention; 0 if it has none, or one that masks nothing. */
size_t llm_window(const llm_problem *problem);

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
    LLM_W_SSM_IN,
    LLM_W_SSM_X,
    LLM_W_SSM_DT,
    LLM_W_SSM_X_BACK,
    LLM_W_SSM_DT_BACK,
    LLM_W_SSM_OUT,
    LLM_W_HEAD,
    LLM_W_PLAIN,
    LLM_WEIGHT_COUNT,
} llm_weight;

typedef struct {
    const char *name;
    llm_weight weight;
    size_t m, n, k;
} llm_gemm;

enum { LLM_MAX_GEMMS = 16 };

/* The task's GEMMs with weights, in order, and their number: 0 for sdpa and ssm_scan. Of experts,
 * one's. */
size_t llm_gemms(const llm_problem *problem, llm_gemm gemms[LLM_MAX_GEMMS]);

bool llm_has_bias(const llm_problem *problem, llm_weight weight);
/* The stored size of a GEMM's weights, with their scales, zero points and bias. */
uint64_t llm_weight_bytes(const llm_problem *problem, const llm_gemm *gemm);

/* Below the task layer, sdpa's products skip masked work in blocks of this many queries: query t
 * meets the first context + min(tokens, (t / block + 1) * block) keys, for every provider. In an
 * encoder it meets them all. */
enum { LLM_SDPA_BLOCK = 64 };
size_t llm_sdpa_block_keys(const llm_problem *problem, size_t query);

typedef struct {
    uint64_t flops;      /* useful FLOPs: the same at every layer */
    uint64_t int8_flops; /* those of them that are measured against the INT8 peak */
    uint64_t bytes;      /* the least traffic that the layer's stored formats allow */
} llm_work;

/* Of one timed call, which for experts is one of them. A block has all of its tasks' work. */
llm_work llm_count(const llm_problem *problem, llm_layer layer);
/* A call's work, llm_repeats times. */
llm_work llm_repeated(const llm_problem *problem, llm_work call);
/* Of a pass through every layer and lm_head, whichever task the problem names. */
llm_work llm_count_model(const llm_problem *problem, llm_layer layer);

/* A case is a list of steps: oneDNN primitives, and the library's row passes for what it lacks.
 *
 * A plan remembers its first failure. From then on its buffers are NULL and it takes no steps, so
 * code that builds one checks only at the end. */
#pragma once

#include "llm_tasks/arena.h"
#include "llm_tasks/provider.h"

#include <dnnl.h>

#define ONEDNN_SINCE(minor) (DNNL_VERSION_MAJOR > 3 || DNNL_VERSION_MINOR >= (minor))

/* What all the plans of one case share. */
typedef struct {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    amx_engine *rows;
    amx_allocator allocator;
    amx_type compute; /* AMX_BF16, or AMX_F32 on a CPU without BF16 arithmetic */
    llm_layer layer;
    int threads;
    bool fused;
    long way; /* which of the optimised ways to take, counting round; -1 for the fastest */
} onednn_context;

/* When a step runs: as soon as it is added, or in the provider's call of that name. */
typedef enum { ONEDNN_NOW, ONEDNN_REFRESH, ONEDNN_RUN, ONEDNN_READ } onednn_stage;

/* The head of a larger struct from malloc, which holds the step's operands. */
typedef struct onednn_step {
    llm_step op;
    bool (*run)(const onednn_context *context, struct onednn_step *step);
    void (*release)(struct onednn_step *step); /* may be NULL */
    onednn_stage stage;
    struct onednn_step *next;
} onednn_step;

typedef enum {
    ONEDNN_REAL,
    ONEDNN_PROBE, /* only asks oneDNN what it would run: no buffers and no steps */
    ONEDNN_TRIAL, /* is timed and thrown away, so it may be smaller than the real one */
} onednn_purpose;

/* Buffers that steps use one after another. */
typedef enum { ONEDNN_SCRATCHPAD, ONEDNN_EXPANDED_WEIGHTS, ONEDNN_SHARED_COUNT } onednn_shared;

typedef struct {
    const onednn_context *context;
    onednn_purpose purpose;
    onednn_stage stage; /* of the steps added next */
    llm_status status;
    bool uses_reference; /* one of oneDNN's slow reference implementations */
    llm_case_info info;

    llm_probe probe; /* of its ONEDNN_RUN steps */

    onednn_step *first, *last;
    llm_arena arena;
    struct {
        void *data;
        size_t bytes;
    } shared[ONEDNN_SHARED_COUNT];
    struct {
        char *hot, *cold; /* from malloc */
        size_t steps;     /* that they stand for */
    } benchdnn;
} onednn_plan;

onednn_plan onednn_plan_start(const onednn_context *context, onednn_purpose purpose);
void onednn_plan_release(onednn_plan *plan);
bool onednn_plan_run(const onednn_plan *plan, onednn_stage stage);

/* Whether the plan has buffers and takes steps. */
bool onednn_is_live(const onednn_plan *plan);
void onednn_fail(onednn_plan *plan, llm_status status, const char *cause);

/* A plan for one-time work on `parent`'s behalf, whose buffers can be released early. */
onednn_plan onednn_temporary(const onednn_plan *parent);
void onednn_pass_failure(const onednn_plan *temporary, onednn_plan *parent);

/* The plan takes over `step`. NULL stands for a failed malloc. */
void onednn_add_step(onednn_plan *plan, onednn_step *step);

/* Zeroed buffers. A cold one holds weights or the KV cache. */
void *onednn_buffer(onednn_plan *plan, size_t bytes);
void *onednn_cold_buffer(onednn_plan *plan, size_t bytes);
void *onednn_shared_buffer(onednn_plan *plan, onednn_shared which, size_t bytes);
amx_matrix onednn_matrix(onednn_plan *plan, amx_type type, size_t rows, size_t columns);
void onednn_mark_cold(onednn_plan *plan, const void *data, size_t bytes);

/* These add to the case's note and its implementation names, once for each text. */
void onednn_note(onednn_plan *plan, const char *text);
void onednn_name_impl(onednn_plan *plan, const char *name);

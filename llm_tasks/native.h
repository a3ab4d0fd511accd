/* The native provider's prepared case, shared by its layers. */
#pragma once

#include "llm_tasks/arena.h"
#include "llm_tasks/provider.h"

/* A matmul with all that it is called with. */
typedef struct {
    amx_weights *weights;
    amx_matmul *plan;
    amx_input input; /* with no data where the plan holds its rows already */
    amx_output output;
} native_matmul;

/* A buffer that `refresh` fills. */
typedef struct {
    void *to;
    const void *from;
    size_t bytes;
} native_copy;

/* Flash attention skips masked keys in the cache's blocks of tokens. */
enum { NATIVE_MASK_BLOCK = 32 };

typedef struct native_case {
    const llm_data *data;
    llm_layer layer;
    llm_case_info *info; /* only while it is being prepared */
    bool dry;
    amx_engine *engine;
    llm_arena arena;

    /* In order: `before` matmuls, attention, the other matmuls, the MLP. Any may be absent. */
    native_matmul matmuls[LLM_MAX_GEMMS];
    size_t matmul_count, before;
    amx_kv_cache *cache;
    amx_attention *attention;
    amx_attention_input attention_input;
    amx_output attention_output;
    amx_mlp *mlp;
    amx_weights *mlp_packed[3];
    amx_mlp_weights mlp_weights;
    amx_input mlp_input;
    amx_output mlp_output;

    /* Mamba's tasks have an order of their own: see native_ssm.c. */
    struct {
        bool present;
        unsigned without; /* LLM_WORK_ bits */
        amx_scan_variant variant;
        amx_scan *scan;
        llm_ssm_operands mixer;
        amx_matrix x, gate, y;
        amx_output result;
    } ssm;

    native_copy copies[LLM_MAX_GEMMS];
    size_t copy_count;
    const amx_output *results[LLM_MAX_GEMMS]; /* none for a task that writes only to the cache */

    /* For a probe. */
    llm_laps *laps;
    struct native_case *trimmed; /* runs in this one's place, if `trim` is not 0 */
    unsigned trim;
    amx_status trim_status;
    amx_attention *products; /* attention with no softmax */
    amx_bf16 *spare;
} native_case;

amx_engine_options native_engine_options(const llm_setup *setup);

/* The provider's `prepare`, on an engine that `make` creates if it is not NULL. */
typedef amx_status native_engine_maker(void *context, amx_engine_options options,
                                       const llm_problem *problem, amx_engine **engine);
llm_status native_prepare_with(native_engine_maker *make, void *context, const llm_data *data,
                               llm_layer layer, const llm_setup *setup, llm_case_info *info,
                               void **prepared);

/* These fill in a case that has its engine. */
amx_status native_prepare_products(native_case *c);
amx_status native_prepare_task(native_case *c);
amx_status native_prepare_ssm(native_case *c);
/* With no team, each operator opens its own region, as when a framework calls it. */
amx_status native_run(const native_case *c, const amx_team *team);
amx_status native_run_ssm(const native_case *c, const amx_team *team);
/* Waits for the team, so that the step before is over. */
void native_end_step(const native_case *c, const amx_team *team, llm_step step);
/* Makes `less` a copy of the case that leaves out these LLM_WORK_ bits. */
amx_status native_trim(native_case *c, unsigned without, native_case *less);

/* In native_parts.c: what both of them are built from. A buffer is NULL if memory ran out. */
void *native_buffer(native_case *c, size_t rows, size_t columns, amx_type type);
const void *native_fresh(native_case *c, const void *from, size_t rows, size_t columns,
                         amx_type type);
void native_note_weights(native_case *c, const amx_weights *weights);
void native_note_operator(native_case *c, const char *kernel, const char *description);
/* Takes the weights that the caller has just packed into the next free matmul, and plans it. */
amx_status native_add_matmul(native_case *c, size_t m, amx_type input, native_matmul **added);
/* Holding the first `tokens` tokens of each sequence. */
amx_status native_add_cache(native_case *c, size_t tokens);
amx_status native_plan_attention(const native_case *c, size_t products_only_block,
                                 amx_attention **plan);
amx_status native_add_attention(native_case *c, size_t products_only_block);

#define NATIVE_TRY(call)                                                                           \
    do {                                                                                           \
        amx_status tried = (call);                                                                 \
        if (tried != AMX_OK) {                                                                     \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

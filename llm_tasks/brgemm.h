/* The kernel layer for a peer that offers only small batch-reduce GEMMs, and leaves the loops
 * around them to its caller. The operands and the sums are kept in the blocks that its kernels like
 * best. */
#pragma once

#include "llm_tasks/provider.h"

/* c = the sum of `batch` products a[i] b[i], plus c if it `accumulates`. Every block is dense, and
 * the blocks of a batch follow one another. Each a is m rows of k. Each b is k by n, with as many
 * of a column's values side by side as fill 32 bits. k is a multiple of 32, and n of 16. */
typedef struct {
    amx_type in;  /* AMX_BF16 or AMX_F32; or AMX_U8, with a signed b */
    amx_type out; /* AMX_F32, AMX_S32 or AMX_BF16 */
    size_t m, n, k, batch;
    bool accumulates;
} llm_brgemm_shape;

enum { LLM_BRGEMM_SCRATCH_BYTES = 128 << 10 };

typedef struct {
    /* Applies the cap, names its unit in `info`, and says whether that has BF16 arithmetic. */
    llm_status (*start)(amx_isa cap, llm_case_info *info, bool *has_bf16);
    /* NULL if it has no such kernel. */
    void *(*create)(const llm_brgemm_shape *shape);
    void (*destroy)(void *kernel);
    /* A thread enters a kernel before a run of calls to it, which configures the tiles, and leaves
     * the last one that it has entered. */
    void (*enter)(void *kernel);
    void (*leave)(void *kernel);
    bool (*call)(void *kernel, const void *a, const void *b, void *c, void *scratch);
} llm_brgemm_library;

/* A provider's `prepare`, and the rest of its calls. */
llm_status llm_brgemm_prepare(const llm_brgemm_library *library, const llm_data *data,
                              llm_layer layer, const llm_setup *setup, llm_case_info *info,
                              void **prepared);
uint64_t llm_brgemm_bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup);
llm_status llm_brgemm_run(void *prepared, llm_case_info *info);
void llm_brgemm_read(void *prepared, size_t index, const llm_output *output);
void llm_brgemm_destroy(void *prepared);

#define LLM_BRGEMM_CALLS                                                                           \
    .bytes = llm_brgemm_bytes, .run = llm_brgemm_run, .read = llm_brgemm_read,                     \
    .destroy = llm_brgemm_destroy

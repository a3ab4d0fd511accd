/* A provider runs a task at a layer. */
#pragma once

#include "llm_tasks/data.h"
#include "llm_tasks/probe.h"

enum { LLM_MAX_COLD_REGIONS = 256 };

/* A case's matmul primitives as benchdnn's arguments, for hot and for cold weights. They are NULL
 * unless oneDNN runs some, and last as long as the case. */
#define LLM_BENCHDNN_NEXT " --reset " /* between two problems */
typedef struct {
    const char *hot, *cold;
    const char *isa_cap;  /* ONEDNN_MAX_CPU_ISA, or NULL; static */
    size_t omitted_steps; /* of the timed call */
} llm_benchdnn;

/* What a provider says of the case that it has prepared. */
typedef struct {
    char impl[256];  /* its own name for what runs */
    char kernel[64]; /* its variant, if it has variants */
    char note[256];  /* a stand-in that it uses, or why it is unsupported or failed */
    llm_benchdnn benchdnn;
    int ways; /* the most that the parameter `way` chose from, for any one step */
    /* Its weights and KV cache, which the harness flushes to make a call cold. */
    amx_region cold[LLM_MAX_COLD_REGIONS];
    size_t cold_count;
    /* Attention's task skips masked keys for blocks of this many queries; 0 if it skips none. */
    size_t mask_block;
} llm_case_info;

/* Results in their plain form: dense, row-major, and widened to 32 bits.
 *
 *   kernel, op   One for each of llm_gemms: m rows of n. The kernel's are the bare sums, with no
 *                bias, scale or zero point: int32_t for 8-bit activations. All else is float.
 *                For sdpa, one: (Q K') V, shaped like the queries; see LLM_SDPA_BLOCK.
 *                For ssm_scan, one: that of the task.
 *   task         One, of `rows` rows. proj_q and sdpa: heads * head_dim. proj_k and proj_v:
 *                kv_heads * head_dim, read back from the cache. proj_o, mlp and block: hidden.
 *                lm_head: a row of vocab for each sequence. Mamba's tasks: see ssm.h. */
typedef struct {
    void *data;
    size_t rows, columns;
} llm_output;

typedef struct {
    const char *name;
    const char *summary;
    bool has_variants; /* takes llm_setup's kernel and params */
    bool foreign;      /* a user's code, which may crash or hang: it runs in a child process */
    const char *(*version)(void);

    /* An upper estimate of the memory that `prepare` takes. */
    uint64_t (*bytes)(const llm_problem *problem, llm_layer layer, const llm_setup *setup);

    /* All one-time work. `data` outlives the case and is only read; `info` starts zeroed. */
    llm_status (*prepare)(const llm_data *data, llm_layer layer, const llm_setup *setup,
                          llm_case_info *info, void **prepared);

    /* Writes the activations afresh, as the step before would leave them. Not timed. It comes
     * before every run of an op or task, and is not called for a kernel. */
    void (*refresh)(void *prepared);

    /* The timed work, and nothing else. It may fill in the note of `info` if it fails. */
    llm_status (*run)(void *prepared, llm_case_info *info);

    /* Copies the latest run's result number `index` into `output`. */
    void (*read)(void *prepared, size_t index, const llm_output *output);

    void (*destroy)(void *prepared);

    /* May be NULL. Later runs of an op or task follow `how`, until the next call. Not timed. */
    void (*probe)(void *prepared, llm_probe how);
} llm_provider;

extern const llm_provider llm_native_provider;

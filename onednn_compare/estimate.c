#include "onednn_compare/estimate.h"

#include "onednn_compare/attention.h"

/* The cache, the scores and the masks, counted as FP32 elements. */
static uint64_t attention_elements(const llm_problem *problem, llm_layer layer, uint64_t threads,
                                   bool fused) {
    const llm_model *model = problem->model;
    uint64_t tokens = problem->tokens, length = problem->context + tokens;
    uint64_t cache = 2 * problem->batch * length * model->kv_heads * model->head_dim;
    if (!llm_includes(problem, LLM_SDPA)) {
        return problem->task == LLM_PROJ_K || problem->task == LLM_PROJ_V ? cache : 0;
    }
    uint64_t heads = problem->batch * model->heads, blocks = tokens / LLM_SDPA_BLOCK + 1;
    uint64_t elements = 2 * cache + 6 * tokens * heads * model->head_dim;
    if (layer == LLM_KERNEL) {
        elements +=
            cache * (blocks < ONEDNN_MOST_PACKED_BLOCKS ? blocks : ONEDNN_MOST_PACKED_BLOCKS);
    }
    if (layer == LLM_TASK && !fused) {
        return elements + (heads + 1) * tokens * length;
    }
    /* The graph API keeps two score matrices a thread, or for every head if there are few heads. */
    uint64_t whole = fused ? 4 * (heads < threads ? heads : threads) + model->heads : 0;
    uint64_t height = tokens < ONEDNN_TALLEST_BLOCK ? tokens : ONEDNN_TALLEST_BLOCK;
    return elements + (whole * tokens + heads * height) * length;
}

static uint64_t weight_size(const llm_problem *problem, amx_isa isa) {
    if (problem->format->weights == AMX_FORMAT_S8) {
        return 1;
    }
    bool bf16 = isa <= AMX_ISA_AVX512 && (amx_cpu_detect()->features & AMX_FEATURE_AVX512_BF16);
    return bf16 ? sizeof(amx_bf16) : sizeof(float);
}

uint64_t onednn_estimate_bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup,
                               bool fused) {
    enum { SCRATCHPAD_PER_THREAD = 16 << 20, PADDING = 64 };
    uint64_t threads = setup->threads > 0 ? setup->threads : 1, elements = 0;
    uint64_t all_weights = 0, largest = 0;
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(problem, gemms);
    for (size_t i = 0; i < count; i++) {
        uint64_t weights = (uint64_t)(gemms[i].n + PADDING) * (gemms[i].k + PADDING);
        largest = weights > largest ? weights : largest;
        all_weights += weights;
        elements += 3 * (uint64_t)gemms[i].m * (gemms[i].n + gemms[i].k);
    }
    if (problem->task != LLM_GEMM) {
        elements += attention_elements(problem, layer, threads, fused && layer == LLM_TASK);
    }
    /* The largest weights are there once more while they are expanded and packed. */
    return (all_weights + largest) * weight_size(problem, setup->isa) + elements * sizeof(float) +
           threads * SCRATCHPAD_PER_THREAD + llm_ssm_bytes(problem, AMX_SCAN_SIMD, (int)threads);
}

/* Work that a unit does, and that counts for nothing. */
#include "tools/explain/explain.h"

#include <math.h>

static double padded(size_t size, size_t step) {
    return ceil((double)size / (double)step) * (double)step;
}

double padding_pairs(const llm_problem *problem, size_t mask_block) {
    const size_t tokens = problem->tokens, block = mask_block ? mask_block : tokens;
    const double whole = floor((double)tokens / (double)block), rest = (double)(tokens % block);
    return (double)tokens * (double)problem->context +
           (double)block * (double)block * whole * (whole + 1) / 2 + rest * (double)tokens;
}

double padding_factor(const outcome *kernel) {
    enum { LANES = 16, TILE_ROWS = 16, TILE_ROW_BYTES = 64 };
    const llm_problem *problem = &kernel->work->problem;
    const bool int8 = problem->format->compute == AMX_U8;
    const bool tiles = strstr(kernel->impl, "tdp") || strstr(kernel->impl, "_amx");
    const unit_roof *units = kernel->roofs.unit;
    llm_gemm gemms[LLM_MAX_GEMMS];
    const size_t count = llm_gemms(problem, gemms);
    double more = 0;
    for (const llm_gemm *g = gemms; g < gemms + count; g++) {
        const double products = padded(g->m, tiles ? TILE_ROWS : 1) * padded(g->n, LANES) *
                                padded(g->k, tiles ? TILE_ROW_BYTES / (int8 ? 1 : 2) : 1);
        more += 2 * (products - (double)g->m * (double)g->n * (double)g->k) /
                units[int8 ? UNIT_INT8 : UNIT_BF16].rate;
    }
    if (llm_includes(problem, LLM_SDPA)) {
        const size_t width = problem->model->heads * problem->model->head_dim;
        more += 4 * (double)(width * problem->batch) *
                (padding_pairs(problem, LLM_SDPA_BLOCK) - padding_pairs(problem, 1)) /
                units[UNIT_BF16].rate;
    }
    return 1 + more * outcome_score(kernel).peak / (double)kernel->count.flops;
}

/* Useful FLOPs and least bytes. docs/tasks.md has the formulas. */
#include "llm_tasks/problem.h"

enum { BF16_BYTES = 2, SUM_BYTES = 4, FLOAT_BYTES = 4 };

static uint64_t channel_bytes(const llm_format *format, uint64_t k) {
    uint64_t scales = llm_scales_per_channel(format, k);
    switch (format->weights) {
    case AMX_FORMAT_S8:
        return k + scales * FLOAT_BYTES;
    case AMX_FORMAT_INT4:
        return (k + 1) / 2 + scales * BF16_BYTES + (format->zero_points ? (scales + 1) / 2 : 0);
    case AMX_FORMAT_MXFP4:
        return (k + 1) / 2 + scales;
    default:
        return k * BF16_BYTES;
    }
}

uint64_t llm_weight_bytes(const llm_problem *problem, const llm_gemm *gemm) {
    uint64_t bias = llm_has_bias(problem, gemm->weight) ? FLOAT_BYTES : 0;
    return gemm->n * (channel_bytes(problem->format, gemm->k) + bias);
}

/* At the task layer, what passes between steps need never reach memory. */
static uint64_t gemm_bytes(const llm_problem *problem, const llm_gemm *gemm, llm_layer layer) {
    bool int8 = problem->format->compute == AMX_U8;
    uint64_t m = gemm->m, n = gemm->n, k = gemm->k, element = int8 ? 1 : BF16_BYTES;
    if (layer == LLM_KERNEL) {
        return (m + n) * k * element + m * n * SUM_BYTES;
    }
    uint64_t activations = m * (k * element + (int8 ? FLOAT_BYTES : 0) + n * BF16_BYTES);
    return llm_weight_bytes(problem, gemm) + (layer == LLM_OP ? activations : 0);
}

static void add_attention(const llm_problem *problem, llm_layer layer, llm_work *work) {
    const llm_model *model = problem->model;
    uint64_t tokens = problem->tokens, width = model->heads * model->head_dim;
    uint64_t pairs = tokens * problem->context + tokens * (tokens + 1) / 2;
    uint64_t cached = (problem->context + tokens) * model->kv_heads * model->head_dim;
    work->flops += 4 * width * pairs * problem->batch;
    work->bytes += 2 * cached * problem->batch * BF16_BYTES;
    if (layer != LLM_TASK) {
        uint64_t output = layer == LLM_KERNEL ? SUM_BYTES : BF16_BYTES;
        work->bytes += llm_rows(problem) * width * (BF16_BYTES + output);
    }
}

llm_work llm_count(const llm_problem *problem, llm_layer layer) {
    llm_work work = {0};
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(problem, gemms);
    for (size_t i = 0; i < count; i++) {
        work.flops += 2 * (uint64_t)gemms[i].m * gemms[i].n * gemms[i].k;
        work.bytes += gemm_bytes(problem, &gemms[i], layer);
    }
    work.int8_flops = problem->format->compute == AMX_U8 ? work.flops : 0;
    if (llm_includes(problem, LLM_SDPA)) {
        add_attention(problem, layer, &work);
    }
    if (layer == LLM_TASK) {
        uint64_t outputs = llm_output_columns(problem);
        uint64_t residual = problem->task == LLM_PROJ_O ? outputs : 0;
        work.bytes +=
            llm_rows(problem) * (llm_input_columns(problem) + outputs + residual) * BF16_BYTES;
    }
    return work;
}

/* Useful FLOPs and least bytes. docs/tasks.md has the formulas. */
#include "llm_tasks/ssm.h"

#include <math.h>

enum { BF16_BYTES = 2, SUM_BYTES = 4, FLOAT_BYTES = 4 };

static uint64_t channel_bytes(const llm_format *format, uint64_t k) {
    const amx_format_info info = amx_format_describe(format->weights);
    const uint64_t scales = llm_scales_per_channel(format, k), run = format->sparsity;
    uint64_t bits = k * info.bits;
    if (run) {
        const uint64_t kept = k / run * (run - 2) + (k % run < run - 2 ? k % run : run - 2);
        bits = kept * info.bits + k; /* and the mask */
    }
    return (bits + 7) / 8 + scales * info.scale_bytes +
           (format->zero_points ? (scales + 1) / 2 : 0);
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

/* The query-key pairs of one sequence that the mask lets through. */
static uint64_t attention_pairs(const llm_problem *problem) {
    uint64_t tokens = problem->tokens, context = problem->context, window = llm_window(problem);
    /* So many queries see every earlier key, and the others a whole window. */
    uint64_t growing = window ? window - context : tokens;
    uint64_t behind = growing * context + growing * (growing + 1) / 2 + (tokens - growing) * window;
    uint64_t reach = window && window < tokens ? window : tokens;
    uint64_t ahead = (reach - 1) * tokens - reach * (reach - 1) / 2;
    return behind + (problem->model->encoder ? ahead : 0);
}

/* `plain` is lowered, which pads a latent model's values: they count at their own size. */
static void add_attention(const llm_problem *plain, uint64_t value_dim, llm_layer layer,
                          llm_work *work) {
    const llm_model *model = plain->model;
    uint64_t values = value_dim ? value_dim : model->head_dim, both = model->head_dim + values;
    uint64_t cached = (plain->context + plain->tokens) * model->kv_heads * both;
    work->flops += 2 * model->heads * both * attention_pairs(plain) * plain->batch;
    work->bytes += cached * plain->batch * BF16_BYTES;
    if (layer != LLM_TASK) {
        uint64_t output = layer == LLM_KERNEL ? SUM_BYTES : BF16_BYTES;
        work->bytes +=
            llm_rows(plain) * model->heads * (model->head_dim * BF16_BYTES + values * output);
    }
}

static llm_work count_call(const llm_problem *asked, llm_layer layer) {
    llm_model model;
    const llm_problem plain = llm_lowered(asked, &model), *problem = &plain;
    llm_work work = {0};
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(problem, gemms);
    for (size_t i = 0; i < count; i++) {
        work.flops += 2 * (uint64_t)gemms[i].m * gemms[i].n * gemms[i].k;
        work.bytes += gemm_bytes(problem, &gemms[i], layer);
    }
    work.int8_flops = problem->format->compute == AMX_U8 ? work.flops : 0;
    if (llm_includes(problem, LLM_SDPA)) {
        add_attention(problem, asked->model->latent.value_dim, layer, &work);
    }
    if (llm_is_ssm(problem)) {
        llm_count_ssm(problem, layer, &work);
    }
    if (layer == LLM_TASK) {
        uint64_t outputs = llm_output_columns(problem);
        uint64_t residual =
            problem->task == LLM_PROJ_O || problem->task == LLM_SSM_OUT ? outputs : 0;
        work.bytes +=
            llm_rows(problem) * (llm_input_columns(problem) + outputs + residual) * BF16_BYTES;
    }
    return work;
}

llm_work llm_repeated(const llm_problem *problem, llm_work call) {
    const double repeats = llm_repeats(problem);
    if (repeats == 1) {
        return call;
    }
    /* FLOPs go by rows, and so stay exact. */
    const uint64_t rows = llm_rows(problem), routed = (uint64_t)llround(repeats * (double)rows);
    return (llm_work){call.flops / rows * routed, call.int8_flops / rows * routed,
                      (uint64_t)((double)call.bytes * repeats)};
}

static void add_task(llm_problem part, llm_task task, uint64_t times, llm_layer layer,
                     llm_work *sum) {
    if (times) {
        part.task = task;
        const llm_work work = llm_repeated(&part, count_call(&part, layer));
        sum->flops += times * work.flops;
        sum->int8_flops += times * work.int8_flops;
        sum->bytes += times * work.bytes;
    }
}

llm_work llm_count(const llm_problem *problem, llm_layer layer) {
    if (!llm_is_sum(problem, LLM_TASK)) {
        return count_call(problem, layer);
    }
    llm_work sum = {0};
    for (llm_task task = 0; task < LLM_BLOCK; task++) {
        add_task(*problem, task, llm_includes(problem, task), layer, &sum);
    }
    return sum;
}

llm_work llm_count_model(const llm_problem *problem, llm_layer layer) {
    llm_work sum = {0};
    for (llm_task task = 0; task < LLM_GEMM; task++) {
        const size_t times = task == LLM_BLOCK ? 0 : llm_task_layers(problem->model, task);
        add_task(*problem, task, times, layer, &sum);
    }
    return sum;
}

/* The native provider's kernel and op layers: a task's products, each on its own. */
#include "llm_tasks/native.h"

/* The kernel layer's weights are already in the compute type, and have no bias. */
static amx_status pack_bare(native_case *c, amx_plain_weights plain, amx_weights **weights) {
    amx_format compute = amx_compute_format(c->engine, plain.format);
    plain.bias = NULL;
    plain.sparsity = 0;
    if (compute == plain.format) {
        return amx_weights_pack(c->engine, &plain, weights);
    }
    llm_arena temporary = {.allocator = c->arena.allocator};
    amx_matrix expanded = {.type = compute == AMX_FORMAT_F32 ? AMX_F32 : AMX_BF16,
                           .rows = plain.n,
                           .columns = plain.k};
    expanded.data =
        llm_arena_take(&temporary, plain.n * plain.k * amx_format_describe(compute).bits / 8);
    amx_status status = expanded.data == NULL ? AMX_ERROR_MEMORY : AMX_OK;
    if (status == AMX_OK && !c->dry && compute == AMX_FORMAT_S8) {
        llm_codes_as_bytes(&plain, expanded.data);
    } else if (status == AMX_OK && !c->dry) {
        status = amx_rows_dequantize(c->engine, &plain, &expanded, NULL);
    }
    if (status == AMX_OK) {
        plain = (amx_plain_weights){
            .format = compute, .n = plain.n, .k = plain.k, .values = expanded.data};
        status = amx_weights_pack(c->engine, &plain, weights);
    }
    llm_arena_release(&temporary);
    return status;
}

static amx_status add_gemm(native_case *c, const llm_gemm *gemm) {
    const amx_plain_weights *plain = &c->data->weights[gemm->weight];
    const llm_activations *a = &c->data->activations[gemm->weight];
    amx_weights **weights = &c->matmuls[c->matmul_count].weights;
    native_matmul *matmul;
    NATIVE_TRY(c->layer == LLM_KERNEL ? pack_bare(c, *plain, weights)
                                      : amx_weights_pack(c->engine, plain, weights));
    NATIVE_TRY(native_add_matmul(c, gemm->m, a->type, &matmul));
    if (c->layer == LLM_KERNEL) {
        matmul->output.type = a->type == AMX_BF16 ? AMX_F32 : AMX_S32;
        NATIVE_TRY(amx_matmul_load(matmul->plan, &(amx_input){.data = a->data}, NULL));
    } else {
        matmul->input = (amx_input){.data = native_fresh(c, a->data, gemm->m, gemm->k, a->type),
                                    .scales = a->scales,
                                    .zero_point = a->zero_point};
    }
    matmul->output.data = native_buffer(c, gemm->m, gemm->n, matmul->output.type);
    c->results[c->matmul_count - 1] = &matmul->output;
    return AMX_OK;
}

static amx_status add_attention_products(native_case *c) {
    const llm_problem *problem = &c->data->problem;
    size_t rows = problem->batch * problem->tokens;
    size_t width = problem->model->heads * problem->model->head_dim;
    NATIVE_TRY(native_add_cache(c, problem->context + problem->tokens));
    NATIVE_TRY(native_add_attention(c, LLM_SDPA_BLOCK));
    if (c->layer == LLM_KERNEL) {
        c->attention_output.type = AMX_F32;
        NATIVE_TRY(amx_attention_load(c->attention, c->data->input, 0));
    } else {
        c->attention_input.queries = native_fresh(c, c->data->input, rows, width, AMX_BF16);
    }
    c->attention_output.data = native_buffer(c, rows, width, c->attention_output.type);
    c->results[0] = &c->attention_output;
    return AMX_OK;
}

amx_status native_prepare_products(native_case *c) {
    if (c->data->problem.task == LLM_SDPA) {
        return add_attention_products(c);
    }
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(&c->data->problem, gemms);
    for (size_t i = 0; i < count; i++) {
        NATIVE_TRY(add_gemm(c, &gemms[i]));
    }
    return AMX_OK;
}

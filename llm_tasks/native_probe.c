/* The native provider with some of its fused work left out. A trimmed copy of the case shares the
 * plans, weights and buffers of the whole one. */
#include "llm_tasks/native.h"

static bool quantizes(const native_case *c) {
    return c->layer == LLM_TASK && c->data->problem.format->compute == AMX_U8;
}

/* Packs a matmul's input now, so that its runs need not. */
static amx_status preload(native_matmul *matmul) {
    const amx_input input = matmul->input;
    matmul->input = (amx_input){0};
    return input.data != NULL ? amx_matmul_load(matmul->plan, &input, NULL) : AMX_OK;
}

/* A plan quantises the rows that are written `into` it, so they go to a spare buffer instead. */
static amx_status divert(native_case *c, amx_output *from, native_matmul *to) {
    if (c->spare == NULL) {
        const llm_problem *problem = &c->data->problem;
        const llm_model *model = problem->model;
        const size_t heads = model->heads * model->head_dim;
        const size_t columns = heads > model->intermediate ? heads : model->intermediate;
        c->spare = native_buffer(c, llm_rows(problem), columns, AMX_BF16);
        if (c->spare == NULL) {
            return AMX_ERROR_MEMORY;
        }
        memset(c->spare, 0, c->dry ? 0 : llm_rows(problem) * columns * sizeof *c->spare);
    }
    from->into = NULL;
    from->data = c->spare;
    to->input.data = c->spare;
    return AMX_OK;
}

/* The MLP as plain matmuls, which lets the down projection's input be diverted. */
static amx_status unroll_mlp(native_case *c, native_case *less) {
    const amx_output hidden = {.activation = less->mlp_weights.activation};
    amx_matmul *up = (amx_matmul *)amx_mlp_up(c->mlp), *down = (amx_matmul *)amx_mlp_down(c->mlp);
    native_matmul *next = &less->matmuls[less->matmul_count];
    if (c->mlp_weights.gate != NULL) {
        *next = (native_matmul){c->mlp_packed[2], up, less->mlp_input, hidden};
        NATIVE_TRY(divert(c, &next++->output, &(native_matmul){0}));
    }
    next[0] = (native_matmul){c->mlp_packed[0], up, less->mlp_input, hidden};
    next[1] = (native_matmul){c->mlp_packed[1], down, {0}, less->mlp_output};
    less->matmul_count = (size_t)(next + 2 - less->matmuls);
    less->mlp = NULL;
    return divert(c, &next[0].output, &next[1]);
}

/* The norm and the quantising are part of packing, so they go with it. */
static amx_status drop_packing(native_case *c, native_case *less) {
    if (quantizes(c) && c->attention_output.into != NULL) {
        NATIVE_TRY(divert(c, &less->attention_output, &less->matmuls[c->before]));
    }
    if (quantizes(c) && c->mlp != NULL) {
        NATIVE_TRY(unroll_mlp(c, less));
    }
    for (size_t i = 0; i < less->matmul_count; i++) {
        NATIVE_TRY(preload(&less->matmuls[i]));
    }
    native_matmul up = {.input = less->mlp_input};
    if (less->mlp != NULL) {
        up.plan = (amx_matmul *)amx_mlp_up(c->mlp);
        less->mlp_input = (amx_input){0};
        return preload(&up);
    }
    return AMX_OK;
}

static amx_status drop_vector_work(native_case *c, native_case *less) {
    for (size_t i = 0; i < less->matmul_count; i++) {
        less->matmuls[i].input.norm.kind = AMX_NORM_NONE;
        less->matmuls[i].output.rope.cos = less->matmuls[i].output.rope.sin = NULL;
    }
    less->mlp_input.norm.kind = AMX_NORM_NONE;
    if (c->attention != NULL && c->layer == LLM_TASK) {
        if (c->products == NULL) {
            NATIVE_TRY(native_plan_attention(c, NATIVE_MASK_BLOCK, &c->products));
        }
        less->attention = c->products;
    }
    return AMX_OK;
}

amx_status native_trim(native_case *c, unsigned without, native_case *less) {
    *less = *c;
    less->ssm.without = without;
    for (size_t i = 0; i < less->matmul_count; i++) {
        amx_output *output = &less->matmuls[i].output;
        output->residual = without & LLM_WORK_POST_OPS ? NULL : output->residual;
        output->skips_cache = without & LLM_WORK_KV_CACHE;
    }
    if (without & LLM_WORK_POST_OPS) {
        less->mlp_weights.activation = AMX_ACTIVATION_NONE;
        less->mlp_output.residual = NULL;
    }
    if (without & LLM_WORK_VECTOR) {
        NATIVE_TRY(drop_vector_work(c, less));
    }
    if (without & (quantizes(c) ? LLM_WORK_VECTOR : LLM_WORK_LAYOUT)) {
        NATIVE_TRY(drop_packing(c, less));
    }
    if ((without & LLM_WORK_LAYOUT) && less->attention_input.queries != NULL) {
        NATIVE_TRY(amx_attention_load(less->attention, less->attention_input.queries, 0));
        less->attention_input.queries = NULL;
    }
    return AMX_OK;
}

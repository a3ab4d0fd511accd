#include "llm_tasks/native.h"

#include <stdio.h>

void *native_buffer(native_case *c, size_t rows, size_t columns, amx_type type) {
    return llm_arena_take(&c->arena, rows * columns * amx_type_size(type));
}

const void *native_fresh(native_case *c, const void *from, size_t rows, size_t columns,
                         amx_type type) {
    for (size_t i = 0; i < c->copy_count; i++) {
        if (c->copies[i].from == from) {
            return c->copies[i].to;
        }
    }
    void *to = native_buffer(c, rows, columns, type);
    c->copies[c->copy_count++] = (native_copy){to, from, rows * columns * amx_type_size(type)};
    return to;
}

void native_note_weights(native_case *c, const amx_weights *weights) {
    c->info->cold[c->info->cold_count++] = amx_weights_region(weights);
}

void native_note_operator(native_case *c, const char *kernel, const char *description) {
    llm_case_info *info = c->info;
    size_t used = strlen(info->impl);
    if (used == 0) {
        snprintf(info->kernel, sizeof info->kernel, "%s", kernel);
    }
    /* A whole block has too many operators for their blockings to fit. */
    int length = (int)strcspn(description, c->data->problem.task == LLM_BLOCK ? " " : "");
    char name[128];
    snprintf(name, sizeof name, "%.*s", length, description);
    if (strstr(info->impl, name) == NULL) {
        snprintf(info->impl + used, sizeof info->impl - used, "%s%s", used ? " + " : "", name);
    }
}

amx_status native_add_matmul(native_case *c, size_t m, amx_type input, native_matmul **added) {
    native_matmul *matmul = *added = &c->matmuls[c->matmul_count++];
    native_note_weights(c, matmul->weights);
    NATIVE_TRY(amx_matmul_create(c->engine, matmul->weights, m, input, &matmul->plan));
    native_note_operator(c, amx_matmul_kernel(matmul->plan), amx_matmul_describe(matmul->plan));
    return AMX_OK;
}

static amx_status fill_cache(native_case *c, amx_kv_side side, amx_bf16 *all, size_t tokens) {
    const llm_problem *problem = &c->data->problem;
    size_t width = problem->model->kv_heads * problem->model->head_dim;
    size_t capacity = problem->context + problem->tokens;
    amx_matrix rows = {.data = all, .rows = problem->batch * tokens, .columns = width};
    if (all == NULL || tokens == 0 || c->dry) {
        return AMX_OK;
    }
    llm_arena temporary = {.allocator = c->arena.allocator};
    if (tokens < capacity && problem->batch > 1) {
        amx_bf16 *some = rows.data = llm_arena_take(&temporary, rows.rows * width * sizeof *all);
        for (size_t i = 0; some != NULL && i < problem->batch; i++) {
            memcpy(some + i * tokens * width, all + i * capacity * width,
                   tokens * width * sizeof *all);
        }
    }
    amx_status status =
        rows.data != NULL ? amx_kv_cache_write(c->cache, side, 0, &rows, NULL) : AMX_ERROR_MEMORY;
    llm_arena_release(&temporary);
    return status;
}

amx_status native_add_cache(native_case *c, size_t tokens) {
    const llm_problem *problem = &c->data->problem;
    amx_kv_shape shape = {.batch = problem->batch,
                          .kv_heads = problem->model->kv_heads,
                          .head_dim = problem->model->head_dim,
                          .capacity = problem->context + problem->tokens};
    NATIVE_TRY(amx_kv_cache_create(c->engine, &shape, &c->cache));
    c->info->cold[c->info->cold_count++] = amx_kv_cache_region(c->cache);
    NATIVE_TRY(fill_cache(c, AMX_KEYS, c->data->keys, tokens));
    return fill_cache(c, AMX_VALUES, c->data->values, tokens);
}

amx_status native_plan_attention(const native_case *c, size_t products_only_block,
                                 amx_attention **plan) {
    const llm_problem *problem = &c->data->problem;
    amx_attention_desc desc = {.heads = problem->model->heads,
                               .tokens = problem->tokens,
                               .causal = !problem->model->encoder,
                               .window = llm_window(problem),
                               .products_only_block = products_only_block};
    return amx_attention_create(c->engine, c->cache, &desc, plan);
}

amx_status native_add_attention(native_case *c, size_t products_only_block) {
    const llm_problem *problem = &c->data->problem;
    NATIVE_TRY(native_plan_attention(c, products_only_block, &c->attention));
    c->info->mask_block = NATIVE_MASK_BLOCK;
    native_note_operator(c, amx_attention_kernel(c->attention),
                         amx_attention_describe(c->attention));
    c->attention_input = (amx_attention_input){.position = problem->context, .cache = c->cache};
    c->before = c->matmul_count;
    return AMX_OK;
}

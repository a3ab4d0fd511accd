/* A new provider: three loops, for the kernel layer in BF16. See docs/extending.md. */
#include "llm_tasks/arena.h"
#include "llm_tasks/provider.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const llm_data *data;
    llm_arena arena;
    llm_gemm gemms[LLM_MAX_GEMMS];
    float *sums[LLM_MAX_GEMMS];
    size_t count;
} loops_case;

static const char *version(void) { return "1"; }

static uint64_t bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup) {
    (void)layer, (void)setup;
    return llm_count(problem, LLM_KERNEL).bytes;
}

static void destroy(void *prepared) {
    loops_case *c = prepared;
    llm_arena_release(&c->arena);
    free(c);
}

static llm_status prepare(const llm_data *data, llm_layer layer, const llm_setup *setup,
                          llm_case_info *info, void **prepared) {
    loops_case c = {.data = data, .arena = {.allocator = setup->allocator}};
    c.count = llm_gemms(&data->problem, c.gemms);
    if (layer != LLM_KERNEL || data->problem.format->weights != AMX_FORMAT_BF16 || !c.count) {
        snprintf(info->note, sizeof info->note, "it has only GEMMs, at the kernel layer, in BF16");
        return LLM_UNSUPPORTED;
    }
    for (size_t i = 0; i < c.count; i++) {
        const amx_plain_weights *b = &data->weights[c.gemms[i].weight];
        c.sums[i] = llm_arena_take(&c.arena, c.gemms[i].m * b->n * sizeof(float));
        info->cold[info->cold_count++] = (amx_region){b->values, b->n * b->k * sizeof(amx_bf16)};
    }
    *prepared = c.arena.failed ? NULL : malloc(sizeof c);
    if (!*prepared) {
        llm_arena_release(&c.arena);
        snprintf(info->note, sizeof info->note, "out of memory");
        return LLM_FAILED;
    }
    memcpy(*prepared, &c, sizeof c);
    snprintf(info->impl, sizeof info->impl, "three loops");
    return LLM_OK;
}

static llm_status run(void *prepared, llm_case_info *info) {
    (void)info;
    const loops_case *c = prepared;
    for (size_t i = 0; i < c->count; i++) {
        const llm_gemm g = c->gemms[i];
        const amx_bf16 *a = c->data->activations[g.weight].data;
        const amx_bf16 *b = c->data->weights[g.weight].values;
#pragma omp parallel for
        for (size_t n = 0; n < g.n; n++) {
            for (size_t m = 0; m < g.m; m++) {
                float sum = 0;
                for (size_t k = 0; k < g.k; k++) {
                    sum += amx_bf16_to_float(a[m * g.k + k]) * amx_bf16_to_float(b[n * g.k + k]);
                }
                c->sums[i][m * g.n + n] = sum;
            }
        }
    }
    return LLM_OK;
}

static void read_sums(void *prepared, size_t index, const llm_output *output) {
    const loops_case *c = prepared;
    memcpy(output->data, c->sums[index], output->rows * output->columns * sizeof(float));
}

const llm_provider loops_provider = {
    .name = "loops",
    .summary = "Three loops in plain C",
    .version = version,
    .bytes = bytes,
    .prepare = prepare,
    .run = run,
    .read = read_sums,
    .destroy = destroy,
};

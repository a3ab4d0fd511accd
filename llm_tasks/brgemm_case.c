#include "llm_tasks/brgemm_case.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct brgemm_made {
    struct brgemm_made *next;
    llm_brgemm_shape shape;
    void *kernel;
};

static bool same_shape(const llm_brgemm_shape *a, const llm_brgemm_shape *b) {
    return a->in == b->in && a->out == b->out && a->m == b->m && a->n == b->n && a->k == b->k &&
           a->batch == b->batch && a->accumulates == b->accumulates;
}

void *brgemm_kernel(brgemm_case *c, llm_brgemm_shape shape) {
    struct brgemm_made *made = c->made;
    while (made && !same_shape(&made->shape, &shape)) {
        made = made->next;
    }
    if (!made && (made = malloc(sizeof *made))) {
        *made = (struct brgemm_made){c->made, shape, c->library->create(&shape)};
        c->made = made;
    }
    return made ? made->kernel : NULL;
}

brgemm_thread brgemm_begin(const brgemm_case *c) {
    return (brgemm_thread){.library = c->library,
                           .scratch = c->scratch +
                                      (size_t)omp_get_thread_num() * LLM_BRGEMM_SCRATCH_BYTES};
}

void brgemm_call(brgemm_thread *thread, void *kernel, const void *a, const void *b, void *c) {
    if (kernel != thread->entered) {
        thread->library->enter(kernel);
        thread->entered = kernel;
    }
    thread->failed |= !thread->library->call(kernel, a, b, c, thread->scratch);
}

bool brgemm_end(brgemm_thread *thread) {
    if (thread->entered) {
        thread->library->leave(thread->entered);
    }
    return !thread->failed;
}

static llm_status decline(llm_case_info *info, llm_status status, const char *why) {
    snprintf(info->note, sizeof info->note, "%s", why);
    return status;
}

static const char *lacks(const llm_problem *problem, llm_layer layer, const llm_setup *setup) {
    const llm_format *format = problem->format;
    llm_gemm gemms[LLM_MAX_GEMMS];
    if (layer != LLM_KERNEL) {
        return "it has only the kernel layer";
    }
    if (setup->isa == AMX_ISA_MODEL) {
        return "it cannot run on the tile model";
    }
    if (problem->task != LLM_SDPA && !llm_gemms(problem, gemms)) {
        return "the task has no GEMM";
    }
    const bool bytes = format->compute == AMX_U8 && format->weights == AMX_FORMAT_S8;
    return bytes || format->compute == AMX_BF16 ? NULL : "it is not run in this format";
}

static void describe(const brgemm_case *c, llm_case_info *info) {
    const brgemm_matmul *last = &c->matmuls[c->matmul_count ? c->matmul_count - 1 : 0];
    const amx_type type = c->matmul_count ? last->type : c->floats;
    const size_t used = strlen(info->impl);
    snprintf(info->impl + used, sizeof info->impl - used, ":%s",
             type == AMX_U8     ? "u8s8"
             : type == AMX_BF16 ? "bf16"
                                : "f32");
    if (type == AMX_F32) {
        snprintf(info->note, sizeof info->note, "FP32 operands");
    }
    for (const brgemm_matmul *mm = c->matmuls; mm < c->matmuls + c->matmul_count; mm++) {
        const size_t weights = mm->column_blocks * mm->by.size[BRGEMM_COLUMNS];
        const size_t depth = mm->depth_blocks * mm->by.size[BRGEMM_DEPTH];
        info->cold[info->cold_count++] = (amx_region){mm->b, weights * depth * amx_type_size(type)};
    }
    if (!c->matmul_count) {
        const brgemm_attention *at = &c->attention;
        const size_t bytes = (size_t)(at->values - at->keys);
        info->cold[info->cold_count++] = (amx_region){at->keys, 2 * bytes};
    }
}

static llm_status add_products(brgemm_case *c) {
    c->scratch = llm_arena_take(&c->arena, (size_t)c->threads * LLM_BRGEMM_SCRATCH_BYTES);
    if (!c->scratch) {
        return LLM_FAILED;
    }
    if (c->data->problem.task == LLM_SDPA) {
        return brgemm_attention_prepare(c);
    }
    llm_gemm gemms[LLM_MAX_GEMMS];
    c->matmul_count = llm_gemms(&c->data->problem, gemms);
    llm_status status = LLM_OK;
    for (size_t i = 0; status == LLM_OK && i < c->matmul_count; i++) {
        status = brgemm_matmul_prepare(c, &gemms[i], &c->matmuls[i]);
    }
    return status;
}

llm_status llm_brgemm_prepare(const llm_brgemm_library *library, const llm_data *data,
                              llm_layer layer, const llm_setup *setup, llm_case_info *info,
                              void **prepared) {
    *prepared = NULL;
    const char *lack = lacks(&data->problem, layer, setup);
    bool has_bf16 = false;
    llm_status status =
        lack ? decline(info, LLM_UNSUPPORTED, lack) : library->start(setup->isa, info, &has_bf16);
    if (status != LLM_OK) {
        return status;
    }
    brgemm_case *c = malloc(sizeof *c);
    if (!c) {
        return decline(info, LLM_FAILED, "out of memory");
    }
    *c = (brgemm_case){.library = library,
                       .data = data,
                       .floats = has_bf16 ? AMX_BF16 : AMX_F32,
                       .threads = setup->threads,
                       .quick = setup->quick,
                       .arena.allocator = setup->allocator};
    const amx_engine_options options = {.isa = setup->isa, .threads = setup->threads};
    status = amx_engine_create(&options, &c->engine) == AMX_OK ? add_products(c) : LLM_FAILED;
    if (status != LLM_OK) {
        llm_brgemm_destroy(c);
        info->impl[0] = '\0';
        return decline(info, status,
                       status == LLM_FAILED ? "out of memory"
                                            : "it has no kernel for these types on this unit");
    }
    describe(c, info);
    *prepared = c;
    return LLM_OK;
}

uint64_t llm_brgemm_bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup) {
    enum { PADDING = 128, COPIES = 2 }; /* FP32 operands, plain and packed */
    if (layer != LLM_KERNEL) {
        return 0;
    }
    uint64_t values = 0;
    llm_gemm gemms[LLM_MAX_GEMMS];
    for (size_t i = llm_gemms(problem, gemms); i-- > 0;) {
        const uint64_t m = gemms[i].m + PADDING, n = gemms[i].n + PADDING, k = gemms[i].k + PADDING;
        values += COPIES * (m + n) * k + m * n;
    }
    if (problem->task == LLM_SDPA) {
        const llm_model *model = problem->model;
        const uint64_t length = problem->context + problem->tokens + PADDING;
        values += 2 * problem->batch * (model->head_dim + PADDING / 4) *
                      (model->kv_heads * length + model->heads * (problem->tokens + PADDING)) +
                  (uint64_t)setup->threads * length * PADDING;
    }
    return values * sizeof(float) + (uint64_t)setup->threads * LLM_BRGEMM_SCRATCH_BYTES;
}

llm_status llm_brgemm_run(void *prepared, llm_case_info *info) {
    const brgemm_case *c = prepared;
    bool ran = c->matmul_count || brgemm_attention_run(c);
    for (size_t i = 0; ran && i < c->matmul_count; i++) {
        ran = brgemm_matmul_run(c, &c->matmuls[i]);
    }
    return ran ? LLM_OK : decline(info, LLM_FAILED, "a kernel failed to run");
}

void llm_brgemm_read(void *prepared, size_t index, const llm_output *output) {
    const brgemm_case *c = prepared;
    if (c->matmul_count) {
        brgemm_matmul_read(&c->matmuls[index], output);
    } else {
        brgemm_attention_read(c, output);
    }
}

void llm_brgemm_destroy(void *prepared) {
    brgemm_case *c = prepared;
    if (!c) {
        return;
    }
    while (c->made) {
        struct brgemm_made *made = c->made;
        c->made = made->next;
        if (made->kernel) {
            c->library->destroy(made->kernel);
        }
        free(made);
    }
    for (size_t i = 0; i < c->matmul_count; i++) {
        llm_arena_release(&c->matmuls[i].rows);
        llm_arena_release(&c->matmuls[i].columns);
    }
    llm_arena_release(&c->arena);
    if (c->engine) {
        amx_engine_destroy(c->engine);
    }
    free(c);
}

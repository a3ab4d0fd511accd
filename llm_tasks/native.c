/* The provider that runs this project's library. */
#include "llm_tasks/native.h"

#include "llm_tasks/afresh.h"

#include <stdio.h>
#include <stdlib.h>

static amx_scan_variant scan_variant(const llm_setup *setup) {
    amx_scan_variant variant = AMX_SCAN_SIMD;
    amx_scan_variant_find(setup->kernel, &variant);
    return variant;
}

static uint64_t bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup) {
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(problem, gemms);
    uint64_t total = (uint64_t)setup->threads << 22; /* scratch, which fits L2 */
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t m = gemms[i].m + 32;
        uint64_t n = gemms[i].n + 32;
        uint64_t k = gemms[i].k + 64;
        /* The kernel layer may hold FP32 weights, and while packing one matrix twice. */
        uint64_t weights = n * k *
                           (layer == LLM_KERNEL && problem->format->compute == AMX_BF16 ? 4
                            : problem->format->sparsity                                 ? 3
                                                                                        : 2);
        largest = layer == LLM_KERNEL && weights > largest ? weights : largest;
        total += weights + m * k * 6 + m * n * 4;
    }
    if (problem->task != LLM_GEMM) {
        const llm_model *model = problem->model;
        uint64_t tokens = problem->context + problem->tokens + 32;
        total += problem->batch * (model->head_dim + 32) *
                 (tokens * model->kv_heads * 6 + (problem->tokens + 32) * model->heads * 8);
    }
    return total + largest + llm_ssm_bytes(problem, scan_variant(setup), setup->threads);
}

static void destroy(void *prepared) {
    native_case *c = prepared;
    if (c == NULL) {
        return;
    }
    for (size_t i = 0; i < LLM_MAX_GEMMS; i++) {
        amx_matmul_destroy(c->matmuls[i].plan);
        amx_weights_destroy(c->matmuls[i].weights);
    }
    amx_attention_destroy(c->attention);
    amx_attention_destroy(c->products);
    amx_kv_cache_destroy(c->cache);
    amx_mlp_destroy(c->mlp);
    amx_scan_destroy(c->ssm.scan);
    for (size_t i = 0; i < 3; i++) {
        amx_weights_destroy(c->mlp_packed[i]);
    }
    llm_arena_release(&c->arena);
    amx_engine_destroy(c->engine);
    free(c->trimmed);
    free(c);
}

amx_engine_options native_engine_options(const llm_setup *setup) {
    return (amx_engine_options){
        .isa = setup->isa,
        .kernel = amx_scan_variant_find(setup->kernel, NULL) ? NULL : setup->kernel,
        .threads = setup->threads,
        .l1_bytes = setup->l1_bytes,
        .l2_bytes = setup->l2_bytes,
        .allocator = setup->allocator,
        .dry = setup->dry,
        .tuning = setup->tuning};
}

static amx_status build(native_case *c, const llm_setup *setup, native_engine_maker *make,
                        void *context) {
    const amx_engine_options options = native_engine_options(setup);
    NATIVE_TRY(make ? make(context, options, &c->data->problem, &c->engine)
                    : amx_engine_create(&options, &c->engine));
    for (size_t i = 0; i < setup->param_count; i++) {
        NATIVE_TRY(amx_engine_set(c->engine, setup->params[i].name, setup->params[i].value));
    }
    const llm_problem *problem = &c->data->problem;
    c->ssm.variant = scan_variant(setup);
    if (problem->task == LLM_SSM_SCAN || (c->layer == LLM_TASK && llm_is_ssm(problem))) {
        NATIVE_TRY(native_prepare_ssm(c));
    } else {
        NATIVE_TRY(c->layer == LLM_TASK ? native_prepare_task(c) : native_prepare_products(c));
    }
    return c->arena.failed ? AMX_ERROR_MEMORY : AMX_OK;
}

static llm_status explain(amx_status status, llm_case_info *info) {
    if (status == AMX_OK) {
        return LLM_OK;
    }
    snprintf(info->note, sizeof info->note, "%s",
             status == AMX_ERROR_MEMORY ? "out of memory" : amx_last_error());
    return status == AMX_ERROR_UNSUPPORTED ? LLM_UNSUPPORTED : LLM_FAILED;
}

static void note_stand_ins(const native_case *c, llm_case_info *info) {
    const llm_problem *problem = &c->data->problem;
    if (problem->task == LLM_SSM_SCAN) {
        return;
    }
    bool integer = problem->format->compute != AMX_BF16 && problem->task != LLM_SDPA;
    const bool by_groups = problem->format->group && c->layer == LLM_TASK;
    if (problem->format->weights == AMX_FORMAT_F16 && problem->task != LLM_SDPA &&
        amx_compute_format(c->engine, AMX_FORMAT_F16) == AMX_FORMAT_BF16) {
        snprintf(info->note, sizeof info->note, "converted to BF16: this unit has no AMX-FP16");
    } else if (integer && !by_groups && c->data->quantized == AMX_U7) {
        snprintf(info->note, sizeof info->note, "7-bit activations: this unit has no VNNI");
    } else if (!integer && amx_compute_format(c->engine, AMX_FORMAT_BF16) == AMX_FORMAT_F32) {
        snprintf(info->note, sizeof info->note, "computed in FP32: this unit has no BF16 products");
    }
}

llm_status native_prepare_with(native_engine_maker *make, void *context, const llm_data *data,
                               llm_layer layer, const llm_setup *setup, llm_case_info *info,
                               void **prepared) {
    *prepared = NULL;
    llm_task task = data->problem.task;
    if (task == (layer == LLM_TASK ? LLM_GEMM : LLM_BLOCK)) {
        snprintf(info->note, sizeof info->note, "%s has no %s layer of its own",
                 llm_task_name(task), llm_layer_name(layer));
        return LLM_UNSUPPORTED;
    }
    if (amx_scan_variant_find(setup->kernel, NULL) && !llm_is_ssm(&data->problem)) {
        snprintf(info->note, sizeof info->note, "%s is a variant of Mamba's scan", setup->kernel);
        return LLM_UNSUPPORTED;
    }
    native_case *c = calloc(1, sizeof *c);
    if (c == NULL) {
        return explain(AMX_ERROR_MEMORY, info);
    }
    *c = (native_case){.data = data,
                       .layer = layer,
                       .info = info,
                       .dry = setup->dry.on,
                       .arena = {.allocator = setup->allocator}};
    llm_status status = explain(build(c, setup, make, context), info);
    if (status != LLM_OK) {
        destroy(c);
        return status;
    }
    note_stand_ins(c, info);
    c->info = NULL;
    *prepared = c;
    return LLM_OK;
}

static llm_status prepare(const llm_data *data, llm_layer layer, const llm_setup *setup,
                          llm_case_info *info, void **prepared) {
    return native_prepare_with(NULL, NULL, data, layer, setup, info, prepared);
}

static void refresh(void *prepared) {
    const native_case *c = prepared;
    for (size_t i = 0; i < c->copy_count; i++) {
        const native_copy *copy = &c->copies[i];
        if (c->dry) {
            llm_report_afresh(c->engine, copy->to, copy->from, copy->bytes);
        } else {
            llm_write_afresh(copy->to, copy->from, copy->bytes);
        }
    }
}

/* What this thread reads first in matmul `index`, or past the last of them in the MLP. */
static amx_region first_weights(const native_case *c, size_t index, const amx_team *team) {
    if (team != NULL && index < c->matmul_count) {
        return amx_matmul_first_weights(c->matmuls[index].plan, c->matmuls[index].weights, team);
    }
    if (team != NULL && c->mlp != NULL) {
        return amx_matmul_first_weights(amx_mlp_up(c->mlp), c->mlp_weights.up, team);
    }
    return (amx_region){0};
}

void native_end_step(const native_case *c, const amx_team *team, llm_step step) {
    amx_team_barrier(team);
    llm_lap(team == NULL || team->index == 0 ? c->laps : NULL, step);
}

amx_status native_run(const native_case *c, const amx_team *team) {
    if (c->ssm.present) {
        return native_run_ssm(c, team);
    }
    for (size_t i = 0; i <= c->matmul_count; i++) {
        if (c->attention != NULL && i == c->before) {
            amx_output output = c->attention_output;
            output.next = first_weights(c, i, team);
            if (i > 0) {
                native_end_step(c, team, LLM_STEP_MATMUL);
            }
            NATIVE_TRY(amx_attention_run(c->attention, &c->attention_input, &output, team));
        }
        if (i < c->matmul_count) {
            const native_matmul *m = &c->matmuls[i];
            amx_output output = m->output;
            output.next = i + 1 == c->before ? (amx_region){0} : first_weights(c, i + 1, team);
            if (i > 0) {
                native_end_step(c, team,
                                c->attention && i == c->before ? LLM_STEP_SDPA : LLM_STEP_MATMUL);
            }
            NATIVE_TRY(amx_matmul_run(m->plan, m->input.data != NULL ? &m->input : NULL, m->weights,
                                      &output, team));
        }
    }
    if (c->mlp == NULL) {
        return AMX_OK;
    }
    if (c->matmul_count > 0) {
        native_end_step(c, team, LLM_STEP_MATMUL);
    }
    const amx_input *input = c->mlp_input.data != NULL ? &c->mlp_input : NULL;
    return amx_mlp_run(c->mlp, input, &c->mlp_weights, &c->mlp_output, team);
}

typedef struct {
    const native_case *c;
    llm_case_info *info;
    llm_status status;
} shared_run;

static void run_member(void *argument, const amx_team *team) {
    shared_run *all = argument;
    amx_status mine = native_run(all->c, team);
    if (mine != AMX_OK) {
#pragma omp critical
        all->status = explain(mine, all->info);
    }
}

static llm_status run_case(const native_case *c, llm_case_info *info) {
    const llm_task task = c->data->problem.task;
    const bool has_steps = task == LLM_BLOCK || (task == LLM_SSM_CONV && c->ssm.present);
    if (!has_steps || !amx_engine_get(c->engine, "fuse_region", 1)) {
        return explain(native_run(c, NULL), info);
    }
    shared_run all = {c, info, LLM_OK};
    amx_status status = amx_engine_parallel(c->engine, run_member, &all);
    return all.status != LLM_OK ? all.status : explain(status, info);
}

static llm_status run(void *prepared, llm_case_info *info) {
    const native_case *c = prepared;
    const llm_status status = c->trim_status != AMX_OK ? explain(c->trim_status, info)
                                                       : run_case(c->trim ? c->trimmed : c, info);
    const llm_task task = c->data->problem.task;
    llm_lap(c->laps, task == LLM_SDPA       ? LLM_STEP_SDPA
                     : task == LLM_SSM_SCAN ? LLM_STEP_SCAN
                                            : LLM_STEP_MATMUL);
    return status;
}

static void probe(void *prepared, llm_probe how) {
    native_case *c = prepared;
    c->laps = how.laps;
    c->trim = how.without;
    c->trim_status = AMX_OK;
    if (c->trim) {
        c->trimmed = c->trimmed != NULL ? c->trimmed : malloc(sizeof *c->trimmed);
        c->trim_status =
            c->trimmed != NULL ? native_trim(c, c->trim, c->trimmed) : AMX_ERROR_MEMORY;
    }
}

/* Widens BF16 values that lie at the start of their own buffer. */
static void widen_in_place(void *data, size_t count) {
    for (size_t i = count; i-- > 0;) {
        amx_bf16 narrow;
        memcpy(&narrow, (char *)data + i * sizeof narrow, sizeof narrow);
        float wide = amx_bf16_to_float(narrow);
        memcpy((char *)data + i * sizeof wide, &wide, sizeof wide);
    }
}

static void read_result(void *prepared, size_t index, const llm_output *output) {
    const native_case *c = prepared;
    if (c->ssm.present && c->data->problem.task == LLM_SSM_CONV) {
        llm_ssm_read(&c->ssm.mixer, &c->data->problem.model->ssm, output->data);
        return;
    }
    const amx_output *result = c->results[index];
    size_t count = output->rows * output->columns;
    if (result != NULL) {
        memcpy(output->data, result->data, count * amx_type_size(result->type));
    } else {
        amx_matrix rows = {.data = output->data, .rows = output->rows, .columns = output->columns};
        amx_kv_cache_read(c->cache, c->data->problem.task == LLM_PROJ_K ? AMX_KEYS : AMX_VALUES,
                          c->data->problem.context, &rows);
    }
    if (result == NULL || result->type == AMX_BF16) {
        widen_in_place(output->data, count);
    }
}

static const char *version(void) { return AMX_VERSION; }

const llm_provider llm_native_provider = {
    .name = "native",
    .summary = "This project's kernels and fused operators",
    .has_variants = true,
    .version = version,
    .bytes = bytes,
    .prepare = prepare,
    .refresh = refresh,
    .run = run,
    .read = read_result,
    .destroy = destroy,
    .probe = probe,
};

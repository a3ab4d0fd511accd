/* The provider that a plug-in becomes: it chooses who runs a case, and watches the calls. */
#include "tools/plugin/case.h"

#include "tools/plugin/build.h"

#include <omp.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

amx_status plugin_decline(plugin_case *c, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(c->words.text, sizeof c->words.text, format, values);
    va_end(values);
    c->refusal = c->words.text;
    return AMX_ERROR_UNSUPPORTED;
}

void plugin_note_buffer(plugin_case *c, const char *name, const void *data, size_t bytes) {
    if (data && bytes && c->buffer_count < PLUGIN_MOST_BUFFERS) {
        c->buffers[c->buffer_count++] = (tiles_buffer){name, data, bytes};
    }
}

void *plugin_buffer(plugin_case *c, const char *name, size_t bytes) {
    void *data = llm_arena_take(&c->base->arena, bytes ? bytes : 1);
    plugin_note_buffer(c, name, data, bytes);
    return data;
}

void *plugin_weights_buffer(plugin_case *c, const char *name, size_t bytes) {
    llm_case_info *info = c->base->info;
    void *data = info->cold_count + 1 < LLM_MAX_COLD_REGIONS ? plugin_buffer(c, name, bytes) : NULL;
    if (data) {
        info->cold[info->cold_count++] = (amx_region){data, bytes};
    }
    return data;
}

uint32_t plugin_type_of(const llm_format *format) {
    if (format->sparsity) {
        return 0;
    }
    const bool bf16 = format->compute == AMX_BF16;
    return format->weights == AMX_FORMAT_BF16 && bf16                      ? AMX_MFU_BF16
           : format->weights == AMX_FORMAT_INT4 && bf16                    ? AMX_MFU_INT4
           : format->weights == AMX_FORMAT_MXFP4 && bf16                   ? AMX_MFU_MXFP4
           : format->weights == AMX_FORMAT_S8 && format->compute == AMX_U8 ? AMX_MFU_U8S8
                                                                           : 0;
}

uint64_t plugin_case_bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup) {
    /* Beside what the library takes: plain and packed operands, as floats at worst, and the sums.
     */
    llm_gemm gemms[LLM_MAX_GEMMS];
    const size_t count = llm_gemms(problem, gemms);
    uint64_t bytes = llm_native_provider.bytes(problem, layer, setup);
    for (const llm_gemm *gemm = gemms; gemm < gemms + count; gemm++) {
        bytes += 6 * (uint64_t)gemm->k * (gemm->n + 2 * gemm->m) + 8 * (uint64_t)gemm->m * gemm->n;
    }
    return bytes;
}

/* A thread starts with the mask of its creator, which is pinned to one CPU. So that a plug-in's own
 * threads have what OpenMP's have, they start with the CPUs of the whole team. */
static void share_cpus_with_new_threads(void) {
    enum { MOST_CPUS = 8192 };
    const size_t size = CPU_ALLOC_SIZE(MOST_CPUS);
    cpu_set_t *team = must_allocate(1, size);
#pragma omp parallel
    {
        cpu_set_t *mine = must_allocate(1, size);
        sched_getaffinity(0, size, mine);
#pragma omp critical
        CPU_OR_S(size, team, team, mine);
        free(mine);
    }
    pthread_attr_t usual;
    if (pthread_getattr_default_np(&usual) == 0) {
        if (pthread_attr_setaffinity_np(&usual, size, team) == 0) {
            pthread_setattr_default_np(&usual);
        }
        pthread_attr_destroy(&usual);
    }
    free(team);
}

static void take_params(plugin_case *c, const llm_setup *setup) {
    const plugin_facts *facts = &c->source->facts;
    for (size_t i = 0; i < facts->param_count; i++) {
        c->params[i] = facts->params[i].usual;
        for (size_t given = 0; given < setup->param_count; given++) {
            if (strcmp(setup->params[given].name, facts->params[i].name) == 0) {
                c->params[i] = setup->params[given].value;
            }
        }
    }
}

static uint32_t task_bit(llm_task task) {
    static const uint32_t bits[LLM_GEMM] = {
        [LLM_PROJ_Q] = AMX_MFU_PROJ_Q, [LLM_PROJ_K] = AMX_MFU_PROJ_K,
        [LLM_PROJ_V] = AMX_MFU_PROJ_V, [LLM_SDPA] = AMX_MFU_SDPA,
        [LLM_PROJ_O] = AMX_MFU_PROJ_O, [LLM_MLP] = AMX_MFU_MLP,
        [LLM_BLOCK] = AMX_MFU_BLOCK,   [LLM_LM_HEAD] = AMX_MFU_LM_HEAD};
    return task < LLM_GEMM ? bits[task] : 0;
}

static llm_status explain(const plugin_case *c, amx_status status, llm_case_info *info) {
    if (status == AMX_OK) {
        return LLM_OK;
    }
    snprintf(info->note, sizeof info->note, "%s",
             c->refusal                   ? c->refusal
             : status == AMX_ERROR_MEMORY ? "out of memory"
                                          : amx_last_error());
    return status == AMX_ERROR_UNSUPPORTED ? LLM_UNSUPPORTED : LLM_FAILED;
}

/* Ends a watch. What real tiles would have done outranks whatever came of the call. */
static llm_status judge_tiles(const plugin_case *c, llm_status status, llm_case_info *info) {
    const tiles_seen seen = tiles_unwatch();
    if (seen.used && c->tiles == TILES_REFUSED) {
        snprintf(info->note, sizeof info->note, "%s",
                 amx_isa_missing(AMX_ISA_AMX) || build_is_source(c->source->provider.name)
                     ? "it uses AMX, which this CPU or --isa leaves out; use check or predict"
                     : "it was built for the tile model; give its source, or build it for AMX");
        return LLM_UNSUPPORTED;
    }
    if (seen.by_several_threads && c->tiles == TILES_PREDICTED) {
        snprintf(info->note, sizeof info->note, "threads of its own cannot be predicted");
        return LLM_UNSUPPORTED;
    }
    if (seen.fault.file) {
        snprintf(info->note, sizeof info->note, "a tile instruction faults at %.150s:%d",
                 seen.fault.file, seen.fault.line);
        return LLM_FAILED;
    }
    return status;
}

static llm_status prepare_own(plugin_case *c, const llm_data *data, llm_layer layer,
                              const llm_setup *setup, llm_case_info *info) {
    const plugin_facts *facts = &c->source->facts;
    const bool whole = layer == LLM_TASK && c->task.task;
    if (setup->dry.on && setup->threads > 1 && (whole || !c->source->declared.split)) {
        return explain(c,
                       plugin_decline(c,
                                      "threads of its own cannot be predicted; use --threads 1%s",
                                      whole ? "" : ", or set split"),
                       info);
    }
    c->base = must_allocate(1, sizeof *c->base);
    *c->base = (native_case){.data = data,
                             .layer = layer,
                             .info = info,
                             .dry = setup->dry.on,
                             .arena = {.allocator = setup->allocator}};
    const amx_engine_options options = native_engine_options(setup);
    amx_status status = amx_engine_create(&options, &c->base->engine);
    if (status == AMX_OK) {
        status = whole ? plugin_prepare_task(c) : plugin_prepare_steps(c);
    }
    c->base->info = NULL;
    *info->kernel = 0;
    snprintf(info->impl, sizeof info->impl, "%s%s", facts->name,
             facts->model_tiles || facts->real_tiles ? ":amx" : "");
    return explain(c, c->base->arena.failed ? AMX_ERROR_MEMORY : status, info);
}

static llm_status prepare_as_declared(plugin_case *c, const llm_data *data, llm_layer layer,
                                      const llm_setup *setup, llm_case_info *info) {
    const amx_mfu_plugin *declared = &c->source->declared;
    const llm_task task = data->problem.task;
    llm_setup ours = *setup; /* the parameters are the plug-in's, and not the library's */
    ours.param_count = 0;
    c->task.task = layer == LLM_TASK ? task_bit(task) & declared->tasks : 0;
    if (c->task.task || (declared->gemm && task != LLM_SDPA && task != LLM_SSM_SCAN)) {
        return prepare_own(c, data, layer, &ours, info);
    }
    if (!declared->gemm && !declared->microkernel) {
        return explain(
            c, plugin_decline(c, "it does only the tasks that it names, at the task layer"), info);
    }
    uint32_t type;
    if (declared->gemm && plugin_choose_type(c, data->problem.format, layer, &type) != AMX_OK) {
        return explain(c, AMX_ERROR_UNSUPPORTED, info);
    }
    void *base = NULL;
    const llm_status status = native_prepare_with(
        declared->microkernel ? plugin_guest_engine : NULL, c, data, layer, &ours, info, &base);
    c->base = base;
    *info->kernel = 0;
    const bool own_attention = c->guest && plugin_guest_has_floats(c);
    if (status == LLM_OK && !own_attention && llm_includes(&data->problem, LLM_SDPA)) {
        snprintf(info->note, sizeof info->note, "attention is native's");
    } else if (status == LLM_OK && llm_includes(&data->problem, LLM_SSM_SCAN)) {
        snprintf(info->note, sizeof info->note, "the scan is native's");
    }
    return c->refusal ? explain(c, AMX_ERROR_UNSUPPORTED, info) : status;
}

llm_status plugin_case_prepare(plugin *p, const llm_data *data, llm_layer layer,
                               const llm_setup *setup, llm_case_info *info, void **prepared) {
    *prepared = NULL;
    const bool dry = setup->dry.on, modelled = setup->isa == AMX_ISA_MODEL;
    if (dry ? !p->facts.model_tiles : modelled && p->facts.real_tiles) {
        snprintf(
            info->note, sizeof info->note, "%s",
            p->facts.real_tiles
                ? "its tile instructions are machine code; give the source, or use tools/emulate"
                : "only _tile_ intrinsics are predicted, and it has none");
        return LLM_UNSUPPORTED;
    }
    fault why;
    if (!plugin_load(p, &why)) {
        snprintf(info->note, sizeof info->note, "%.255s", why.message);
        return LLM_FAILED;
    }
    if (dry) {
        omp_set_num_threads(1);
    } else {
        share_cpus_with_new_threads();
    }
    plugin_case *c = must_allocate(1, sizeof *c);
    c->source = p;
    c->tiles = dry ? TILES_PREDICTED : modelled ? TILES_MODELLED : TILES_REFUSED;
    take_params(c, setup);
    const int threads = omp_get_max_threads();
    tiles_watch(dry ? TILES_MODELLED : c->tiles, NULL, 0);
    llm_status status = prepare_as_declared(c, data, layer, setup, info);
    status = judge_tiles(c, status, info);
    omp_set_num_threads(threads);
    if (status != LLM_OK) {
        plugin_case_destroy(c);
        return status;
    }
    *prepared = c;
    return LLM_OK;
}

void plugin_case_refresh(void *prepared) {
    llm_native_provider.refresh(((plugin_case *)prepared)->base);
}

llm_status plugin_case_run(void *prepared, llm_case_info *info) {
    plugin_case *c = prepared;
    const int threads = omp_get_max_threads();
    tiles_watch(c->tiles, c->buffers, c->buffer_count);
    plugin_guest_enter(c);
    const llm_status status =
        c->run ? explain(c, c->run(c), info) : llm_native_provider.run(c->base, info);
    omp_set_num_threads(threads); /* the rivals' too, and the plug-in may have changed it */
    return judge_tiles(c, status, info);
}

void plugin_case_read(void *prepared, size_t index, const llm_output *output) {
    const plugin_case *c = prepared;
    if (c->read) {
        c->read(c, index, output);
    } else {
        llm_native_provider.read(c->base, index, output);
    }
}

void plugin_case_destroy(void *prepared) {
    plugin_case *c = prepared;
    if (!c) {
        return;
    }
    for (size_t i = 0; i < c->product_count; i++) {
        plugin_product_close(&c->products[i]);
    }
    if (c->task_prepared && c->source->declared.release_task) {
        c->source->declared.release_task(&c->task);
    }
    llm_native_provider.destroy(c->base);
    free(c->guest);
    free(c);
}

#include "core/engine.h"

#include "core/backend.h"
#include "isa/cpu.h"

#include <omp.h>
#include <stdlib.h>

enum { MAX_THREADS = 4096 };
/* Cooper Lake alone has the first and not the second. Its FP32 products are the faster anyway. */
enum { FOR_BF16 = AMX_FEATURE_AVX512_BF16 | AMX_FEATURE_AVX512_VBMI2 };

static const amx_param_info params[] = {
#define PARAM(name, lowest, highest, summary) {#name, lowest, highest, summary},
#include "core/params.def"
#undef PARAM
};

static bool has_unit(uint32_t features, amx_isa unit) {
    const uint32_t with_tiles =
        AMX_FEATURE_AMX | AMX_FEATURE_AVX512 | AMX_FEATURE_AVX512_VNNI | FOR_BF16;
    uint32_t needs = unit == AMX_ISA_AMX      ? with_tiles
                     : unit == AMX_ISA_AVX512 ? AMX_FEATURE_AVX512
                     : unit == AMX_ISA_AVX2   ? AMX_FEATURE_AVX2
                                              : 0;
    return (features & needs) == needs;
}

static const amx_backend *backend_for(amx_isa isa, uint32_t features) {
    switch (isa) {
    case AMX_ISA_MODEL:
        return &amx_backend_model;
    case AMX_ISA_AMX:
    case AMX_ISA_AVX512:
        return (features & FOR_BF16) == FOR_BF16 ? &amx_backend_avx512bf16 : &amx_backend_avx512;
    case AMX_ISA_AVX2:
        return &amx_backend_avx2;
    default:
        return &amx_backend_generic;
    }
}

static amx_status choose_named(const amx_engine_options *options, amx_engine *engine) {
    engine->named = amx_variant_find(options->kernel);
    if (engine->named == NULL) {
        return amx_refuse("there is no kernel '%.64s'", options->kernel);
    }
    engine->unit = engine->named->info.isa;
    bool on_model = options->isa == AMX_ISA_MODEL;
    if (on_model ? engine->unit == AMX_ISA_AMX : has_unit(engine->features, engine->unit)) {
        return AMX_OK;
    }
    const char *missing = on_model ? NULL : amx_isa_missing(engine->unit);
    if (missing != NULL) {
        return amx_fail(AMX_ERROR_UNSUPPORTED, "kernel %s cannot run: %s", options->kernel,
                        missing);
    }
    return amx_fail(AMX_ERROR_UNSUPPORTED, "kernel %s is for %s, which isa %s leaves out",
                    options->kernel, amx_isa_name(engine->unit), amx_isa_name(options->isa));
}

static amx_status choose_unit(const amx_engine_options *options, amx_engine *engine) {
    if (amx_isa_name(options->isa) == NULL) {
        return amx_refuse("there is no instruction set %d", (int)options->isa);
    }
    const char *missing = amx_isa_missing(options->isa);
    if (missing != NULL) {
        return amx_fail(AMX_ERROR_UNSUPPORTED, "%s cannot run: %s", amx_isa_name(options->isa),
                        missing);
    }
    bool on_model = options->isa == AMX_ISA_MODEL;
    engine->features = amx_isa_features(options->isa);
    if (!on_model) {
        engine->features &= amx_cpu_detect()->features & ~options->without_features;
    } else if (options->dry.on ? !options->dry.fp16_tiles
                               : options->without_features & AMX_FEATURE_AMX_FP16) {
        engine->features &= ~(uint32_t)AMX_FEATURE_AMX_FP16;
    }
    if (options->kernel != NULL) {
        AMX_TRY(choose_named(options, engine));
    } else {
        engine->unit = AMX_ISA_AMX;
        while (!has_unit(engine->features, engine->unit)) {
            engine->unit++;
        }
    }
    engine->isa = on_model ? AMX_ISA_MODEL : engine->unit;
    engine->backend =
        options->dry.on ? &amx_backend_dry : backend_for(engine->isa, engine->features);
    return AMX_OK;
}

amx_status amx_engine_create(const amx_engine_options *options, amx_engine **engine) {
    static const amx_engine_options defaults = {0};
    options = options != NULL ? options : &defaults;
    if (engine == NULL) {
        return amx_refuse("there is nowhere to put the engine");
    }
    *engine = NULL;
    AMX_TRY(CHECK_RESERVED(options));
    if (options->threads < 0 || options->threads > MAX_THREADS) {
        return amx_refuse("%d threads are not from 1 to %d", options->threads, MAX_THREADS);
    }
    if ((options->allocator.allocate == NULL) != (options->allocator.release == NULL)) {
        return amx_refuse("an allocator needs both of its functions");
    }
    if (options->dry.on ? options->isa != AMX_ISA_MODEL : options->dry.proposals != 0) {
        return amx_refuse("a dry run needs the tile model, and proposed hardware needs a dry run");
    }
    amx_engine made = {.threads = options->threads ? options->threads : omp_get_max_threads(),
                       .allocator = options->allocator,
                       .dry = options->dry,
                       .tuning = options->tuning};
    AMX_TRY(choose_unit(options, &made));
    /* The model blocks as a Xeon would, whatever it runs on. */
    bool on_model = made.isa == AMX_ISA_MODEL;
    made.caches = (amx_caches){
        or_else(options->l1_bytes, on_model ? (size_t)48 << 10 : amx_cpu_detect()->l1_bytes),
        or_else(options->l2_bytes, on_model ? (size_t)2 << 20 : amx_cpu_detect()->l2_bytes)};
    for (size_t i = 0; i < PARAM_COUNT; i++) {
        made.params[i] = -1;
    }
    *engine = amx_new(sizeof made);
    if (*engine == NULL) {
        return AMX_ERROR_MEMORY;
    }
    **engine = made;
    return AMX_OK;
}

void amx_engine_destroy(amx_engine *engine) { free(engine); }
amx_isa amx_engine_isa(const amx_engine *engine) { return engine->isa; }
uint32_t amx_engine_features(const amx_engine *engine) { return engine->features; }
int amx_engine_threads(const amx_engine *engine) { return engine->threads; }

const amx_param_info *amx_param_at(size_t index) {
    return index < PARAM_COUNT ? &params[index] : NULL;
}

static size_t find_param(const char *name) {
    size_t index = 0;
    while (index < PARAM_COUNT && strcmp(params[index].name, name) != 0) {
        index++;
    }
    return index;
}

amx_status amx_engine_set(amx_engine *engine, const char *name, long value) {
    if (engine == NULL || name == NULL) {
        return amx_refuse("setting a parameter needs an engine and a name");
    }
    size_t index = find_param(name);
    if (index == PARAM_COUNT) {
        return amx_refuse("there is no parameter '%.64s'", name);
    }
    if (value < params[index].lowest || value > params[index].highest) {
        return amx_refuse("%s is from %ld to %ld, not %ld", name, params[index].lowest,
                          params[index].highest, value);
    }
    engine->params[index] = value;
    return AMX_OK;
}

long amx_engine_get(const amx_engine *engine, const char *name, long otherwise) {
    size_t index = find_param(name);
    return index == PARAM_COUNT || engine->params[index] < 0 ? otherwise : engine->params[index];
}

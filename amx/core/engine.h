/* The engine as the library sees it. */
#pragma once

#include "core/common.h"

#include <amx/engine.h>

typedef enum {
#define PARAM(name, ...) PARAM_##name,
#include "core/params.def"
#undef PARAM
    PARAM_COUNT
} amx_param;

typedef struct {
    size_t l1_bytes, l2_bytes;
} amx_caches;

struct amx_engine {
    amx_isa isa;  /* what runs */
    amx_isa unit; /* whose variants: the same, but AMX_ISA_AMX for the model */
    uint32_t features;
    const struct amx_backend *backend;
    const struct amx_variant *named; /* or NULL */
    int threads;
    amx_caches caches;
    amx_allocator allocator;
    amx_dry_run dry;
    const amx_tuning *tuning; /* or NULL */
    long params[PARAM_COUNT]; /* -1 where not set */
};

static inline size_t amx_param_or(const amx_engine *engine, amx_param param, size_t otherwise) {
    return engine->params[param] < 0 ? otherwise : (size_t)engine->params[param];
}

static inline bool amx_param_on(const amx_engine *engine, amx_param param) {
    return engine->params[param] != 0;
}

/* Memory from the engine's allocator. Releasing an empty block does nothing. */
typedef struct {
    char *data;
    size_t bytes;
} amx_memory;

/* Allocates nothing for 0 bytes. */
amx_status amx_allocate(const amx_engine *engine, size_t bytes, amx_memory *memory);
amx_status amx_allocate_zeroed(const amx_engine *engine, size_t bytes, amx_memory *memory);
void amx_release(const amx_engine *engine, amx_memory *memory);

/* A zeroed object for free(), or NULL with the error set. */
void *amx_new(size_t bytes);

/* Calls `body` as this thread of `team`, or with no team on each thread of a new region. */
amx_status amx_parallel(const amx_engine *engine, const amx_team *team, bool worth_threads,
                        void (*body)(void *argument, const amx_team *team), void *argument);

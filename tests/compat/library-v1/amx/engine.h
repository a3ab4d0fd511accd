/* An engine holds the choices that operators share: unit, kernel variant, parameters, threads and
 * memory. Set it up first; from then on it is only read, and any number of threads may share it.
 * It must outlive all that is created from it. */
#pragma once

#include <amx/cpu.h>

AMX_BEGIN_DECLS

typedef struct amx_engine amx_engine;
typedef struct amx_tuning amx_tuning;

/* Hardware that does not exist, for a dry engine to use. docs/predict.md describes each. */
enum {
    AMX_PROPOSE_MORE_TILES = 1 << 0,
    AMX_PROPOSE_TALL_TILES = 1 << 1,
    AMX_PROPOSE_FOUR_BIT_TILES = 1 << 2,
    AMX_PROPOSE_EXP2 = 1 << 3,
    AMX_PROPOSE_ONE_LAYOUT = 1 << 4,
};

/* A dry engine runs the AMX source for its instructions alone, which it reports to the tile model's
 * observer. It computes nothing, packs no weights and starts no threads. */
typedef struct {
    bool on;            /* needs AMX_ISA_MODEL */
    uint32_t proposals; /* AMX_PROPOSE_ bits */
    bool fp16_tiles;    /* the machine has AMX-FP16 */
} amx_dry_run;

typedef struct {
    amx_isa isa;
    uint32_t without_features; /* AMX_FEATURE_ bits to leave unused */
    const char *kernel;        /* a variant's name; NULL picks the best for each shape */
    int threads;               /* default: OpenMP's */
    size_t l1_bytes, l2_bytes; /* the caches to block for; default: this CPU's */
    amx_allocator allocator;
    amx_dry_run dry;
    const amx_tuning *tuning; /* see tuning.h; a named kernel or a set parameter overrides it */
    size_t reserved[8];
} amx_engine_options;

/* `options` may be NULL. A named kernel brings its own unit, which must be within the cap; under
 * AMX_ISA_MODEL only the AMX variants run. */
amx_status amx_engine_create(const amx_engine_options *options, amx_engine **engine);
void amx_engine_destroy(amx_engine *engine);

/* The unit that runs: never AMX_ISA_AUTO. */
amx_isa amx_engine_isa(const amx_engine *engine);
/* The AMX_FEATURE_ bits within the cap. */
uint32_t amx_engine_features(const amx_engine *engine);
int amx_engine_threads(const amx_engine *engine);

/* Calls `body` on each of the engine's threads, in one parallel region for operators to share. */
amx_status amx_engine_parallel(const amx_engine *engine,
                               void (*body)(void *argument, const amx_team *team), void *argument);

/* A setting that overrides what the library would choose. */
typedef struct {
    const char *name;
    long lowest, highest;
    const char *summary;
} amx_param_info;

/* The parameters in turn; NULL past the last. */
const amx_param_info *amx_param_at(size_t index);

/* Call before anything is created from the engine. */
amx_status amx_engine_set(amx_engine *engine, const char *name, long value);

/* What was set, else `otherwise`. */
long amx_engine_get(const amx_engine *engine, const char *name, long otherwise);

AMX_END_DECLS

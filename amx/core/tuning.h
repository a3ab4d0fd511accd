/* A tuning file's entries, and how a plan finds its own. */
#pragma once

#include "core/engine.h"

enum { TUNING_KEY_BYTES = 192 };

typedef struct {
    /* "matmul isa=amx threads=2 weights=bf16 n=64 k=64 m=", and the size that ends it. */
    char stem[TUNING_KEY_BYTES];
    size_t size;
    const struct amx_variant *variant; /* or NULL */
    long params[PARAM_COUNT];          /* -1 where not set */
} amx_tuning_entry;

struct amx_tuning {
    amx_tuning_entry *entries;
    size_t count;
    char note[400];
};

typedef struct {
    char key[TUNING_KEY_BYTES + 24];
    amx_engine engine; /* the plan's own, if an entry changes it */
    bool used;
} amx_plan_tuning;

/* The engine to plan with. `shape` ends with the name of `size`, for which the nearest entry
 * within a factor of `reach` stands in. */
const amx_engine *amx_tune_plan(const amx_engine *engine, const char *op, const char *shape,
                                size_t size, double reach, amx_plan_tuning *tuning);

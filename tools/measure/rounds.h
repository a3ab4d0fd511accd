/* Times cases turn about, so that a change in the machine touches them all alike. */
#pragma once

#include "llm_tasks/provider.h"
#include "tools/measure/stats.h"

/* The world outside, which tests replace. */
typedef struct {
    double (*now)(void);
    void (*flush)(const amx_region *regions, size_t count);
    /* Called before each round and after the last. Its time is not charged to the budget. */
    void (*between)(void *context, double spent_share);
    void *context;
} rounds_rig;

enum { LEAST_ROUNDS = 3 };

/* A case that has been prepared, and has run once. */
typedef struct {
    const llm_provider *provider;
    void *prepared;
    llm_case_info *info;
    llm_layer layer;
    bool cold;
    bool cacheable; /* its weights and KV cache fit in the caches */
    bool keeps_series;
    double call_seconds; /* the shortest call so far */

    /* Set by rounds_run. An entrant that fails leaves, and the others go on. */
    llm_status status;
    summary seconds; /* of one call */
    size_t samples;
    double *series; /* if it keeps one: the samples round by round, for the caller to free */
} entrant;

/* Neighbours of one layer and cache are rivals: they run back to back, in an order that rotates.
 * `seconds` is the budget of each entrant. */
void rounds_run(const rounds_rig *rig, double seconds, entrant *entrants, size_t count);

/* Writes the activations afresh if the layer has that step, and times one call. */
double rounds_call(const rounds_rig *rig, entrant *runner);

/* Turns a dry run's events into the timing model's, with their registers, sites and addresses. */
#pragma once

#include "tools/predict/space.h"
#include "tools/timing/timing.h"

enum { MOST_SITES = 512 };

/* Starts as {0}, but for the memory. */
typedef struct {
    const space *memory;
    amx_site sites[MOST_SITES]; /* by their numbers; unused ones have no file */
    uint32_t latest;            /* vector */
    uint32_t scalars;           /* instructions that have yet to be passed on */
} translator;

void translate_and_run(translator *t, timing_core *core, const amx_event *event);
void translate_and_warm(translator *t, timing_core *core, const amx_event *event);

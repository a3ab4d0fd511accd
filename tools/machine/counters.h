/* Counts events on the team's threads through perf_event, in user space only, which needs no root.
 * Events are open only inside counters_count, so they never run beside a timed call. */
#pragma once

#include "tools/machine/counters_events.h"
#include "tools/machine/counters_system.h"
#include "tools/report/record.h"

/* `system` is NULL for the real one, and `extra` for no events but the standard ones. Both must
 * outlive the result. Never fails: see counters_missing. */
typedef struct counters counters;
counters *counters_open(const counter_system *system, const counter_list *extra);
void counters_close(counters *set);

/* One line that says why there are no hardware counters; NULL if there are. */
const char *counters_missing(const counters *set);

typedef struct {
    void (*before)(void *context); /* not counted; may be NULL */
    bool (*call)(void *context);   /* false ends the counting */
    void *context;
    size_t batch;   /* calls back to back in one sample */
    size_t samples; /* of each group of events */
} counted_work;

/* The median counts of one call, summed over the threads. NaN is an event that was not counted. */
typedef struct {
    const counter_list *extra;
    double counts[STANDARD_EVENTS + MOST_EXTRA_EVENTS];
    double running_ns; /* for which the threads were on a CPU while cycles were counted */
    double tsc_ghz;
    char note[384]; /* why events are missing */
} counter_reading;

/* Runs the work on OpenMP's current team, once for each group of events that the PMU can hold at
 * once, and so not at all if there is nothing to count. No count is ever scaled up. */
counter_reading counters_count(const counters *set, const counted_work *work);

/* The reading of a case that was not counted. */
counter_reading counters_unread(const counters *set);

/* Makes `sum` the reading of its own call and then the part's. */
void counters_add(counter_reading *sum, const counter_reading *part);

/* Shares are fractions. NaN is a figure whose events were not counted. */
typedef struct {
    double cycles, instructions, ipc, load_clock_ghz;
    double l1_misses, l2_misses, l3_misses;
    double amx_busy_cycles, amx_busy;
    double topdown_retiring, topdown_frontend, topdown_bad_speculation, topdown_backend;
    double topdown_memory; /* part of topdown_backend */
} counter_figures;

counter_figures counters_figures(const counter_reading *reading);

/* Adds the figures under their own names, each extra event as `event_NAME`, and `counters_note`. */
void counters_record(const counter_reading *reading, record *out);

/* Where experiments get their times: from this machine, or from the timing model. */
#pragma once

#include "tools/measure/runner.h"
#include "tools/predict/predict.h"

/* One experiment. It must not move once it has been timed, since `result` points into it. */
typedef struct {
    job work;
    stage at;
    rival who;
    bool with_steps; /* and with the runner's counters, if it has any */

    outcome result;
    prediction figures; /* from a bench that predicts */
    double *series;     /* its seconds in each of result.samples rounds; the caller frees it */
    double steps[LLM_STEP_KINDS]; /* if asked for: the median seconds of each kind */
} trial;

typedef struct bench {
    /* Times the trials in shared rounds. The last has the whole team; others may have one thread.
     */
    void (*time)(struct bench *self, trial *trials, size_t count);
    /* What so many threads read from their L2 caches, in bytes a second. */
    double (*l2_bandwidth)(struct bench *self, int threads);
    double l1_bytes, l2_bytes, l3_bytes; /* of a core, a core and the socket */
    bool tiles;
} bench;

typedef struct {
    bench base;
    runner *run;
} measuring_bench;

measuring_bench bench_measuring(runner *run);

typedef struct {
    bench base;
    const predict_options *options;
    /* May be NULL. Called before each trial, with the share of them that is done. */
    void (*progress)(void *context, double done);
    void *context;
} predicting_bench;

predicting_bench bench_predicting(const predict_options *options);

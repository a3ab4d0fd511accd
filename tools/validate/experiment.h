/* A published experiment, rebuilt as a stream of events. published/README.md describes each. */
#pragma once

#include "tools/report/text.h"
#include "tools/timing/timing.h"

/* All that a prediction may know of a row. The published value is not here. */
typedef struct {
    const char *experiment, *format, *variant, *metric;
    uint64_t m, n, k;
    int threads;
} trial;

typedef struct {
    const char *name, *format;
    enum { EXPERIMENT_GEMM, EXPERIMENT_STEP, EXPERIMENT_LOOP } kind; /* a loop has no shape */
    const char *variants;                                            /* for a message */
    /* The cycles of one multiplication, step or loop body; NaN for an unknown variant. */
    double (*cycles)(const timing_machine *machine, const trial *asked);
} experiment;

extern const experiment int8_k_sweep, int8_square, int8_blocked, bf16_l2, bf16_prefetch;
extern const experiment bf16_loops, instructions, gnr_loops, mxfp4_step;

/* NULL if there is none. */
const experiment *experiment_named(const char *name);

/* In the unit of the trial's metric. */
bool experiment_predict(const timing_machine *machine, const trial *asked, double *predicted,
                        fault *why);

/* The machine that a published row names: a built-in one, or one that its author left unnamed. */
bool experiment_machine(const char *name, timing_machine *out, fault *why);

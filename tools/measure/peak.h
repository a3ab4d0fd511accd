/* Samples a unit's peak on the current team. */
#pragma once

#include "tools/machine/placement.h"

#include <amx/kernels.h>

typedef struct {
    /* Operations a second: the sum of each core's best burst. Noise only ever slows a burst, so
     * the best is the one to trust. */
    double rate;
    /* The rate over the whole sample, as a share of the best core's best on every core. */
    double evenness;
    double clock_ghz;
} peak_sample;

/* How many iterations of the loop take about this long. */
size_t peak_iterations(const amx_peak_loop *loop, double seconds);

/* Each core runs `iterations` in each burst, shared among its threads. */
peak_sample peak_take(const amx_peak_loop *loop, size_t iterations, int bursts, const team *crew);

/* What one thread did in one burst. */
typedef struct {
    double start, end, ops;
} peak_burst;

/* The arithmetic of peak_take, without the clock. `timings` is [bursts][threads]. */
peak_sample peak_from_bursts(const peak_burst *timings, int bursts, const team *crew);

#include "tools/measure/rounds.h"

#include "tools/report/text.h"

#include <math.h>
#include <stdlib.h>

/* A longer call, on operands that no cache can hold, gains nothing from a warm-up. */
#define LONG_CALL_SECONDS 0.05
/* A hot sample is a batch of calls, which the clock's own cost does not disturb. */
enum { SAMPLES_IN_BUDGET = 200, MOST_CALLS_IN_SAMPLE = 1 << 20, MOST_ROUNDS = 1 << 20 };

/* The mean time of `calls` calls, back to back. */
static double time_calls(const rounds_rig *rig, entrant *runner, size_t calls) {
    const double start = rig->now();
    for (size_t call = 0; call < calls && runner->status == LLM_OK; call++) {
        runner->status = runner->provider->run(runner->prepared, runner->info);
    }
    const double seconds = (rig->now() - start) / (double)calls;
    runner->call_seconds = runner->call_seconds > 0 ? fmin(runner->call_seconds, seconds) : seconds;
    return seconds;
}

double rounds_call(const rounds_rig *rig, entrant *runner) {
    if (runner->layer != LLM_KERNEL) {
        runner->provider->refresh(runner->prepared);
    }
    return time_calls(rig, runner, 1);
}

static double sample_hot(const rounds_rig *rig, double budget, entrant *runner) {
    /* A rival, or the bandwidth loop, has had the caches since this entrant's last turn. */
    if (runner->cacheable || runner->call_seconds < LONG_CALL_SECONDS) {
        rounds_call(rig, runner);
    }
    const double fit = budget / SAMPLES_IN_BUDGET / runner->call_seconds;
    const size_t calls = (size_t)fmin(fmax(fit, 1), MOST_CALLS_IN_SAMPLE);
    if (runner->layer == LLM_KERNEL) {
        return time_calls(rig, runner, calls);
    }
    double total = 0;
    for (size_t call = 0; call < calls && runner->status == LLM_OK; call++) {
        total += rounds_call(rig, runner);
    }
    return total / (double)calls;
}

static double sample(const rounds_rig *rig, double budget, entrant *runner) {
    if (!runner->cold) {
        return sample_hot(rig, budget, runner);
    }
    rig->flush(runner->info->cold, runner->info->cold_count);
    return rounds_call(rig, runner);
}

/* How many of these, from the first on, are rivals. */
static size_t count_rivals(const entrant *entrants, size_t count) {
    size_t rivals = 1;
    while (rivals < count && entrants[rivals].layer == entrants->layer &&
           entrants[rivals].cold == entrants->cold) {
        rivals++;
    }
    return rivals;
}

/* Returns how many are still in the race. */
static size_t run_round(const rounds_rig *rig, double budget, size_t round, entrant *entrants,
                        size_t count, double **samples) {
    size_t left = 0;
    for (size_t first = 0, rivals; first < count; first += rivals) {
        rivals = count_rivals(entrants + first, count - first);
        for (size_t turn = 0; turn < rivals; turn++) {
            const size_t i = first + (round + turn) % rivals;
            entrant *runner = &entrants[i];
            if (runner->status == LLM_OK) {
                const double seconds = sample(rig, budget, runner);
                samples[i] = must_grow(samples[i], runner->samples, sizeof(double));
                samples[i][runner->samples++] = seconds;
                left += runner->status == LLM_OK;
            }
        }
    }
    return left;
}

/* Rounds go on until the budget is spent, and a little longer if that lets every entrant have gone
 * first equally often. */
static bool enough(size_t rounds, size_t count, double spent_share) {
    const bool balanced = rounds % count == 0;
    return rounds >= MOST_ROUNDS ||
           (rounds >= LEAST_ROUNDS && spent_share >= (balanced ? 1 : 1.25));
}

void rounds_run(const rounds_rig *rig, double seconds, entrant *entrants, size_t count) {
    double **samples = must_allocate(count, sizeof *samples);
    double spent = 0, spent_share = 0;
    size_t left = count;
    const size_t rivals = count_rivals(entrants, count);
    for (size_t round = 0; left && !enough(round, rivals, spent_share); round++) {
        rig->between(rig->context, fmin(fmin(spent_share, 1), (double)round / LEAST_ROUNDS));
        const double start = rig->now();
        left = run_round(rig, seconds, round, entrants, count, samples);
        spent += rig->now() - start;
        spent_share = seconds > 0 ? spent / (seconds * (double)count) : INFINITY;
    }
    rig->between(rig->context, 1);
    for (size_t i = 0; i < count; i++) {
        entrant *runner = &entrants[i];
        runner->samples = runner->status == LLM_OK ? runner->samples : 0;
        if (runner->keeps_series && runner->samples) {
            runner->series = must_allocate(runner->samples, sizeof(double));
            memcpy(runner->series, samples[i], runner->samples * sizeof(double));
        }
        runner->seconds = stats_summarize(samples[i], runner->samples);
        free(samples[i]);
    }
    free(samples);
}

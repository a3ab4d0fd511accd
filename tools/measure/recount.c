#include "tools/measure/recount.h"

#include <math.h>
#include <stdlib.h>

/* Reading the counters takes microseconds, so a hot kernel's sample is a batch of this long. */
#define BATCH_SECONDS 1e-3
enum { MOST_IN_BATCH = 1 << 16, MOST_COUNTED_SAMPLES = 15, MOST_TIMED_SAMPLES = 1000 };

typedef struct {
    const rounds_rig *rig;
    entrant *runner;
} counted_case;

static bool call(void *context) {
    entrant *runner = ((counted_case *)context)->runner;
    if (runner->status == LLM_OK) {
        runner->status = runner->provider->run(runner->prepared, runner->info);
    }
    return runner->status == LLM_OK;
}

static void before_call(void *context) {
    const counted_case *self = context;
    entrant *runner = self->runner;
    if (runner->cold) {
        self->rig->flush(runner->info->cold, runner->info->cold_count);
    } else {
        rounds_call(self->rig, runner);
    }
    if (runner->layer != LLM_KERNEL) {
        runner->provider->refresh(runner->prepared);
    }
}

static size_t fitting(double room, double each, size_t most) {
    return (size_t)fmin(fmax(room / each, 1), (double)most);
}

counter_reading recount_events(const counters *set, const rounds_rig *rig, double seconds,
                               entrant *runner) {
    counted_case self = {rig, runner};
    const bool batched = !runner->cold && runner->layer == LLM_KERNEL && seconds > 0;
    const size_t batch = batched ? fitting(BATCH_SECONDS, runner->call_seconds, MOST_IN_BATCH) : 1;
    const double sample_seconds = (double)(batch + !runner->cold) * runner->call_seconds;
    const counted_work work = {.before = before_call,
                               .call = call,
                               .context = &self,
                               .batch = batch,
                               .samples = fitting(seconds, sample_seconds, MOST_COUNTED_SAMPLES)};
    return counters_count(set, &work);
}

void recount_calls(const rounds_rig *rig, size_t calls, entrant *runner) {
    /* Neighbouring calls share a sample, since sorting millions would show in the profile. */
    const size_t count = calls < MOST_TIMED_SAMPLES ? calls : MOST_TIMED_SAMPLES;
    double *samples = must_allocate(count, sizeof *samples);
    for (size_t i = 0; i < count; i++) {
        const size_t share = calls / count + (i < calls % count);
        for (size_t made = 0; made < share && runner->status == LLM_OK; made++) {
            if (runner->cold) {
                rig->flush(runner->info->cold, runner->info->cold_count);
            }
            samples[i] += rounds_call(rig, runner) / (double)share;
        }
    }
    runner->samples = runner->status == LLM_OK ? count : 0;
    runner->seconds = stats_summarize(samples, runner->samples);
    free(samples);
}

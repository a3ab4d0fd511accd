#include "tools/explain/bench.h"

/* A prediction has no laps, so attention or the scan is predicted apart, and all the rest is
 * matmuls. */
static void split_steps(forecaster *cases, const predict_options *options, trial *t) {
    const bool scans = llm_includes(&t->work.problem, LLM_SSM_SCAN);
    const llm_step step = scans ? LLM_STEP_SCAN : LLM_STEP_SDPA;
    job mixer = t->work;
    mixer.problem.task = scans ? LLM_SSM_SCAN : LLM_SDPA;
    if (llm_includes(&t->work.problem, mixer.problem.task)) {
        t->steps[step] = forecast(cases, options, &mixer, t->at, &t->who).result.seconds.median;
    }
    t->steps[LLM_STEP_MATMUL] = t->result.seconds.median - t->steps[step];
}

static void time_trials(bench *base, trial *trials, size_t count) {
    const predicting_bench *self = (predicting_bench *)base;
    forecaster cases = {.predict = predict_from_source};
    for (trial *t = trials; t < trials + count; t++) {
        if (self->progress) {
            self->progress(self->context, (double)(t - trials) / (double)count);
        }
        const predicted_case found = forecast(&cases, self->options, &t->work, t->at, &t->who);
        t->result = found.result;
        t->figures = found.figures;
        t->result.samples = t->result.status == CASE_OK;
        t->series = must_allocate(1, sizeof *t->series);
        t->series[0] = t->result.seconds.median;
        if (t->with_steps) {
            split_steps(&cases, self->options, t);
        }
    }
    forecaster_close(&cases);
}

static double l2_bandwidth(bench *base, int threads) {
    const timing_machine *machine = ((predicting_bench *)base)->options->machine;
    return machine->l2_bytes_per_cycle * machine->clock_ghz * 1e9 * threads;
}

predicting_bench bench_predicting(const predict_options *options) {
    const timing_machine *machine = options->machine;
    return (predicting_bench){.base = {time_trials, l2_bandwidth, machine->l1_kib * 1024,
                                       machine->l2_kib * 1024, machine->l3_mib * 1024 * 1024, true},
                              .options = options};
}

#include "tools/trace/from_trace.h"

#include "tools/trace/busiest.h"
#include "tools/trace/replay.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Channels for each thread, in the matmul on which a peer's ways are tried. */
enum { TRIAL_CHANNELS = 512 };

typedef struct {
    trace_outcome told;
    timeline figures;
} timed_trace;

typedef struct {
    label file;
    bool cold;
    timed_trace found;
} remembered_trace;

static recorder *traces;
static remembered_trace *memory;
static size_t memory_count;

void predict_traces_from(recorder *source) {
    traces = source;
    for (size_t i = 0; i < memory_count; i++) {
        free(memory[i].found.figures.phases);
    }
    free(memory);
    memory = NULL;
    memory_count = 0;
}

static timed_trace time_anew(const predict_options *options, const trace_request *asked,
                             bool cold) {
    timed_trace out = {.told.status = LLM_FAILED};
    trace record = {0};
    trace_call call = {0};
    fault why;
    if (recorder_get(traces, options->machine, asked, &record, &why) &&
        trace_call_open(&record, &call, &why)) {
        out.told = call.outcome;
    } else {
        snprintf(out.told.note, sizeof out.told.note, "%.255s", why.message);
    }
    if (out.told.status == LLM_OK) {
        out.figures = trace_replay(&call, options, asked->threads, cold);
    }
    trace_call_close(&call);
    trace_free(&record);
    return out;
}

static timed_trace time_trace(const predict_options *options, const trace_request *asked,
                              bool cold) {
    const label file = recorder_file_name(options->machine, asked);
    for (const remembered_trace *old = memory; old && old < memory + memory_count; old++) {
        if (strcmp(old->file.text, file.text) == 0 && old->cold == cold) {
            return old->found;
        }
    }
    const timed_trace found = time_anew(options, asked, cold);
    memory = must_grow(memory, memory_count, sizeof *memory);
    memory[memory_count++] = (remembered_trace){file, cold, found};
    return found;
}

static trace_request with_way(trace_request asked, long way) {
    snprintf(asked.params[asked.param_count].name, sizeof asked.params->name, "way");
    asked.params[asked.param_count++].value = way;
    return asked;
}

/* A measurement times a peer's ways of running a step and keeps the fastest; here the model does.
 * Ways count round, and only one above 0 makes the provider count them. */
static long fastest_way(const predict_options *options, const outcome *result,
                        llm_problem problem) {
    const int threads = result->work->threads;
    llm_layer layer = result->at.layer;
    llm_gemm gemms[LLM_MAX_GEMMS];
    /* A kernel or a BF16 matmul has one way or few, so a trial would only add a trace. */
    if (layer != LLM_KERNEL && problem.format->weights != AMX_FORMAT_BF16 &&
        llm_gemms(&problem, gemms)) {
        const size_t most = (size_t)threads * TRIAL_CHANNELS;
        problem = job_shape(problem.format, gemms->m, gemms->n < most ? gemms->n : most, gemms->k);
        layer = LLM_OP;
    }
    const trace_request trial = trace_request_for(&problem, layer, result->who, threads);
    long best = 1, ways = 1;
    double least = 0;
    for (long way = 1; way <= ways; way++) {
        const trace_request asked = with_way(trial, way);
        const timed_trace found = time_trace(options, &asked, result->at.cold);
        ways = found.told.ways > ways ? found.told.ways : ways;
        const double cycles = timeline_total(&found.figures).time.cycles;
        if (found.told.status == LLM_OK && (least == 0 || cycles < least)) {
            least = cycles;
            best = way;
        }
    }
    return best;
}

static trace_outcome time_team(const predict_options *options, const outcome *result,
                               trace_request asked, prediction *out) {
    bool *traced = must_allocate((size_t)asked.threads, sizeof *traced);
    trace_mark_busiest(options->machine, result, traced);
    trace_outcome told = {.status = LLM_OK};
    timeline team = {0};
    for (asked.thread = 0; asked.thread < asked.threads && told.status == LLM_OK; asked.thread++) {
        if (traced[asked.thread]) {
            const timed_trace found = time_trace(options, &asked, result->at.cold);
            timeline_wait_for(&team, &found.figures);
            told = found.told;
        }
    }
    *out = timeline_total(&team);
    free(team.phases);
    free(traced);
    return told;
}

static bool has_stand_in_for_openmp(void) {
#ifdef __clang__
    return false;
#else
    return true;
#endif
}

void predict_from_trace(const predict_options *options, outcome *result, prediction *out) {
    const int threads = result->work->threads;
    if (threads > 1 && !has_stand_in_for_openmp()) {
        outcome_mark(result, CASE_UNSUPPORTED, "tracing several threads needs a build by GCC");
        return;
    }
    /* By the layers' definitions, these are the same calls in every format. */
    llm_problem problem = result->work->problem;
    if (problem.task == LLM_SDPA ||
        (result->at.layer == LLM_KERNEL && problem.format->compute == AMX_BF16)) {
        problem.format = llm_format_find("bf16");
    }
    trace_request asked = trace_request_for(&problem, result->at.layer, result->who, threads);
    if (!result->who->provider->has_variants) {
        asked = with_way(asked, fastest_way(options, result, problem));
    }

    const trace_outcome told = time_team(options, result, asked, out);
    snprintf(result->impl, sizeof result->impl, "%s", told.impl);
    snprintf(result->kernel, sizeof result->kernel, "%s", told.kernel);
    outcome_mark(result,
                 told.status == LLM_OK            ? CASE_OK
                 : told.status == LLM_UNSUPPORTED ? CASE_UNSUPPORTED
                                                  : CASE_FAILED,
                 told.note);
}

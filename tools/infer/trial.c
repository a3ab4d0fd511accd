#include "tools/infer/trial.h"

#include "llm_tasks/smooth.h"
#include "tools/measure/contest.h"

#include <math.h>
#include <stdlib.h>

enum { SCORED_ROWS = 64 };

static const stage whole = {LLM_TASK, false};

size_t trial_phases(const trial *t) { return t->steps ? 2 : 1; }

void trial_fail(trial *t, case_status status, const char *note) {
    outcome_mark(&t->results[LLM_PREFILL], status, note);
    outcome_mark(&t->results[LLM_DECODE], status, note);
}

void trial_free(trial *t) { free(t->generated); }

static llm_work whole_model(llm_problem problem) {
    const llm_work block = llm_count(&problem, LLM_TASK);
    problem.task = LLM_LM_HEAD;
    const llm_work head = llm_count(&problem, LLM_TASK);
    const uint64_t layers = problem.model->layers;
    return (llm_work){layers * block.flops + head.flops,
                      layers * block.int8_flops + head.int8_flops,
                      layers * block.bytes + head.bytes};
}

static void begin(trial *t, llm_phase phase) {
    const bool is_decode = phase == LLM_DECODE;
    const llm_problem problem = {.model = t->model,
                                 .task = LLM_BLOCK,
                                 .format = t->format,
                                 .phase = phase,
                                 .tokens = is_decode ? 1 : t->prompt.count,
                                 .context = is_decode ? t->prompt.count : 0,
                                 .batch = 1};
    t->jobs[phase] = (job){problem, t->threads, &whole, 1, t->who, .rival_count = 1};
    outcome *result = &t->results[phase];
    *result = outcome_new(&t->jobs[phase], whole, t->who);
    /* The work grows evenly from the first step to the last. */
    llm_problem later = problem;
    later.context += is_decode && t->steps ? t->steps - 1 : 0;
    const llm_work first = whole_model(problem), last = whole_model(later);
    result->count = (llm_work){(first.flops + last.flops) / 2, first.int8_flops,
                               (first.bytes + last.bytes) / 2};
    result->operand_bytes = result->count.bytes;
    for (llm_part part = 0; part < LLM_PARTS; part++) {
        t->shares[phase][part] = NAN;
    }
}

static void take_check(void *context, const outcome *checked, size_t count) {
    (void)count;
    trial *t = context;
    const llm_problem *problem = &checked->work->problem;
    outcome *result = &t->results[problem->phase];
    if (checked->status != CASE_OK) {
        trial_fail(t, checked->status, checked->note);
    } else if (problem->task == LLM_BLOCK) {
        memcpy(result->impl, checked->impl, sizeof result->impl);
        memcpy(result->kernel, checked->kernel, sizeof result->kernel);
        outcome_add_note(result, checked->note);
        result->missed_amx = checked->missed_amx;
        result->error = checked->error;
        result->tolerance = checked->tolerance;
    }
}

bool trial_check(trial *t, const runner *run) {
    begin(t, LLM_PREFILL);
    begin(t, LLM_DECODE);
    job jobs[] = {t->jobs[LLM_DECODE], t->jobs[LLM_PREFILL], t->jobs[LLM_DECODE]};
    jobs[0].problem.task = LLM_LM_HEAD;
    runner checker = *run;
    checker.mode = RUN_CHECKED;
    checker.limits = NULL;
    checker.hooks = (run_hooks){.report = take_check, .context = t};
    runner_run(&checker, jobs, 1 + trial_phases(t));
    return t->results[LLM_PREFILL].status == CASE_OK;
}

/* One phase, as the rounds call it. */
typedef struct {
    trial *t;
    llm_pass *pass;
    /* Sums over all calls would charge a whole stall to the part that it happened to hit. */
    llm_part_times times, quickest;
    bool first; /* its results are looked at, and its time is not */
} phase_call;

static double total_of(const llm_part_times *times) {
    double total = 0;
    for (llm_part part = 0; part < LLM_PARTS; part++) {
        total += times->seconds[part];
    }
    return total;
}

static llm_status end_call(phase_call *call) {
    if (total_of(&call->quickest) == 0 || total_of(&call->times) < total_of(&call->quickest)) {
        call->quickest = call->times;
    }
    call->times = (llm_part_times){.now = call->times.now};
    return LLM_OK;
}

static bool keep_logits(trial *t, const float *logits, size_t rows) {
    const size_t count = rows * t->model->vocab;
    bool finite = true;
    for (size_t i = 0; i < count; i++) {
        finite &= isfinite(logits[i]) != 0;
    }
    if (!finite) {
        trial_fail(t, CASE_WRONG, "a logit is not finite");
    } else if (t->logits) {
        /* Whoever closes the file learns of a failure. */
        fwrite(logits, sizeof *logits, count, t->logits);
    }
    return finite;
}

static bool score_prompt(trial *t, llm_pass *pass) {
    const size_t vocab = t->model->vocab, count = t->prompt.count;
    float *logits = must_allocate(SCORED_ROWS * vocab, sizeof *logits);
    bool ok = true;
    for (size_t first = t->scores || t->logits ? 0 : count - 1; ok && first < count;
         first += SCORED_ROWS) {
        const size_t rows = count - first < SCORED_ROWS ? count - first : SCORED_ROWS;
        ok = llm_pass_logits(pass, first, rows, logits) && keep_logits(t, logits, rows);
        if (ok && t->scores) {
            accuracy_add(&t->sums, logits, t->reference ? t->reference + first * vocab : logits,
                         rows, vocab, t->prompt.ids + first + 1, count - first - 1);
        }
    }
    free(logits);
    return ok;
}

static llm_status run_prefill(void *prepared, llm_case_info *info) {
    (void)info;
    phase_call *call = prepared;
    trial *t = call->t;
    return llm_pass_run(call->pass, t->prompt.ids, 0, call->first ? NULL : &call->times,
                        t->generated) &&
                   (!call->first || score_prompt(t, call->pass))
               ? end_call(call)
               : LLM_FAILED;
}

/* Each call starts again from the prompt, which is still in the cache. */
static llm_status run_decode(void *prepared, llm_case_info *info) {
    (void)info;
    phase_call *call = prepared;
    trial *t = call->t;
    for (size_t step = 0; step < t->steps; step++) {
        if (!llm_pass_run(call->pass, &t->generated[step], t->prompt.count + step,
                          call->first ? NULL : &call->times, &t->generated[step + 1]) ||
            (call->first && !keep_logits(t, llm_pass_last_logits(call->pass), 1))) {
            return LLM_FAILED;
        }
    }
    return end_call(call);
}

static const llm_provider phase_runners[] = {
    [LLM_PREFILL] = {.run = run_prefill}, [LLM_DECODE] = {.run = run_decode}};

static bool time_phases(trial *t, runner *run, phase_call *calls) {
    const size_t phases = trial_phases(t);
    entrant entrants[2];
    for (size_t i = 0; i < phases; i++) {
        /* At the kernel layer, the rounds put nothing between calls. */
        entrants[i] =
            (entrant){.provider = &phase_runners[i], .prepared = &calls[i], .layer = LLM_KERNEL};
    }
    runner_open_window(run, &t->jobs[phases - 1]);
    const rounds_rig rig = contest_rig(run);
    rounds_run(&rig, run->seconds, entrants, phases);
    for (size_t i = 0; i < phases; i++) {
        if (entrants[i].status != LLM_OK) {
            return false;
        }
    }
    for (size_t i = 0; i < phases; i++) {
        const double steps = i == LLM_DECODE ? (double)t->steps : 1;
        const summary all = entrants[i].seconds;
        t->results[i].seconds = (summary){all.median / steps, all.low / steps, all.high / steps};
        t->results[i].samples = entrants[i].samples;
        for (llm_part part = 0; part < LLM_PARTS; part++) {
            t->shares[i][part] = calls[i].quickest.seconds[part] / total_of(&calls[i].quickest);
        }
    }
    runner_close_window(run, t->results, phases);
    return true;
}

void trial_run(trial *t, runner *run, llm_network *network) {
    t->generated = must_allocate(t->steps + 1, sizeof *t->generated);
    phase_call calls[2] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < trial_phases(t); i++) {
        calls[i] = (phase_call){.t = t,
                                .pass = llm_pass_create(network, t->jobs[i].problem.tokens),
                                .times.now = run->now,
                                .first = true};
        ok = calls[i].pass && phase_runners[i].run(&calls[i], NULL) == LLM_OK;
        calls[i].first = false;
    }
    ok = ok && (run->mode != RUN_TIMED || time_phases(t, run, calls));
    if (!ok && t->results[LLM_PREFILL].status == CASE_OK) {
        trial_fail(t, CASE_FAILED, llm_network_fault(network));
    }
    llm_pass_destroy(calls[LLM_PREFILL].pass);
    llm_pass_destroy(calls[LLM_DECODE].pass);
}

static bool calibrate(llm_network *network, token_list tokens, float *ranges) {
    bool ok = true;
    for (size_t first = 0; ok && first < tokens.count; first += CALIBRATION_TOKENS) {
        const size_t left = tokens.count - first;
        llm_pass *pass =
            llm_pass_create(network, left < CALIBRATION_TOKENS ? left : CALIBRATION_TOKENS);
        ok = pass && llm_pass_calibrate(pass, tokens.ids + first, ranges);
        llm_pass_destroy(pass);
    }
    return ok;
}

bool baseline_take(baseline *base, llm_network *network, const llm_model *model, token_list prompt,
                   token_list calibration, fault *why) {
    base->logits = malloc(prompt.count * model->vocab * sizeof *base->logits);
    if (!base->logits) {
        return refuse(why, "out of memory");
    }
    if (calibration.count) {
        base->ranges = must_allocate(llm_range_count(model), sizeof *base->ranges);
    }
    llm_pass *pass = llm_pass_create(network, prompt.count);
    uint32_t next;
    const bool ok = pass && llm_pass_run(pass, prompt.ids, 0, NULL, &next) &&
                    llm_pass_logits(pass, 0, prompt.count, base->logits);
    llm_pass_destroy(pass);
    return (ok && calibrate(network, calibration, base->ranges)) ||
           refuse(why, "%s", llm_network_fault(network));
}

void baseline_free(baseline *base) {
    free(base->logits);
    free(base->ranges);
    *base = (baseline){0};
}

/* Trials that differ only in their cache, or in the work left out, share one prepared case, which
 * has been checked whole. A block below the task layer is its six tasks, all in the same rounds. */
#include "tools/explain/bench.h"
#include "tools/measure/bandwidth.h"
#include "tools/measure/contest.h"
#include "tools/measure/recount.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

typedef struct {
    job work;
    rival who;
    outcome checked;
    llm_case_info info;
    entrant entry;
    llm_data *data; /* NULL if it shares an earlier subject's */
    bool prepared;
} subject;

/* A trial, or one task of it, as the rounds see it. */
typedef struct {
    trial *of;
    subject *on;
    llm_laps laps;
    double *steps[LLM_STEP_KINDS]; /* of each call, if the trial asks for them */
    size_t calls;
    bool ran;
} turn;

typedef struct {
    runner *run;
    subject *subjects;
    turn *turns;
    entrant *entrants;
    size_t subject_count, turn_count;
} heat;

/* Keeps the laps of the latest call, if there has been one. */
static void keep_laps(turn *t) {
    if (t->of->with_steps && t->ran) {
        for (llm_step step = 0; step < LLM_STEP_KINDS; step++) {
            t->steps[step] = must_grow(t->steps[step], t->calls, sizeof(double));
            t->steps[step][t->calls] = t->laps.seconds[step];
        }
        t->calls++;
    }
    t->ran = false;
}

static void refresh_turn(void *prepared) {
    turn *t = prepared;
    keep_laps(t);
    const entrant *inner = &t->on->entry;
    if (inner->provider->probe) {
        inner->provider->probe(
            inner->prepared, (llm_probe){t->of->who.without, t->of->with_steps ? &t->laps : NULL});
    }
    inner->provider->refresh(inner->prepared);
}

static llm_status run_turn(void *prepared, llm_case_info *info) {
    turn *t = prepared;
    const int team_size = omp_get_max_threads();
    omp_set_num_threads(t->on->work.threads);
    t->ran = true;
    t->laps = (llm_laps){.now = t->laps.now, .last = t->laps.now()};
    const llm_status status = t->on->entry.provider->run(t->on->entry.prepared, info);
    omp_set_num_threads(team_size);
    return status;
}

static const llm_provider turn_provider = {.refresh = refresh_turn, .run = run_turn};

static bool is_task_of(const subject *s, const llm_model *model, llm_task task) {
    return s->work.problem.model == model && s->work.problem.task == task;
}

static void enter(heat *h, subject *s) {
    const llm_problem *problem = &s->work.problem;
    subject *owner = h->subjects;
    while (!is_task_of(owner, problem->model, problem->task)) {
        owner++;
    }
    llm_data **data = &owner->data;
    if (!*data) {
        const llm_setup setup = contest_setup(h->run, h->run->machine->crew.threads);
        *data = llm_data_create(problem, &setup, h->run->seed);
    }
    llm_reference *reference = *data ? llm_reference_create(*data, s->entry.layer) : NULL;
    if (!reference) {
        outcome_mark(&s->checked, CASE_FAILED, "out of memory for the data");
        return;
    }
    omp_set_num_threads(s->work.threads);
    s->prepared = contest_enter(h->run, *data, reference, &s->checked, &s->entry);
    omp_set_num_threads(h->run->machine->crew.threads);
    llm_reference_destroy(reference);
}

static subject *subject_for(heat *h, const trial *t, llm_task task) {
    rival whole = t->who;
    whole.without = 0;
    subject *s = h->subjects;
    for (; s < h->subjects + h->subject_count; s++) {
        if (is_task_of(s, t->work.problem.model, task) && s->work.threads == t->work.threads &&
            s->entry.layer == t->at.layer && rival_same(&s->who, &whole)) {
            return s;
        }
    }
    h->subject_count++;
    s->work = t->work;
    s->work.problem.task = task;
    s->who = whole;
    s->checked = outcome_new(&s->work, t->at, &s->who);
    s->entry = (entrant){.provider = whole.provider, .info = &s->info, .layer = t->at.layer};
    enter(h, s);
    return s;
}

static void add_turn(heat *h, trial *t, llm_task task) {
    turn *added = &h->turns[h->turn_count];
    *added = (turn){.of = t, .on = subject_for(h, t, task), .laps.now = h->run->now};
    entrant *entry = &h->entrants[h->turn_count++];
    *entry = added->on->entry;
    entry->provider = &turn_provider;
    entry->prepared = added;
    entry->cold = t->at.cold;
    entry->keeps_series = true;
    entry->status = added->on->checked.status == CASE_OK ? LLM_OK : LLM_FAILED;
}

/* Adds a turn's figures to its trial's. */
static void collect(turn *from, entrant *entry) {
    trial *t = from->of;
    outcome part = from->on->checked;
    part.seconds = entry->seconds;
    part.samples = entry->samples;
    if (entry->status != LLM_OK && part.status == CASE_OK) {
        outcome_mark(&part, CASE_FAILED, entry->info->note);
    }
    if (job_is_sum(&t->work, t->at)) {
        outcome_add_part(&t->result, &part);
    } else {
        t->result = part;
        t->result.work = &t->work;
        t->result.who = &t->who;
        t->result.at = t->at;
    }
    for (size_t round = 0; t->series && round < t->result.samples; round++) {
        entry->series[round] += t->series[round];
    }
    free(t->series);
    t->series = entry->series;
    keep_laps(from);
    for (llm_step step = 0; step < LLM_STEP_KINDS && from->calls; step++) {
        t->steps[step] = stats_summarize(from->steps[step], from->calls).median;
    }
}

static void time_trials(bench *base, trial *trials, size_t count) {
    runner *run = ((measuring_bench *)base)->run;
    const job *whole = &trials[count - 1].work;
    heat h = {.run = run,
              .subjects = must_allocate(count * LLM_BLOCK, sizeof(subject)),
              .turns = must_allocate(count * LLM_BLOCK, sizeof(turn)),
              .entrants = must_allocate(count * LLM_BLOCK, sizeof(entrant))};
    runner_use_threads(run, whole->threads);
    for (trial *t = trials; t < trials + count; t++) {
        t->result = outcome_new(&t->work, t->at, &t->who);
        const bool is_sum = job_is_sum(&t->work, t->at);
        for (llm_task task = 0; task < (is_sum ? LLM_BLOCK : 1); task++) {
            if (!is_sum || llm_includes(&t->work.problem, task)) {
                add_turn(&h, t, is_sum ? task : t->work.problem.task);
            }
        }
    }
    runner_open_window(run, whole);
    const rounds_rig rig = contest_rig(run);
    const double seconds = run->mode == RUN_TIMED ? run->seconds : 0;
    rounds_run(&rig, seconds, h.entrants, h.turn_count);
    for (size_t i = 0; i < h.turn_count; i++) {
        collect(&h.turns[i], &h.entrants[i]);
    }
    outcome *last = &trials[count - 1].result;
    runner_close_window(run, last, 1);
    for (trial *t = trials; t < trials + count; t++) {
        const bool alone = t->work.threads != whole->threads;
        t->result.roofs = alone ? roofs_of_one_thread(run->limits, last->roofs) : last->roofs;
        if (run->counters) {
            t->result.counted = counters_unread(run->counters);
        }
    }
    for (size_t i = 0; run->counters && i < h.turn_count; i++) {
        if (h.turns[i].of->with_steps && h.entrants[i].status == LLM_OK) {
            h.turns[i].of->result.counted =
                recount_events(run->counters, &rig, seconds / 4, &h.entrants[i]);
        }
    }
    for (size_t i = 0; i < h.turn_count * LLM_STEP_KINDS; i++) {
        free(h.turns[i / LLM_STEP_KINDS].steps[i % LLM_STEP_KINDS]);
    }
    for (subject *s = h.subjects; s < h.subjects + h.subject_count; s++) {
        if (s->prepared) {
            s->entry.provider->destroy(s->entry.prepared);
        }
    }
    for (size_t i = 0; i < h.subject_count; i++) {
        llm_data_destroy(h.subjects[i].data);
    }
    free(h.entrants);
    free(h.turns);
    free(h.subjects);
}

static double l2_bandwidth(bench *base, int threads) {
    runner *run = ((measuring_bench *)base)->run;
    runner_use_threads(run, threads);
    return roofs_cache_bandwidth(run->limits, (size_t)(run->machine->crew.cache_bytes[1] / 2));
}

measuring_bench bench_measuring(runner *run) {
    const amx_cpu *cpu = amx_cpu_detect();
    return (measuring_bench){.base = {time_trials, l2_bandwidth, (double)cpu->l1_bytes,
                                      (double)cpu->l2_bytes, run->machine->crew.cache_bytes[2],
                                      amx_engine_isa(run->engine) == AMX_ISA_AMX},
                             .run = run};
}

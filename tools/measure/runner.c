#include "tools/measure/runner.h"

#include "tools/measure/contest.h"

#include <math.h>
#include <stdlib.h>

/* With so few rows, memory is the roof that matters, and it is sampled throughout. */
enum { FEW_ROWS = 32 };

/* The latest outcomes of each task that a block holds. */
typedef struct {
    outcome *results[LLM_BLOCK];
    size_t counts[LLM_BLOCK];
} block_parts;

static void free_results(outcome *results, size_t count) {
    for (size_t i = 0; i < count; i++) {
        text_free(&results[i].benchdnn.problems);
    }
    free(results);
}

void runner_close(runner *run) {
    roofs_destroy(run->limits);
    run->limits = NULL;
}

void runner_use_threads(runner *run, int threads) {
    if (run->machine->crew.threads != threads) {
        runner_close(run);
        host_use_threads(run->machine, threads);
    }
    if (!run->limits && (run->mode == RUN_TIMED || run->mode == RUN_REHEARSED)) {
        run->limits = roofs_find(run->machine, run->engine, run->mode == RUN_REHEARSED);
    }
}

static job part_of(const job *block, llm_task task) {
    job part = *block;
    part.problem.task = task;
    return part;
}

static double stage_bytes(const runner *run, const job *work, stage at) {
    double most = 0;
    for (size_t i = 0; i < work->rival_count; i++) {
        most = fmax(most, contest_rival_bytes(run, work, at, &work->rivals[i]));
    }
    return contest_shared_bytes(run, work) + most;
}

double runner_bytes(const runner *run, const job *work) {
    double most = 0;
    for (size_t i = 0; i < work->stage_count; i++) {
        if (!job_is_sum(work, work->stages[i])) {
            most = fmax(most, stage_bytes(run, work, work->stages[i]));
            continue;
        }
        for (llm_task task = 0; task < LLM_BLOCK; task++) {
            const job part = part_of(work, task);
            if (llm_includes(&work->problem, task)) {
                most = fmax(most, stage_bytes(run, &part, work->stages[i]));
            }
        }
    }
    return most;
}

/* A guess at the seconds that a stage takes, of which only the ratios matter. */
static double stage_effort(const runner *run, const roof_reading *limits, const job *work,
                           stage at) {
    const outcome unrun = outcome_new(work, at, NULL);
    if (run->mode != RUN_TIMED) {
        return (1e6 + (double)unrun.count.flops) * (double)work->rival_count;
    }
    outcome ideal = unrun;
    ideal.roofs = *limits;
    const double call = fmax((double)ideal.count.flops / outcome_score(&ideal).peak / 0.6,
                             (double)ideal.count.bytes / limits->bandwidth);
    const double setup = (double)ideal.count.bytes / 1e9;
    return (setup + call + fmax(run->seconds, LEAST_ROUNDS * call)) * (double)work->rival_count;
}

/* A run's jobs, with a silent one before a block for each of its tasks that is not in the run. */
typedef struct {
    job work;
    bool silent;
    bool in_task_sum; /* its block adds up the task layer too */
} step;

static bool has_sum(const job *work) {
    bool any = false;
    for (size_t i = 0; i < work->stage_count; i++) {
        any |= job_is_sum(work, work->stages[i]);
    }
    return any;
}

static bool precedes(const job *jobs, size_t block, llm_task task) {
    for (size_t i = block; i > 0 && job_follows(&jobs[i - 1], &jobs[block]); i--) {
        if (jobs[i - 1].problem.task == task) {
            return true;
        }
    }
    return false;
}

static step *list_steps(const job *jobs, size_t job_count, size_t *count) {
    step *steps = NULL;
    *count = 0;
    for (size_t i = 0; i < job_count; i++) {
        for (llm_task task = 0; has_sum(&jobs[i]) && task < LLM_BLOCK; task++) {
            if (llm_includes(&jobs[i].problem, task) && !precedes(jobs, i, task)) {
                steps = must_grow(steps, *count, sizeof *steps);
                steps[(*count)++] =
                    (step){part_of(&jobs[i], task), true, llm_is_sum(&jobs[i].problem, LLM_TASK)};
            }
        }
        steps = must_grow(steps, *count, sizeof *steps);
        steps[(*count)++] = (step){.work = jobs[i]};
    }
    return steps;
}

static bool is_needed(const step *now, stage at) {
    llm_phrase why;
    return !job_is_sum(&now->work, at) && !llm_unsupported(&now->work.problem, at.layer, &why) &&
           !(now->silent && at.layer == LLM_TASK && !now->in_task_sum);
}

void runner_open_window(runner *run, const job *work) {
    const llm_problem *problem = &work->problem;
    const llm_work count = llm_count(problem, problem->task == LLM_BLOCK ? LLM_TASK : LLM_OP);
    roofs_open_window(run->limits, (roof_watch){.unit[UNIT_BF16] = count.flops > count.int8_flops,
                                                .unit[UNIT_INT8] = count.int8_flops > 0,
                                                .bandwidth = llm_rows(problem) <= FEW_ROWS ||
                                                             problem->phase == LLM_DECODE});
    run->sampled_at = -INFINITY;
}

void runner_close_window(runner *run, outcome *results, size_t count) {
    enum { MOST_SAMPLES = 8 };
    bool beaten = true;
    for (int tries = 0; beaten && tries < (run->mode == RUN_TIMED ? MOST_SAMPLES : 1); tries++) {
        roofs_sample(run->limits);
        const roof_reading reading = roofs_read(run->limits);
        beaten = false;
        for (size_t i = 0; i < count; i++) {
            results[i].roofs = reading;
            beaten |= outcome_score(&results[i]).mfu > 1;
        }
    }
}

/* A block's sums were timed in its tasks' windows, so its roofs must answer for those too. */
static void inherit_roofs(outcome *result, const outcome *part, bool is_sum) {
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): list_steps puts the tasks first */
        const bool used = (kind == UNIT_INT8) == (part->count.int8_flops > 0);
        if (used) {
            unit_roof *roof = &result->roofs.unit[kind];
            roof->rate = fmax(roof->rate, part->roofs.unit[kind].rate);
            roof->contended |= is_sum && part->roofs.unit[kind].contended;
        }
    }
}

static void add_up_block(const job *work, const block_parts *parts, outcome *results) {
    for (size_t i = 0; i < work->stage_count * work->rival_count; i++) {
        const bool is_sum = job_is_sum(work, results[i].at);
        double memory_seconds = 0;
        for (llm_task task = 0; task < LLM_BLOCK; task++) {
            if (!llm_includes(&work->problem, task)) {
                continue;
            }
            const outcome *part = &parts->results[task][i];
            inherit_roofs(&results[i], part, is_sum);
            if (is_sum) {
                outcome_add_part(&results[i], part);
                memory_seconds +=
                    (double)outcome_repeated(part).count.bytes / part->roofs.bandwidth;
            }
        }
        if (is_sum) {
            results[i].roofs.bandwidth = (double)results[i].count.bytes / memory_seconds;
        }
    }
}

static double step_effort(const runner *run, const roof_reading *limits, const step *now) {
    double effort = 0;
    for (size_t i = 0; i < now->work.stage_count; i++) {
        const stage at = now->work.stages[i];
        effort += is_needed(now, at) ? stage_effort(run, limits, &now->work, at) : 0;
    }
    return effort;
}

double runner_effort(const runner *run, const roof_reading *limits, const job *work) {
    return step_effort(run, limits, &(step){.work = *work});
}

static outcome *run_step(runner *run, const step *now) {
    const job *work = &now->work;
    const size_t count = work->stage_count * work->rival_count;
    outcome *results = must_allocate(count, sizeof *results);
    outcome **needed = must_allocate(count, sizeof(outcome *));
    size_t needed_count = 0;
    for (size_t i = 0; i < count; i++) {
        results[i] = outcome_new(work, work->stages[i / work->rival_count],
                                 &work->rivals[i % work->rival_count]);
        if (run->counters) {
            results[i].counted = counters_unread(run->counters);
        }
        if (is_needed(now, results[i].at)) {
            needed[needed_count++] = &results[i];
        }
    }
    runner_use_threads(run, work->threads);
    if (run->limits) {
        runner_open_window(run, work);
    }
    const llm_setup setup = contest_setup(run, work->threads);
    llm_data *data = NULL;
    if (needed_count) {
        data = llm_data_create(&work->problem, &setup, run->seed);
        run->step = label_of("%s %s", llm_format_label(work->problem.format),
                             llm_task_name(work->problem.task));
        contest_run(run, data, needed, needed_count);
    }
    free(needed);
    if (run->limits) {
        runner_close_window(run, results, count);
    }
    if (data) {
        llm_data_destroy(data);
    }
    return results;
}

void runner_run(runner *run, const job *jobs, size_t job_count) {
    size_t count;
    step *steps = list_steps(jobs, job_count, &count);
    roof_reading guess = {0};
    if (count && run->mode == RUN_TIMED) {
        runner_use_threads(run, run->limits ? run->machine->crew.threads : jobs->threads);
        guess = roofs_read(run->limits);
    }
    double total = 0;
    for (const step *now = steps; now < steps + count; now++) {
        total += step_effort(run, &guess, now);
    }
    block_parts parts = {0};
    for (const step *now = steps; now < steps + count; now++) {
        const job *work = &now->work;
        if (run->hooks.proceed && !run->hooks.proceed(run->hooks.context, work)) {
            break;
        }
        run->share = step_effort(run, &guess, now) / total;
        outcome *results = run_step(run, now);
        if (has_sum(work)) {
            add_up_block(work, &parts, results);
        }
        const size_t cases = work->stage_count * work->rival_count;
        if (!now->silent && run->hooks.report) {
            run->hooks.report(run->hooks.context, results, cases);
        }
        const llm_task task = work->problem.task;
        if (task < LLM_BLOCK) {
            free_results(parts.results[task], parts.counts[task]);
            parts.results[task] = results;
            parts.counts[task] = cases;
        } else {
            free_results(results, cases);
        }
    }
    for (llm_task task = 0; task < LLM_BLOCK; task++) {
        free_results(parts.results[task], parts.counts[task]);
    }
    free(steps);
}

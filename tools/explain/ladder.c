#include "tools/explain/explain.h"

#include <math.h>
#include <stdlib.h>

const char *cause_name(cause which) {
    static const char *const names[CAUSES] = {"clock",   "kernel",   "padding",    "threads",
                                              "dequant", "memory",   "layout",     "post_ops",
                                              "vector",  "kv_cache", "unexplained"};
    return names[which];
}

/* The task layer's costs, in the order that they are put back. */
static const struct {
    unsigned work, tasks;
    cause why;
    const char *experiment;
} task_costs[] = {
    {LLM_WORK_LAYOUT, ~0U, CAUSE_LAYOUT, "activations packed, reordered and converted"},
    {LLM_WORK_POST_OPS,
     TASK_BIT(LLM_SDPA) | TASK_BIT(LLM_PROJ_O) | TASK_BIT(LLM_MLP) | TASK_BIT(LLM_SSM_OUT),
     CAUSE_POST_OPS, "activation, residual, scale and mask"},
    {LLM_WORK_VECTOR,
     ~(TASK_BIT(LLM_PROJ_V) | TASK_BIT(LLM_PROJ_O) | TASK_BIT(LLM_SSM_SCAN) |
       TASK_BIT(LLM_SSM_OUT)),
     CAUSE_VECTOR, "softmax, norm, RoPE, quantising"},
    {LLM_WORK_KV_CACHE, TASK_BIT(LLM_PROJ_K) | TASK_BIT(LLM_PROJ_V), CAUSE_KV_CACHE,
     "appending to the KV cache"},
};

static bool has_cost(const llm_problem *problem, size_t index) {
    const bool quantizes = problem->format->compute == AMX_U8 && problem->task != LLM_SSM_SCAN;
    if (llm_is_ssm(problem) && task_costs[index].work == LLM_WORK_KV_CACHE) {
        return false;
    }
    return problem->task == LLM_BLOCK || (task_costs[index].tasks & TASK_BIT(problem->task)) ||
           (quantizes && task_costs[index].work == LLM_WORK_VECTOR);
}

static trial *add(ladder *steps, const trial *pattern, stage at, unsigned without) {
    trial *added = &steps->trials[steps->count++];
    *added = *pattern;
    added->at = at;
    added->who.without = pattern->who.provider->probe ? without : 0;
    return added;
}

ladder *ladder_climb(bench *on, const job *work, const rival *who, bool cold) {
    ladder *steps = must_allocate(1, sizeof *steps);
    const trial pattern = {.work = *work, .who = *who};
    const stage kernel = {LLM_KERNEL, false}, op = {LLM_OP, cold}, task = {LLM_TASK, cold};
    if (work->threads > 1) {
        steps->alone = add(steps, &pattern, kernel, 0);
        steps->alone->work.threads = 1;
    }
    steps->kernel = add(steps, &pattern, kernel, 0);
    steps->hot_op = add(steps, &pattern, (stage){LLM_OP, false}, LLM_WORK_LAYOUT);
    steps->op = add(steps, &pattern, op, 0);
    if (work->problem.task == LLM_BLOCK && llm_includes(&work->problem, LLM_SDPA)) {
        steps->attention = add(steps, &pattern, op, LLM_WORK_LAYOUT);
        steps->attention->work.problem.task = LLM_SDPA;
    }
    steps->cold_op = cold ? add(steps, &pattern, op, LLM_WORK_LAYOUT) : steps->hot_op;
    if (work->problem.task == LLM_SDPA) {
        steps->attention = steps->cold_op;
    }
    unsigned without = LLM_WORK_ALL;
    steps->task = steps->products = add(steps, &pattern, task, without);
    for (size_t i = 0; i < COUNT_OF(task_costs) && who->provider->probe; i++) {
        without &= ~task_costs[i].work;
        if (has_cost(&work->problem, i)) {
            steps->task = add(steps, &pattern, task, without);
        }
    }
    steps->task->who.without = 0;
    steps->task->with_steps = true;
    on->time(on, steps->trials, steps->count);
    return steps;
}

void ladder_free(ladder *steps) {
    for (size_t i = 0; i < steps->count; i++) {
        free(steps->trials[i].series);
    }
    free(steps);
}

const trial *ladder_fault(const ladder *steps) {
    for (size_t i = steps->count; i-- > 0;) {
        if (steps->trials[i].result.status != CASE_OK) {
            return &steps->trials[i];
        }
    }
    return NULL;
}

summary trial_ratio(const trial *a, const trial *b) {
    const size_t rounds = a->result.samples;
    double *ratios = must_allocate(rounds, sizeof *ratios);
    for (size_t round = 0; round < rounds; round++) {
        ratios[round] = a->series[round] / b->series[round];
    }
    const summary ratio = stats_summarize(ratios, rounds);
    free(ratios);
    return ratio;
}

static summary scaled(summary x, double by) {
    return (summary){x.median * by, fmin(x.low * by, x.high * by), fmax(x.low * by, x.high * by)};
}

static summary exactly(double x) { return (summary){x, x, x}; }

static void charge(loss *to, summary seconds, const char *experiment) {
    to->seconds.median += seconds.median;
    to->seconds.low += seconds.low;
    to->seconds.high += seconds.high;
    to->experiment = to->experiment ? to->experiment : experiment;
}

/* Steps down from `seconds` to the rung that takes `ratio` of it, and returns that rung's time. */
static double descend(double seconds, summary ratio, loss *to, const char *experiment) {
    const summary saved = {1 - ratio.median, 1 - ratio.high, 1 - ratio.low};
    charge(to, scaled(saved, seconds), experiment);
    return seconds * ratio.median;
}

static double seconds_at_peak(const outcome *result) {
    return (double)result->count.flops / outcome_score(result).peak;
}

/* From the whole task down to its products alone. */
static double descend_task(const ladder *steps, loss losses[CAUSES]) {
    double seconds = steps->task->result.seconds.median;
    const trial *above = steps->task;
    for (size_t i = COUNT_OF(task_costs); i-- > 0 && above != steps->products;) {
        if (has_cost(&above->work.problem, i)) {
            seconds = descend(seconds, trial_ratio(above - 1, above), &losses[task_costs[i].why],
                              task_costs[i].experiment);
            above--;
        }
    }
    return seconds;
}

/* The task's attention may multiply more of what is masked than its op does, or less. */
static summary more_masked_work(const ladder *steps, double op_seconds) {
    if (!steps->attention) {
        return exactly(0);
    }
    const llm_problem *problem = &steps->task->work.problem;
    const double more = padding_pairs(problem, steps->task->result.mask_block) /
                        padding_pairs(problem, LLM_SDPA_BLOCK);
    return scaled(trial_ratio(steps->attention, steps->cold_op), op_seconds * (more - 1));
}

/* From the op layer down to the hot kernel, as fast as it would be if its threads scaled fully. */
static double descend_op(const ladder *steps, double seconds, loss losses[CAUSES]) {
    if (steps->cold_op != steps->hot_op) {
        seconds = descend(seconds, trial_ratio(steps->hot_op, steps->cold_op),
                          &losses[CAUSE_MEMORY], "cold weights and KV cache");
    }
    const llm_problem *problem = &steps->task->work.problem;
    const bool quantized =
        (problem->format->weights != AMX_FORMAT_BF16 || problem->format->sparsity) &&
        problem->task != LLM_SDPA && problem->task != LLM_SSM_SCAN;
    seconds = descend(seconds, trial_ratio(steps->kernel, steps->hot_op),
                      &losses[quantized ? CAUSE_DEQUANT : CAUSE_LAYOUT],
                      quantized ? "weights as stored, with their scales" : "types converted");
    if (steps->alone) {
        const double share =
            seconds_at_peak(&steps->kernel->result) / seconds_at_peak(&steps->alone->result);
        seconds = descend(seconds, scaled(trial_ratio(steps->alone, steps->kernel), share),
                          &losses[CAUSE_THREADS], "the kernel on the whole team");
    }
    return seconds;
}

static void find_seconds(const ladder *steps, double clock_ghz, loss losses[CAUSES]) {
    double seconds = descend_task(steps, losses);
    seconds = descend(seconds, trial_ratio(steps->cold_op, steps->products),
                      &losses[CAUSE_UNEXPLAINED], "the task's products, less the op's");
    const summary masked = more_masked_work(steps, seconds);
    charge(&losses[CAUSE_UNEXPLAINED], scaled(masked, -1), NULL);
    seconds = descend_op(steps, seconds, losses);

    const outcome *kernel = &(steps->alone ? steps->alone : steps->kernel)->result;
    const double useful = 1 / padding_factor(kernel);
    const summary spread = isnan(kernel->seconds.low)
                               ? exactly(seconds)
                               : scaled(kernel->seconds, seconds / kernel->seconds.median);
    if (useful < 1 || masked.median != 0) {
        charge(&losses[CAUSE_PADDING], masked, "tails and masked work, at the products' rate");
        charge(&losses[CAUSE_PADDING], scaled(spread, 1 - useful), NULL);
    }

    const outcome *task = &steps->task->result;
    const double slower = fmax(outcome_score(task).clock_ghz / clock_ghz, 1);
    const double ideal = seconds_at_peak(task);
    if (isfinite(clock_ghz)) {
        charge(&losses[CAUSE_CLOCK], exactly(ideal * (slower - 1)), "the clock under this load");
    }
    charge(&losses[CAUSE_KERNEL], scaled(spread, useful), "the hot kernel, on one thread");
    charge(&losses[CAUSE_KERNEL], exactly(-ideal * slower), NULL);
}

void ladder_losses(const ladder *steps, double clock_ghz, loss losses[CAUSES]) {
    memset(losses, 0, CAUSES * sizeof *losses);
    find_seconds(steps, clock_ghz, losses);
    const double ideal = seconds_at_peak(&steps->task->result);
    double before = ideal;
    for (loss *next = losses; next < losses + CAUSES; next++) {
        const double after = before + next->seconds.median;
        /* An interval stops at the peak. */
        const double low = fmax(before + next->seconds.low, fmin(ideal, after));
        next->points = (summary){ideal / before - ideal / after, ideal / before - ideal / low,
                                 ideal / before - ideal / (before + next->seconds.high)};
        before = after;
    }
}

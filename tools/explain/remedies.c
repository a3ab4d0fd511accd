/* Changes to a case, each timed beside the case itself. */
#include "tools/explain/explain.h"

#include <math.h>
#include <stdlib.h>

/* Each is prepared apart, so this many at a time bounds the memory. */
enum { TOGETHER = 6 };

/* The library's switches, and the tasks other than a block that they touch. */
static const struct {
    const char *name, *words;
    unsigned tasks;
    bool tiles_only; /* it is on by default only with tiles */
} switches[] = {
    {"fuse_gate_up", "fusing gate and up", TASK_BIT(LLM_MLP), false},
    {"fuse_qkv", "fusing Q, K and V", 0, false},
    {"fuse_epilogue", "applying epilogues in cache", ~(TASK_BIT(LLM_SDPA) | TASK_BIT(LLM_SSM_SCAN)),
     false},
    {"fuse_norm", "fusing the norm with packing",
     TASK_BIT(LLM_PROJ_Q) | TASK_BIT(LLM_MLP) | TASK_BIT(LLM_LM_HEAD) | TASK_BIT(LLM_SSM_IN),
     false},
    {"fuse_layout", "writing the next operator's layout", TASK_BIT(LLM_MLP), false},
    {"fuse_prefetch", "prefetching the next operator's weights", TASK_BIT(LLM_MLP), false},
    {"fuse_region", "sharing one parallel region", TASK_BIT(LLM_MLP) | TASK_BIT(LLM_SSM_CONV),
     false},
    {"fuse_softmax", "overlapping softmax with products", TASK_BIT(LLM_SDPA), true},
};

typedef struct {
    trial trials[MOST_REMEDIES];
    remedy *remedies;
    size_t count;
} changes;

static trial unrun(const trial *task) {
    return (trial){.work = task->work, .at = task->at, .who = task->who};
}

static trial *add(changes *all, const trial *task, label words, label flags, bool applied) {
    all->remedies[all->count] = (remedy){.words = words, .flags = flags, .applied = applied};
    all->trials[all->count] = unrun(task);
    return &all->trials[all->count++];
}

static void add_switches(changes *all, const bench *on, const trial *task) {
    const rival *who = &task->who;
    const llm_task which = task->work.problem.task;
    const bool mamba = llm_is_ssm(&task->work.problem);
    const unsigned mamba_tasks = TASK_BIT(LLM_SSM_IN) | TASK_BIT(LLM_SSM_CONV);
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        size_t at = 0;
        while (at < who->param_count && strcmp(who->params[at].name, switches[i].name) != 0) {
            at++;
        }
        if (!(which == LLM_BLOCK ? !mamba || (switches[i].tasks & mamba_tasks)
                                 : switches[i].tasks & TASK_BIT(which)) ||
            at == MOST_PARAMS) {
            continue;
        }
        const bool is_on =
            at < who->param_count ? who->params[at].value : on->tiles || !switches[i].tiles_only;
        trial *flipped = add(all, task, label_of("%s", switches[i].words),
                             label_of("--set %s=%d", switches[i].name, !is_on), is_on);
        flipped->who.params[at] = (llm_param){switches[i].name, !is_on};
        flipped->who.param_count += at == who->param_count;
    }
}

static void add_kernels(changes *all, const bench *on, const trial *task) {
    const llm_problem *problem = &task->work.problem;
    const bool decodes = llm_format_decodes(problem->format) && problem->task != LLM_SDPA;
    if (task->who.kernel) {
        add(all, task, label_of("the default kernels"), label_of("--kernel default"), false)
            ->who.kernel = NULL;
    } else if (decodes && on->tiles && !strstr(task->result.kernel, "thin")) {
        add(all, task, label_of("overlapping decoding with products"),
            label_of("--kernel amx-serial"), true)
            ->who.kernel = "amx-serial";
    }
}

static void list_changes(changes *all, const bench *on, const trial *task,
                         const llm_provider *const *others) {
    if (task->at.cold) {
        add(all, task, label_of("reusing the weights while they are cached"),
            label_of("--cache hot"), false)
            ->at.cold = false;
    }
    if (task->who.provider->has_variants) {
        add_switches(all, on, task);
        add_kernels(all, on, task);
    }
    for (; *others && all->count < MOST_REMEDIES; others++) {
        if (*others != task->who.provider) {
            add(all, task, label_of("running %s instead", (*others)->name),
                label_of("--provider %s", (*others)->name), false)
                ->who = (rival){.provider = *others, .copy = 1};
        }
    }
}

/* Keeps the status and note of the first trial to go wrong. */
static bool succeeded(const trial *t, const char *what, outcome *bad) {
    if (t->result.status >= CASE_WRONG && bad->status == CASE_OK) {
        outcome_mark(bad, t->result.status, what);
        outcome_add_note(bad, t->result.note);
    }
    return t->result.status == CASE_OK;
}

/* `ratio` is the case's time over the changed one's. */
static summary gain_of(summary ratio, double mfu, bool applied) {
    const double changed = mfu * ratio.median, highest = fmin(mfu * ratio.high, fmax(changed, 1));
    const summary more = {changed - mfu, mfu * ratio.low - mfu, highest - mfu};
    return applied ? (summary){-more.median, -more.high, -more.low} : more;
}

static int best_first(const void *left, const void *right) {
    const double a = ((const remedy *)left)->gain.median, b = ((const remedy *)right)->gain.median;
    return (a < b) - (a > b);
}

size_t explain_remedies(bench *on, const trial *task, const llm_provider *const *others,
                        remedy remedies[MOST_REMEDIES], outcome *bad) {
    changes *all = must_allocate(1, sizeof *all);
    trial *group = must_allocate(TOGETHER + 1, sizeof *group);
    all->remedies = remedies;
    list_changes(all, on, task, others);
    const double mfu = outcome_score(&task->result).mfu;
    size_t kept = 0;
    for (size_t first = 0; first < all->count; first += TOGETHER) {
        const size_t size = all->count - first < TOGETHER ? all->count - first : TOGETHER;
        memcpy(group, all->trials + first, size * sizeof *group);
        group[size] = unrun(task);
        on->time(on, group, size + 1);
        for (size_t i = 0; i < size; i++) {
            remedy found = remedies[first + i];
            if (succeeded(&group[size], "the case, run again", bad) &&
                succeeded(&group[i], found.flags.text, bad)) {
                found.gain = gain_of(trial_ratio(&group[size], &group[i]), mfu, found.applied);
                remedies[kept++] = found;
            }
            free(group[i].series);
        }
        free(group[size].series);
    }
    qsort(remedies, kept, sizeof *remedies, best_first);
    free(group);
    free(all);
    return kept;
}

bool explain_model(bench *on, const trial *block, double seconds[LLM_STEP_KINDS], outcome *bad) {
    trial head = unrun(block);
    head.work.problem.task = LLM_LM_HEAD;
    head.with_steps = true;
    if (llm_task_layers(block->work.problem.model, LLM_LM_HEAD)) {
        on->time(on, &head, 1);
    }
    free(head.series);
    for (llm_step step = 0; step < LLM_STEP_KINDS; step++) {
        seconds[step] =
            (double)block->work.problem.model->layers * block->steps[step] + head.steps[step];
    }
    return succeeded(&head, "lm_head", bad);
}

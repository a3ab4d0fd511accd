/* Where a task's MFU went, what limits it, and what would help. See docs/explain.md. */
#pragma once

#include "tools/explain/bench.h"

#define TASK_BIT(task) (1U << (task))

/* In the order of the waterfall. */
typedef enum {
    CAUSE_CLOCK,
    CAUSE_KERNEL,
    CAUSE_PADDING,
    CAUSE_THREADS,
    CAUSE_DEQUANT,
    CAUSE_MEMORY,
    CAUSE_LAYOUT,
    CAUSE_POST_OPS,
    CAUSE_VECTOR,
    CAUSE_KV_CACHE,
    CAUSE_UNEXPLAINED,
    CAUSES,
} cause;

const char *cause_name(cause which);

typedef struct {
    summary seconds, points;
    const char *experiment; /* NULL if the case has no such cost, or it cannot be told */
} loss;

enum { MOST_RUNGS = 16 };

/* The experiments of one case, each with one more cost than the last. */
typedef struct {
    trial trials[MOST_RUNGS];
    size_t count;
    trial *alone, *kernel, *hot_op, *cold_op, *attention, *op;
    trial *products, *task; /* the task's rungs run from the one to the other */
} ladder;

/* The caller frees it with ladder_free. */
ladder *ladder_climb(bench *on, const job *work, const rival *who, bool cold);
void ladder_free(ladder *steps);
/* The first trial that did not succeed, or NULL. */
const trial *ladder_fault(const ladder *steps);

/* `clock_ghz` is the clock while the task ran, or NaN. */
void ladder_losses(const ladder *steps, double clock_ghz, loss losses[CAUSES]);

/* The time of `a` over that of `b`, round by round, which cancels drift. */
summary trial_ratio(const trial *a, const trial *b);

/* The time of the executed products over that of the useful ones, at the kernel layer. */
double padding_factor(const outcome *kernel);
/* The query-key pairs that are multiplied, where masked keys are skipped for blocks of queries. */
double padding_pairs(const llm_problem *problem, size_t mask_block);

typedef enum { ROOF_MATRIX, ROOF_VECTOR, ROOF_L2, ROOF_MEMORY, ROOFS } roof_kind;

typedef struct {
    const char *name;
    double seconds; /* the least that the task could take */
    double rate;    /* operations or bytes a second; NaN for the vector unit */
} task_roof;

/* Returns the one that limits. */
roof_kind explain_roofs(bench *on, const trial *whole, const loss losses[CAUSES],
                        task_roof roofs_out[ROOFS]);

typedef struct {
    label words, flags;
    summary gain; /* in points of MFU */
    bool applied; /* the case has it already, and `gain` is its worth */
} remedy;

enum { MOST_REMEDIES = 32 };

/* Tries each change to the case, and each of `others`, a list that ends with NULL. Returns how many
 * there are, best first. One that goes wrong or fails sets `bad`. */
size_t explain_remedies(bench *on, const trial *task, const llm_provider *const *others,
                        remedy remedies[MOST_REMEDIES], outcome *bad);

/* The seconds of each kind of step in the whole model, from its block. False if lm_head fails. */
bool explain_model(bench *on, const trial *block, double seconds[LLM_STEP_KINDS], outcome *bad);

/* What is to be run, and what comes of it. A case is one rival at one stage of a job. */
#pragma once

#include "llm_tasks/provider.h"
#include "tools/machine/counters.h"
#include "tools/measure/roofs.h"
#include "tools/measure/stats.h"

enum { MOST_PARAMS = 32 };

/* A provider, with a variant and settings if it takes them. */
typedef struct {
    const llm_provider *provider;
    const char *kernel;
    llm_param params[MOST_PARAMS];
    size_t param_count;
    int copy;         /* 1, or 2 and up for a provider that is named again */
    unsigned without; /* the LLM_WORK_ bits that an experiment leaves out */
} rival;

typedef struct {
    llm_layer layer;
    bool cold;
} stage;

/* One problem on one team. Its cases share their data and their peak. */
typedef struct {
    llm_problem problem;
    int threads;
    const stage *stages;
    size_t stage_count;
    const rival *rivals;
    size_t rival_count;
    const char *listed_as; /* what a list of shapes says of it; NULL if it is from none */
} job;

/* From the best to the worst. */
typedef enum { CASE_OK, CASE_UNSUPPORTED, CASE_WRONG, CASE_FAILED, CASE_TIMEOUT } case_status;

typedef struct {
    const job *work;
    const rival *who;
    stage at;

    case_status status;
    char impl[256], kernel[64], note[512];
    bool missed_amx;
    size_t mask_block; /* as in llm_case_info */
    double error, tolerance;
    double model_difference; /* NaN unless the tile model ran it too */
    llm_work count;
    uint64_t operand_bytes; /* of one call: less than count.bytes in a sum of tasks */
    struct {
        text problems;
        const char *isa_cap;
        size_t omitted_steps;
    } benchdnn; /* only if the runner keeps it */

    /* NaN unless the case was right and was timed. */
    summary seconds;
    double setup_seconds;
    size_t samples;
    size_t calls; /* that `seconds` adds up */
    roof_reading roofs;
    counter_reading counted; /* only if the runner has counters */
} outcome;

const char *case_status_name(case_status status);

llm_problem job_shape(const llm_format *format, size_t m, size_t n, size_t k);
/* The job's problem, for messages. */
label job_label(const job *work);

/* The job of case `index` alone. Cases count stage by stage, and within a stage rival by rival. */
job job_case(const job *work, size_t index);
/* Whether `next` is another task of the same problem, on the same team and with the same cases. */
bool job_follows(const job *work, const job *next);

/* Whether the job's case at this stage is the sum of other tasks' cases. */
bool job_is_sum(const job *work, stage at);

bool rival_same(const rival *a, const rival *b);
llm_setup rival_setup(const rival *who, llm_setup shared);

/* A case that has not run. It is unsupported already if no provider can run it. */
outcome outcome_new(const job *work, stage at, const rival *who);
void outcome_add_note(outcome *result, const char *note);
/* Gives the case this status, unless it has a worse one. */
void outcome_mark(outcome *result, case_status status, const char *note);

/* The figures of a whole task, from those of the call that was timed: see llm_repeats. */
outcome outcome_repeated(const outcome *call);
/* Adds one of a block's tasks to a sum that began as outcome_new. */
void outcome_add_part(outcome *sum, const outcome *call);

/* What follows from a case's time and its roofs. Rates are operations a second. */
typedef struct {
    double peak, nominal_peak, clock_ghz;
    double mfu, mfu_nominal, bandwidth_share;
    label instruction;
    bool nominal_assumed, contended, noisy, region_bound;
} score;

score outcome_score(const outcome *result);

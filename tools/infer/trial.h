/* One prompt through one network: checked, scored and timed, in prefill and in greedy decode. */
#pragma once

#include "tools/infer/accuracy.h"
#include "tools/infer/checkpoint.h"
#include "tools/infer/tokens.h"
#include "tools/measure/runner.h"

typedef struct {
    const llm_model *model;
    const llm_format *format;
    const rival *who;
    int threads;
    token_list prompt;
    size_t steps;           /* of decode */
    bool scores;            /* whether accuracy is wanted */
    const float *reference; /* logits [prompt][vocab]; NULL if this network is the reference */
    FILE *logits;           /* gets those of the prompt and of each step; or NULL */

    /* By llm_phase. Decode's figures are those of its mean step. */
    job jobs[2];
    outcome results[2];
    double shares[2][LLM_PARTS]; /* of the time; NaN if nothing was timed */
    accuracy sums;
    uint32_t *generated; /* [steps + 1]: prefill gives the first */
} trial;

/* The phases that the trial has: decode needs a step. */
size_t trial_phases(const trial *t);

/* Sets up the results, and checks the block and the head, at the trial's sizes and on random
 * operands, against the FP64 references. False if the trial cannot go on. */
bool trial_check(trial *t, const runner *run);
void trial_run(trial *t, runner *run, llm_network *network);
void trial_fail(trial *t, case_status status, const char *note);
void trial_free(trial *t);

/* What the other formats take from BF16. Starts as {0}. */
typedef struct {
    float *logits; /* [prompt][vocab] */
    float *ranges; /* see smooth.h; NULL without calibration tokens */
} baseline;

/* Calibration runs in sequences of this many tokens, which the network must have room for. */
enum { CALIBRATION_TOKENS = 512 };

bool baseline_take(baseline *base, llm_network *network, const llm_model *model, token_list prompt,
                   token_list calibration, fault *why);
void baseline_free(baseline *base);

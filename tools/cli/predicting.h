/* What the modes of `predict` share. */
#pragma once

#include "tools/cli/commands.h"
#include "tools/predict/predict.h"

#define FLAGS_OF_PREDICT                                                                           \
    (FLAGS_OF_PREDICTION | FLAGS_OF_TASKS | FLAGS_OF_SHAPES | FLAGS_OF_CASES | FLAGS_OF_OUTPUT |   \
     FLAG_RANGE(FLAG_CACHE, FLAG_THREADS) | FLAG_RANGE(FLAG_PAGES, FLAG_TIME))

/* The whole of a command that `predicts`, with the cycles of each case from `predict`. */
bool predict_run(session *now, predictor *predict, fault *why);

typedef struct {
    session *now;
    timing_machine machine;
    predict_options options; /* for that machine */
    forecaster cases;
} predicting;

/* From --machine, --pages and --scale. */
bool predicting_load_machine(const request *asked, timing_machine *machine, fault *why);
/* Refuses a job that the machine cannot run, or that would take too long to predict. */
bool predicting_accepts(const predicting *p, const job *work, fault *why);
/* Opens the output with this layout, and reports the context. */
bool predicting_begin(predicting *p, const view *layout, fault *why);
/* Shows progress, and ends a section where `next` belongs in another than `last`, which may be
 * NULL. False if nobody is left to read. */
bool predicting_proceed(predicting *p, const job *last, const job *next, double done);
/* Notes a failure for the exit status. */
record *predicted_record(predicting *p, const predicted_case *found);

/* The modes. */
bool predict_what_ifs(predicting *p, const grid *all, fault *why);
bool predict_against(predicting *p, fault *why);
bool predict_validation(predicting *p, fault *why);

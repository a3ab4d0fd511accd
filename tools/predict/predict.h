/* Predicting one case on a described machine. See docs/predict.md. */
#pragma once

#include "tools/measure/job.h"
#include "tools/timing/timing.h"

enum { PREDICTION_SITES = 3 };

/* A place in the code, and the cycles that the matrix unit spent waiting for it. */
typedef struct {
    label name;
    double cycles;
} stall_site;

/* One call, on the thread that the others wait for. */
typedef struct {
    timing_result time;
    double simulated;                   /* the share of the work that was timed, and not inferred */
    stall_site sites[PREDICTION_SITES]; /* the worst first; unused ones have no cycles */
} prediction;

/* Adds to the site of that name, or else takes the place of one with fewer cycles. */
void prediction_add_site(prediction *sum, stall_site site);

typedef struct {
    const timing_machine *machine;
    bool whole;     /* time every instruction, however long that takes */
    double timeout; /* for a plug-in's case, in seconds; 0 for the usual */
} predict_options;

/* How a case's cycles are obtained. `result` comes from outcome_new, and names the case: this gives
 * it its status, impl, kernel and note. `out` starts zeroed, and counts only if the case is ok. */
typedef void predictor(const predict_options *options, outcome *result, prediction *out);

/* From the source of the native provider or of a plug-in, on a dry engine. Peers are unsupported.
 */
predictor predict_from_source;

/* A case with its seconds and the machine's roofs, so that outcome_score applies. */
typedef struct {
    outcome result;
    prediction figures;
} predicted_case;

/* Predicts cases, and remembers the latest, since a block's sums need its tasks' again. */
typedef struct {
    predictor *predict;
    struct remembered *memory;
    size_t next;
} forecaster;

/* `who` must last as long as the forecaster. */
predicted_case forecast(forecaster *f, const predict_options *options, const job *work, stage at,
                        const rival *who);
void forecaster_close(forecaster *f);

/* The first of L1, L2, L3 and memory that holds `bytes`, on so many cores. */
const char *predict_level_for(const timing_machine *machine, int cores, double bytes);

/* A second process that predicts the many-core jobs, while this one does those for one core. A dry
 * run has one observer for the whole process, so threads cannot share the work. */
#pragma once

#include "tools/predict/predict.h"

#include <stdio.h>
#include <sys/types.h>

typedef struct {
    pid_t process;
    FILE *cases; /* NULL if there is no helper */
} predict_helper;

/* Starts one only for predict_from_source, and if both would have work. It forks, so OpenMP must
 * not have started. */
predict_helper helper_start(forecaster *f, const predict_options *options, const job *jobs,
                            size_t count);
void helper_stop(predict_helper *helper);

/* Case `index` of a job, from the helper or else from `f`. Ask for every case, in order. */
predicted_case helper_forecast(predict_helper *helper, forecaster *f,
                               const predict_options *options, const job *work, size_t index);

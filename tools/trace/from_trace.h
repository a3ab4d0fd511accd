/* Predicts any provider's case from its machine code. See docs/tracing.md. */
#pragma once

#include "tools/predict/predict.h"
#include "tools/trace/recorder.h"

/* Says where traces come from; NULL ends that. Results are remembered until the next call, so the
 * options must stay the same until then. */
void predict_traces_from(recorder *source);

predictor predict_from_trace;

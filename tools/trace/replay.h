/* Runs a recorded call through the timing model. */
#pragma once

#include "tools/trace/call.h"
#include "tools/trace/timeline.h"

/* The caches start as the harness leaves them: after an earlier call, with the cold regions flushed
 * if `cold`, and the activations written afresh. */
timeline trace_replay(const trace_call *call, const predict_options *options, int threads,
                      bool cold);

/* --counters, --iterations and --benchdnn. docs/profiling.md describes them. */
#pragma once

#include "tools/cli/session.h"

/* Checks the flags and sets the runner up. With --iterations, each default becomes one value. */
bool profiling_open(session *now, fault *why);

/* Has every case counted, whether or not --counters was given, unless nothing is timed. Call it
 * before session_begin. */
void profiling_use_counters(session *now);

/* Refuses a grid that --iterations cannot run. */
bool profiling_accepts(const session *now, const grid *all, fault *why);

void profiling_set_context(record *out, const session *now);
void profiling_set_result(record *out, const session *now, const outcome *result);

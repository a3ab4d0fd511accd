/* Calls of one case outside the rounds: under counters, or for a profiler. Each call starts from
 * the state that a timed one has. */
#pragma once

#include "tools/machine/counters.h"
#include "tools/measure/rounds.h"

/* Counts an entrant that has run. `seconds` is the budget for each group of events. */
counter_reading recount_events(const counters *set, const rounds_rig *rig, double seconds,
                               entrant *runner);

/* Makes exactly this many calls, and sets the entrant's seconds and samples. */
void recount_calls(const rounds_rig *rig, size_t calls, entrant *runner);

/* Which threads of a team to trace. */
#pragma once

#include "tools/predict/predict.h"

/* Marks, among the case's threads, those that the others may have to wait for. */
void trace_mark_busiest(const timing_machine *machine, const outcome *subject, bool *marks);

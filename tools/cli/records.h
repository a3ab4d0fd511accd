/* Turns what was found into records. docs/records.md lists their fields. */
#pragma once

#include "tools/cli/session.h"

/* A context record with the build, the date, the command and the source of its figures. */
record *context_begin(const session *now, const char *source);

/* The fields of a context that give the build and the hardware. It starts no thread. */
record *context_identity(const session *now);

/* The build, the machine, and the placement that the current team obtained. */
record *context_record(session *now);

/* The peaks and the bandwidth that a context gives. */
roof_reading context_roofs(record *context);

/* The first fields of a result: those that tell one case from another. */
record *case_record(const session *now, const outcome *result);
/* The case's team must be the current one. */
record *result_record(const session *now, const outcome *result);

/* Sets model, task, format, phase, tokens, context, batch, m, n and k. */
void record_set_problem(record *out, const llm_problem *problem);

/* The shell command that runs this case alone. */
text repro_command(const session *now, const outcome *result);

/* --tuning, for the commands that use a tuning file. */
#pragma once

#include "tools/cli/session.h"

/* Gives the session's runner the file's entries, if the flag is there. */
bool tuning_load(session *now, fault *why);

/* Sets the context's `tuning` and `tuned_shapes`, for the current team. */
void tuning_describe(const session *now, record *context, text *warnings);

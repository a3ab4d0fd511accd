/* Running a little of a user's code in a forked process, before OpenMP has started. */
#pragma once

#include "tools/report/text.h"

typedef enum { APART_DONE, APART_DIED, APART_TIMED_OUT } apart_end;

/* `work` gets a copy of the `bytes` at `data`, and its changes come back if it returns. Else `how`
 * ends a sentence: "crashed with SIGABRT". What it prints goes to standard error. */
apart_end run_apart(void (*work)(void *data), void *data, size_t bytes, double seconds, label *how);

/* Gets traces: from the cache, or else from a guest that is booted when it is first needed. */
#pragma once

#include "tools/timing/machine.h"
#include "tools/trace/protocol.h"
#include "tools/trace/reader.h"

#include <sys/types.h>

/* Starts with the first three filled in, and the rest zero. */
typedef struct {
    /* A shell command that boots the guest. It is given a file for the record, then the machine. */
    const char *command;
    const char *folder; /* the cache, for that command and guest alone */
    double timeout;     /* seconds for one trace */

    pid_t guest;
    int channel;
    label machine;
} recorder;

trace_request trace_request_for(const llm_problem *problem, llm_layer layer, const rival *who,
                                int threads);

bool recorder_get(recorder *r, const timing_machine *machine, const trace_request *asked,
                  trace *out, fault *why);
void recorder_close(recorder *r);

/* The name of a trace's file in the cache. */
label recorder_file_name(const timing_machine *machine, const trace_request *asked);

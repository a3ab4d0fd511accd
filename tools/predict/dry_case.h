/* A case of the native provider or a plug-in, on a dry engine. It can be run again and again, for
 * any thread. */
#pragma once

#include "tools/predict/predict.h"
#include "tools/predict/space.h"

#include <amx/model.h>

typedef struct {
    const llm_provider *provider;
    space memory;
    llm_data *data;
    void *prepared;
    llm_case_info info;
    llm_status status; /* of the latest run */
    stage at;
    int threads;
} dry_case;

/* Marks `result` if it fails. Call dry_case_close either way. */
bool dry_case_open(dry_case *c, const timing_machine *machine, outcome *result);
void dry_case_close(dry_case *c);

/* These show one thread's events to the observer, whose `thread` says which. */
void dry_case_refresh(dry_case *c, const amx_observer *observer);
bool dry_case_run(dry_case *c, const amx_observer *observer);

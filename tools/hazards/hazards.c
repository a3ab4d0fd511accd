/* The observer: hands each event to the checks of the thread that it came from. */
#include "checks.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct thread_checks {
    fault_check faults;
    dataflow_check dataflow;
    buffer_list buffers;
    padding_check padding;
    slow_check slow;
    size_t tile_work;
    struct thread_checks *next;
} thread_checks;

/* The list owns the states, so that hazards_stop can judge threads that have ended. */
static _Atomic(thread_checks *) all_threads;
static size_t current_run;

static thread_checks *this_thread(void) {
    static _Thread_local thread_checks *mine;
    static _Thread_local size_t my_run;
    if (my_run != current_run) {
        my_run = current_run;
        mine = calloc(1, sizeof *mine);
        if (mine) {
            mine->next = atomic_exchange(&all_threads, mine);
        } else {
            findings_mark_incomplete();
        }
    }
    return mine;
}

static bool is_tile_work(amx_event_kind kind) {
    return kind == AMX_EVENT_TILE_ZERO || kind == AMX_EVENT_TILE_LOAD ||
           kind == AMX_EVENT_TILE_STORE || kind == AMX_EVENT_TILE_DOT;
}

static bool see(void *context, const amx_event *event) {
    (void)context;
    thread_checks *checks = this_thread();
    if (!checks) {
        return true;
    }
    checks->tile_work += is_tile_work(event->kind);
    faults_see(&checks->faults, event);
    dataflow_see(&checks->dataflow, event);
    if (event->fault) {
        return true;
    }
    const bool in_bounds = buffers_see(&checks->buffers, event);
    padding_see(&checks->padding, &checks->buffers, event, in_bounds);
    if (in_bounds) {
        slow_see(&checks->slow, event);
    }
    return in_bounds;
}

void hazards_start(void) {
    hazard_report abandoned = hazards_stop();
    hazard_report_free(&abandoned);
    current_run++;
    amx_model_observe(&(amx_observer){.event = see});
}

hazard_report hazards_stop(void) {
    amx_model_observe(NULL);
    size_t tile_work = 0;
    thread_checks *checks = atomic_exchange(&all_threads, NULL);
    while (checks) {
        thread_checks *next = checks->next;
        tile_work += checks->tile_work;
        dataflow_finish(&checks->dataflow);
        buffers_free(&checks->buffers);
        free(checks);
        checks = next;
    }
    hazard_report report = findings_take();
    report.tile_work = tile_work;
    return report;
}

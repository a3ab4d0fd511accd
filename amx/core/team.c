/* Running an operator on a team of threads. */
#include "core/engine.h"
#include "isa/observer.h"

#include <omp.h>

void amx_team_barrier(const amx_team *team) {
    if (team == NULL || team->count <= 1) {
        return;
    }
    amx_model_report(&(amx_event){.kind = AMX_EVENT_BARRIER, .site = {__FILE__, __LINE__}});
    if (team->barrier != NULL) {
        team->barrier(team->context);
    } else {
#pragma omp barrier
    }
}

/* False if the tile model faulted, where real tiles would have raised a signal. */
static bool run_member(const amx_engine *engine, const amx_team *team,
                       void (*body)(void *, const amx_team *), void *argument) {
    bool on_model = engine->isa == AMX_ISA_MODEL;
    if (on_model) {
        amx_model_take_fault();
        amx_dry_propose(engine->dry.proposals);
    }
    body(argument, team);
    return !on_model || amx_model_take_fault() == AMX_FAULT_NONE;
}

static void wait_for_nobody(void *context) { (void)context; }

/* Runs only the thread that is being observed. */
static void run_dry(const amx_engine *engine, bool together, void (*body)(void *, const amx_team *),
                    void *argument) {
    const amx_team member = {amx_the_observer.thread, together ? engine->threads : 1,
                             wait_for_nobody, NULL};
    if (member.index >= 0 && member.index < member.count) {
        run_member(engine, &member, body, argument);
    }
    if (member.count > 1) {
        amx_model_report(&(amx_event){.kind = AMX_EVENT_REGION, .site = {__FILE__, __LINE__}});
    }
}

amx_status amx_parallel(const amx_engine *engine, const amx_team *team, bool worth_threads,
                        void (*body)(void *argument, const amx_team *team), void *argument) {
    static const amx_team alone = {.count = 1};
    if (team == NULL && engine->dry.on) {
        run_dry(engine, worth_threads, body, argument);
        return AMX_OK;
    }
    if (team == NULL && (engine->threads == 1 || !worth_threads)) {
        team = &alone;
    }
    bool sound = true;
    if (team == NULL) {
#pragma omp parallel num_threads(engine->threads)
        {
            /* OpenMP may grant fewer threads than were asked for. */
            amx_team member = {.index = omp_get_thread_num(), .count = omp_get_num_threads()};
            if (!run_member(engine, &member, body, argument)) {
#pragma omp atomic write
                sound = false;
            }
        }
    } else if (team->index < 0 || team->index >= team->count || team->count > engine->threads) {
        return amx_refuse("thread %d of a team of %d does not fit an engine of %d threads",
                          team->index, team->count, engine->threads);
    } else {
        sound = run_member(engine, team, body, argument);
    }
    return sound ? AMX_OK : amx_fail(AMX_ERROR_UNSUPPORTED, "a tile instruction faulted");
}

amx_status amx_engine_parallel(const amx_engine *engine,
                               void (*body)(void *argument, const amx_team *team), void *argument) {
    if (engine == NULL || body == NULL) {
        return amx_refuse("a parallel region needs an engine and a body");
    }
    return amx_parallel(engine, NULL, true, body, argument);
}

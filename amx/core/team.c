/* Running an operator on a team of threads. */
#include "core/engine.h"

#include <amx/model.h>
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
    }
    body(argument, team);
    return !on_model || amx_model_take_fault() == AMX_FAULT_NONE;
}

amx_status amx_parallel(const amx_engine *engine, const amx_team *team, bool worth_threads,
                        void (*body)(void *argument, const amx_team *team), void *argument) {
    static const amx_team alone = {.count = 1};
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

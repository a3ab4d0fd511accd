#include "tools/trace/timeline.h"

void timeline_append(timeline *line, prediction phase) {
    line->phases = must_grow(line->phases, line->count, sizeof *line->phases);
    line->phases[line->count++] = phase;
}

void timeline_wait_for(timeline *team, const timeline *thread) {
    for (size_t i = 0; i < thread->count; i++) {
        if (i == team->count) {
            timeline_append(team, thread->phases[i]);
        } else if (thread->phases[i].time.cycles > team->phases[i].time.cycles) {
            team->phases[i] = thread->phases[i];
        }
    }
}

prediction timeline_total(const timeline *line) {
    prediction sum = {0};
    for (size_t i = 0; i < line->count; i++) {
        const prediction *phase = &line->phases[i];
        timing_result_add(&sum.time, &phase->time, 1);
        sum.simulated += phase->simulated * phase->time.cycles;
        for (size_t site = 0; site < PREDICTION_SITES; site++) {
            prediction_add_site(&sum, phase->sites[site]);
        }
    }
    sum.simulated = sum.time.cycles > 0 ? sum.simulated / sum.time.cycles : 1;
    return sum;
}

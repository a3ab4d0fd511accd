/* A call's time, in the phases that its regions and barriers cut it into. */
#pragma once

#include "tools/predict/predict.h"

/* Starts as {0}. Free `phases`. */
typedef struct {
    prediction *phases;
    size_t count;
} timeline;

void timeline_append(timeline *line, prediction phase);
/* In each phase, a team is as slow as its slowest thread. */
void timeline_wait_for(timeline *team, const timeline *thread);
prediction timeline_total(const timeline *line);

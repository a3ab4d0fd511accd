/* What a team's other threads do to the traced one, as far as its own share tells. */
#pragma once

#include "tools/timing/timing.h"
#include "tools/trace/survey.h"

/* Tells the model how many threads read each line of a buffer, if each uses as much of it as this
 * one, and together they use all of it. */
void others_share(timing_core *core, const trace_call *call, const line_set *used, int threads);

/* If a team writes to a buffer between two barriers, the lines that this thread left alone were
 * written by the others. Stretches between barriers count from 1. */
typedef struct {
    const trace_call *call;
    uint32_t stretch;
    bool in_region;
    uint32_t *lines; /* the stretch whose data this core has */
    struct written {
        uint32_t latest, before; /* stretches */
        bool constant, exchanged;
    } * buffers;
} other_writers;

other_writers others_open(const trace_call *call);
void others_close(other_writers *others);
void others_see_note(other_writers *others, trace_note note);
/* Before each access: moves what it reads to another core, if that wrote it last. */
void others_see_access(other_writers *others, timing_core *core, const timing_event *access);
/* Between two calls. If this thread read what others wrote, they have copies of what it wrote, so
 * it must ask for all such lines again, even its own. */
void others_take_copies(const other_writers *others, timing_core *core);

/* What a team's other threads do to the traced one, as far as its own share tells. */
#pragma once

#include "tools/timing/timing.h"
#include "tools/trace/survey.h"

/* Tells the model how many threads read each line of a buffer, if each uses as much of it as this
 * one, and together they use all of it. */
void others_share(timing_core *core, const trace_call *call, const line_set *used, int threads);

/* If a team writes to a buffer between two barriers, the lines that this thread left alone were
 * written by the others. A first pass over the call finds those that it goes on to read. Stretches
 * between two notes count from 1. */
typedef struct {
    const trace_call *call;
    uint32_t stretch;
    bool in_region;
    uint32_t *lines; /* the stretch whose data this core has */
    struct written {
        uint32_t latest, before; /* stretches */
        bool constant;
        size_t own_lines, foreign_lines; /* that this thread wrote, and had from others */
    } * buffers;
    struct arrival {
        uint32_t stretch; /* that reads it */
        trace_range range;
    } * arrivals;
    size_t arrival_count, delivered;
} other_writers;

other_writers others_open(const trace_call *call);
void others_close(other_writers *others);

/* The first pass. */
void others_see_note(other_writers *others, trace_note note);
void others_see_access(other_writers *others, const timing_event *access);

/* Between the passes. If much of what this thread used of a buffer came from others, they have
 * copies of what it wrote there, so it must ask for all those lines again, even its own. */
void others_take_copies(other_writers *others, timing_core *core);

/* At each note of the second pass: moves to other cores what the coming stretch reads of theirs.
 * Moving a line just before its use would undo the prefetcher's work. */
void others_deliver(other_writers *others, timing_core *core);

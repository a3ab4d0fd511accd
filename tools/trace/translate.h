/* Turns an instruction into the timing model's events. */
#pragma once

#include "tools/timing/event.h"
#include "tools/trace/reader.h"

enum { TRACE_MOST_EVENTS = 4 };

/* The model's registers: vectors from 1, masks from here, and one for values on their way. */
enum { TRACE_FIRST_MASK = 33, TRACE_TEMPORARY = 63 };

typedef struct {
    timing_event events[TRACE_MOST_EVENTS]; /* all but their addresses */
    uint8_t count;
    bool plain;      /* has no events, and takes one slot of the front end */
    bool sets_flags; /* so that a conditional jump after it takes none */
    bool jumps;
} trace_translation;

trace_translation trace_translate(const trace_site *site);

/* Whether events of this kind have an address. */
static inline bool trace_accesses(const timing_event *event) { return event->bytes != 0; }

static inline bool trace_writes(const timing_event *event) {
    return event->kind == TIMING_SCALAR_STORE || event->kind == TIMING_VECTOR_STORE ||
           event->kind == TIMING_TILE_STORE;
}

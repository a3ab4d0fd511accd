/* A first, quick pass over a call: cuts `run` into slices, and finds the lines that it uses. */
#pragma once

#include "tools/predict/sample.h"
#include "tools/trace/call.h"

/* A bit for each line of a call's buffers. */
typedef struct {
    trace_range span;
    uint64_t *bits;
} line_set;

line_set line_set_new(trace_range span);
size_t line_set_count(const line_set *set, trace_range range);
/* For line_set_add. */
size_t line_set_add_rows(line_set *set, const timing_event *access, uint64_t address);

/* Returns how many of the lines were new. An access whose first line is not new is taken to have
 * none, as is nearly always so. */
static inline size_t line_set_add(line_set *set, const timing_event *access, uint64_t address) {
    const uint64_t offset = address - set->span.address, line = offset / TRACE_LINE;
    const bool known = offset >= set->span.bytes || (set->bits[line / 64] >> line % 64 & 1);
    return known ? 0 : line_set_add_rows(set, access, address);
}

typedef struct {
    slice *slices; /* their `events` are instructions. None spans a note */
    size_t slice_count;
    line_set used;
} trace_survey;

trace_survey trace_survey_of(const trace_call *call);
void trace_survey_free(trace_survey *survey);

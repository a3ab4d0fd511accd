/* One recorded call of a provider: its notes read, and its instructions translated. */
#pragma once

#include "tools/trace/protocol.h"
#include "tools/trace/translate.h"

enum { TRACE_LINE = 64 };

typedef struct {
    uint64_t address, bytes;
} trace_range;

typedef struct {
    const trace *record;
    trace_outcome outcome;
    trace_translation *sites;
    /* The mnemonics, from 1. Each event's `site` is its place here. */
    label *names;
    size_t name_count;

    trace_range *buffers, *cold; /* the buffers in order of address */
    size_t buffer_count, cold_count;
    trace_range span; /* from the first buffer to the last */
} trace_call;

/* `record` must outlast the call. Close it whether or not this succeeds. */
bool trace_call_open(const trace *record, trace_call *out, fault *why);
void trace_call_close(trace_call *call);

/* The head of the cursor's note. One that is too short is NOTE_OTHER. */
trace_note trace_note_at(const trace_cursor *cursor);

/* The buffer that holds an address, or buffer_count. */
size_t trace_buffer_at(const trace_call *call, uint64_t address);

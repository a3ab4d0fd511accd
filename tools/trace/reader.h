/* Reads the record that the emulator's tracer writes; tools/emulator/tracer.h has its format. */
#pragma once

#include "tools/report/text.h"

#include <stdint.h>

/* An instruction, with the shape of its access to memory. */
typedef struct {
    uint64_t rip;
    uint32_t bytes; /* in each row; 0 if it has no memory operand */
    uint8_t rows, lanes, part;
    int64_t stride;
    char text[112];
} trace_site;

typedef struct {
    uint8_t *data;
    size_t bytes;
    trace_site *sites; /* from 1 */
    size_t site_count;
    uint64_t instructions;
} trace;

/* These check the whole record, so that a cursor need not. The second takes over `data`, which is
 * from malloc. After a failure there is nothing to free. */
bool trace_load(const char *path, trace *out, fault *why);
bool trace_parse(uint8_t *data, size_t bytes, trace *out, fault *why);
void trace_free(trace *record);

typedef struct {
    uint64_t address, step;
    uint32_t next;
} trace_history;

typedef struct {
    /* The latest instruction, or note. */
    uint32_t site;
    uint64_t address;
    const uint8_t *note;
    size_t note_bytes;

    /* The cursor's own. */
    const uint8_t *at, *end;
    trace_history *history;
    uint64_t expected;
    unsigned tag;
} trace_cursor;

typedef enum { TRACE_END, TRACE_INSTRUCTION, TRACE_NOTE } trace_item;

trace_cursor trace_start(const trace *record);
void trace_stop(trace_cursor *cursor);

/* For trace_next. */
trace_item trace_next_surprise(trace_cursor *cursor);

static inline trace_item trace_next(trace_cursor *cursor) {
    if (cursor->expected == 0) {
        const trace_item item = trace_next_surprise(cursor);
        if (item != TRACE_INSTRUCTION) {
            return item;
        }
    }
    cursor->expected--;
    cursor->site = cursor->history[cursor->site].next;
    trace_history *past = &cursor->history[cursor->site];
    cursor->address = past->address += past->step;
    return TRACE_INSTRUCTION;
}

/* Like trace_next, but passes over instructions at no cost, and loses track of their addresses. */
trace_item trace_next_note(trace_cursor *cursor);

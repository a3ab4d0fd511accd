/* Writes records in the plainest way that the format allows: every instruction is a surprise. */
#pragma once

#include "tools/trace/protocol.h"
#include "tools/trace/reader.h"

enum { WRITER_MOST_SITES = 64 };

/* Starts as {0}. */
typedef struct {
    uint8_t *data;
    size_t bytes;
    uint64_t addresses[WRITER_MOST_SITES], pending;
    uint32_t sites;
} writer;

/* Returns the site's number. A tile has 16 rows, 64 bytes apart. */
uint32_t write_site(writer *w, const char *words, uint32_t bytes);
void write_instruction(writer *w, uint32_t site, uint64_t address);
/* Instructions that go as the last ones did. Their sites must not be written again. */
void write_repeats(writer *w, uint64_t count);
void write_note(writer *w, trace_note_kind kind, uint64_t address, uint64_t bytes);

/* Adds the outcome of a case that ran, and the end. */
void write_end(writer *w);
/* And takes over the data. */
trace write_trace(writer *w);

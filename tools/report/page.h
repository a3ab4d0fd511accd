/* What a view writes to: headings, labelled lines, tables and footnotes, in some style. */
#pragma once

#include "tools/report/record.h"
#include "tools/report/table.h"

#include <stdio.h>

enum { PAGE_WIDTH = 100 };

typedef struct {
    void (*heading)(FILE *stream, const char *words);
    /* `term` may be empty. A `verbatim` line is a command, and is never wrapped. */
    void (*line)(FILE *stream, const char *term, const char *words, bool verbatim);
    void (*table)(FILE *stream, const table *grid);
} page_style;

typedef struct {
    label term;
    text words;
} page_note;

typedef struct {
    FILE *stream;
    const page_style *style;
    record *context; /* the latest `context` record, if any */
    bool started;    /* something has been written */
    page_note *notes;
    size_t note_count;
    const char *closing; /* the last line, after the footnotes; or NULL */
} page;

void page_heading(page *out, const char *words);
PRINTF_LIKE(3) void page_line(page *out, const char *term, const char *format, ...);
void page_command(page *out, const char *term, const char *command);
/* Writes the table and frees it. */
void page_table(page *out, table *grid);
/* An empty line, unless nothing has been written yet. */
void page_gap(page *out);

/* Keeps a footnote for page_end. Those of one term are joined, and none is repeated. */
void page_footnote(page *out, const char *term, const char *words);
void page_end(page *out);

/* Writes words from `column` on, breaking lines to stay on the page, and ends the line. */
void page_wrap(FILE *stream, const char *words, size_t column, size_t indent);

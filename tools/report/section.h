/* What the layouts of `result` records share. A section has one model, phase and format. */
#pragma once

#include "tools/report/page.h"

enum { SECTION_MOST_KEYS = 12 };

typedef struct {
    record *const *rows;
    size_t count;
    bool decode; /* so the share of bandwidth leads */
    /* The fields that tell its problems apart. The others are in its heading. */
    const char *keys[SECTION_MOST_KEYS];
    size_t key_count;
} section;

section section_of(record *const *rows, size_t count);

/* Whether the field differs among the rows. */
bool section_varies(const section *part, const char *key);
/* Whether two rows have the same keys. */
bool section_same_problem(const section *part, record *a, record *b);

void section_add_key_columns(const section *part, table *grid);
void section_add_keys(const section *part, table *grid, record *row);

/* The model, phase and format, and the sizes that the rows share. */
void section_heading(page *out, const section *part);
/* Of predicted rows: a line for the last, or a table of them all if the context asks for that. */
void section_show_stalls(page *out, const section *part);

/* Tables of whichever counters the rows have, and nothing if they have none. */
void section_show_counters(page *out, const section *part);
void section_show_benchdnn(page *out, const section *part);

/* A task a row, and each rival's layers side by side. Empty if that does not fit the page. */
table section_as_chain(const section *part);
/* A case a row. */
table section_as_list(const section *part);

/* The provider, with the variant and settings that were asked of it. */
label result_rival(record *row);
/* The format, followed by any sparsity. */
label result_format(record *row);
/* A fraction as a percentage, or else why there is none; with the row's mark if `marked`. */
void result_add_percent(table *grid, record *row, const char *key, bool marked);
void result_add_seconds(table *grid, record *row);
/* How many times as fast as `base` the row is. Either may be NULL. */
void result_add_speedup(table *grid, record *row, record *base);
/* Keeps the footnotes that explain the row: its mark, its note and what ran. */
void result_footnotes(page *out, record *row, bool with_impl);

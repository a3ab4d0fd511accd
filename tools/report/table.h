/* A grid of text, which an output format lays out. */
#pragma once

#include "tools/report/text.h"

typedef enum {
    ALIGN_LEFT,
    ALIGN_RIGHT,
    ALIGN_WRAP, /* prose, in the last column: it takes the width that is left */
} table_align;

typedef struct {
    label group; /* a heading over all neighbours that share it */
    label title;
    table_align align;
} table_column;

typedef struct {
    char *text;
    char mark; /* a flag that hangs in the gap to the right of a number; or 0 */
} table_cell;

/* Starts as {0}. Add every column, then the cells row by row. */
typedef struct {
    table_column *columns;
    size_t column_count;
    table_cell *cells;
    size_t cell_count;
} table;

void table_add_column(table *grid, const char *group, const char *title, table_align align);
void table_add(table *grid, const char *value);
void table_add_marked(table *grid, const char *value, char mark);
size_t table_rows(const table *grid);
const table_cell *table_at(const table *grid, size_t row, size_t column);
void table_free(table *grid);

/* The layout in a fixed-width font. */
enum { TABLE_GAP = 2 };

typedef struct {
    size_t before; /* the gap to its left */
    size_t text;
} table_span;

/* One span for each column; the caller frees them. */
table_span *table_measure(const table *grid);
size_t table_width(const table *grid);
/* The first column after `column` that is under another heading. */
size_t table_group_end(const table *grid, size_t column);
/* The width of the columns from `first` up to `end`, without the gap before them. */
size_t table_spans_width(const table_span *spans, size_t first, size_t end);

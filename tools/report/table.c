#include "tools/report/table.h"

#include <stdlib.h>
#include <string.h>

void table_add_column(table *grid, const char *group, const char *title, table_align align) {
    grid->columns = must_grow(grid->columns, grid->column_count, sizeof *grid->columns);
    grid->columns[grid->column_count++] =
        (table_column){label_of("%s", group), label_of("%s", title), align};
}

void table_add_marked(table *grid, const char *value, char mark) {
    grid->cells = must_grow(grid->cells, grid->cell_count, sizeof *grid->cells);
    grid->cells[grid->cell_count++] = (table_cell){must(strdup(value)), mark};
}

void table_add(table *grid, const char *value) { table_add_marked(grid, value, 0); }

size_t table_rows(const table *grid) {
    return grid->column_count ? grid->cell_count / grid->column_count : 0;
}

const table_cell *table_at(const table *grid, size_t row, size_t column) {
    return &grid->cells[row * grid->column_count + column];
}

void table_free(table *grid) {
    for (size_t i = 0; i < grid->cell_count; i++) {
        free(grid->cells[i].text);
    }
    free(grid->cells);
    free(grid->columns);
    *grid = (table){0};
}

size_t table_group_end(const table *grid, size_t column) {
    size_t end = column + 1;
    while (end < grid->column_count &&
           strcmp(grid->columns[end].group.text, grid->columns[column].group.text) == 0) {
        end++;
    }
    return end;
}

size_t table_spans_width(const table_span *spans, size_t first, size_t end) {
    size_t width = 0;
    for (size_t column = first; column < end; column++) {
        width += (column > first ? spans[column].before : 0) + spans[column].text;
    }
    return width;
}

static size_t at_least(size_t width, const char *value) {
    return strlen(value) > width ? strlen(value) : width;
}

table_span *table_measure(const table *grid) {
    table_span *spans = must_allocate(grid->column_count, sizeof *spans);
    for (size_t column = 0; column < grid->column_count; column++) {
        table_span *span = &spans[column];
        span->before = column ? TABLE_GAP : 0;
        span->text = strlen(grid->columns[column].title.text);
        for (size_t row = 0; row < table_rows(grid); row++) {
            span->text = at_least(span->text, table_at(grid, row, column)->text);
        }
    }
    for (size_t first = 0, end; first < grid->column_count; first = end) {
        end = table_group_end(grid, first);
        const size_t width = table_spans_width(spans, first, end);
        spans[first].text += at_least(width, grid->columns[first].group.text) - width;
        spans[first].before += first > 0;
    }
    return spans;
}

size_t table_width(const table *grid) {
    table_span *spans = table_measure(grid);
    size_t width = table_spans_width(spans, 0, grid->column_count);
    bool marked = false;
    for (size_t row = 0; row < table_rows(grid); row++) {
        marked |= table_at(grid, row, grid->column_count - 1)->mark != 0;
    }
    width += marked;
    free(spans);
    return width;
}

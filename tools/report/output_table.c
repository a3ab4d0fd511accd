/* -o table: plain ASCII for a terminal, PAGE_WIDTH columns wide. */
#include "tools/report/output.h"

#include <stdlib.h>
#include <string.h>

static void write_heading(FILE *stream, const char *words) { page_wrap(stream, words, 0, 2); }

static void write_line(FILE *stream, const char *term, const char *words, bool verbatim) {
    enum { TERM_WIDTH = 10 };
    const int column = *term ? fprintf(stream, "%-*s ", TERM_WIDTH, label_of("%s:", term).text) : 0;
    if (verbatim) {
        fprintf(stream, "%s\n", words);
    } else {
        page_wrap(stream, words, column > 0 ? (size_t)column : 0, *term ? TERM_WIDTH + 1 : 0);
    }
}

static void end_line(FILE *stream, text *line) {
    int length = (int)line->length;
    while (length > 0 && line->data[length - 1] == ' ') {
        length--;
    }
    fprintf(stream, "%.*s\n", length, text_of(line));
    text_free(line);
}

/* "---- native ----" over each group of columns. */
static void write_groups(FILE *stream, const table *grid, const table_span *spans) {
    text line = {0};
    bool any = false;
    for (size_t first = 0, end; first < grid->column_count; first = end) {
        end = table_group_end(grid, first);
        const char *name = grid->columns[first].group.text;
        const size_t width = table_spans_width(spans, first, end), length = strlen(name);
        const size_t start = (width - length) / 2;
        text_add(&line, "%*s", (int)spans[first].before, "");
        for (size_t at = 0; at < width; at++) {
            const bool inside = at >= start && at < start + length;
            const bool blank = !length || at + 1 == start || at == start + length;
            text_add(&line, "%c", inside ? name[at - start] : blank ? ' ' : '-');
        }
        any |= length > 0;
    }
    if (any) {
        end_line(stream, &line);
    }
    text_free(&line);
}

/* With no `cells`, writes the titles. */
static void write_row(FILE *stream, const table *grid, const table_span *spans,
                      const table_cell *cells) {
    text line = {0};
    bool marked = false;
    for (size_t column = 0; column < grid->column_count; column++) {
        const table_align align = grid->columns[column].align;
        const char *value = cells ? cells[column].text : grid->columns[column].title.text;
        const int width = (int)spans[column].text;
        text_add(&line, "%*s", (int)spans[column].before - marked, "");
        if (align == ALIGN_WRAP && *value) {
            fputs(text_of(&line), stream);
            page_wrap(stream, value, line.length, line.length);
            text_free(&line);
            return;
        }
        text_add(&line, "%*s", align == ALIGN_RIGHT ? width : -width, value);
        marked = cells && cells[column].mark;
        if (marked) {
            text_add(&line, "%c", cells[column].mark);
        }
    }
    end_line(stream, &line);
}

static void write_table(FILE *stream, const table *grid) {
    table_span *spans = table_measure(grid);
    write_groups(stream, grid, spans);
    write_row(stream, grid, spans, NULL);
    for (size_t row = 0; row < table_rows(grid); row++) {
        write_row(stream, grid, spans, table_at(grid, row, 0));
    }
    free(spans);
}

static const page_style style = {write_heading, write_line, write_table};
const output_format output_table = {.name = "table", .style = &style};

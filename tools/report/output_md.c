/* -o md: the tables in GitHub's Markdown. */
#include "tools/report/output.h"

#include <string.h>

static void write_escaped(FILE *stream, const char *words) {
    for (; *words; words++) {
        if (strchr("\\|*`~<>[]&", *words)) {
            fputc('\\', stream);
        }
        fputc(*words == '\n' ? ' ' : *words, stream);
    }
}

static void write_heading(FILE *stream, const char *words) {
    fputs("### ", stream);
    write_escaped(stream, words);
    fputs("\n\n", stream);
}

static void write_line(FILE *stream, const char *term, const char *words, bool verbatim) {
    fputs("- ", stream);
    if (*term) {
        write_escaped(stream, term);
        fputs(": ", stream);
    }
    if (verbatim) {
        fprintf(stream, "`` %s ``", words);
    } else {
        write_escaped(stream, words);
    }
    fputc('\n', stream);
}

static void write_cell(FILE *stream, const char *first, const char *between, const char *second) {
    fputs("| ", stream);
    write_escaped(stream, first);
    fputs(*first && *second ? between : "", stream);
    write_escaped(stream, second);
    fputc(' ', stream);
}

static void write_table(FILE *stream, const table *grid) {
    fputc('\n', stream);
    for (size_t column = 0; column < grid->column_count; column++) {
        write_cell(stream, grid->columns[column].group.text, " ", grid->columns[column].title.text);
    }
    fputs("|\n", stream);
    for (size_t column = 0; column < grid->column_count; column++) {
        fputs(grid->columns[column].align == ALIGN_RIGHT ? "|---:" : "|---", stream);
    }
    fputs("|\n", stream);
    for (size_t row = 0; row < table_rows(grid); row++) {
        for (size_t column = 0; column < grid->column_count; column++) {
            const table_cell *cell = table_at(grid, row, column);
            write_cell(stream, cell->text, "", (const char[]){cell->mark, 0});
        }
        fputs("|\n", stream);
    }
}

static const page_style style = {write_heading, write_line, write_table};
const output_format output_md = {.name = "md", .style = &style};

/* Sections that have the terminal's own tables: the self-test, and predicted beside measured. */
#include "tools/html/markup.h"
#include "tools/html/parts.h"
#include "tools/report/replay.h"

static void write_heading(FILE *out, const char *words) { markup_element(out, "h3", words); }

static void write_line(FILE *out, const char *term, const char *words, bool verbatim) {
    fputs("<p class=\"about\">", out);
    markup_text(out, term);
    fputs(*term ? ": " : "", out);
    markup_element(out, verbatim ? "code" : "span", words);
    fputs("</p>\n", out);
}

static const char *const classes[] = {
    [ALIGN_LEFT] = "", [ALIGN_RIGHT] = " class=\"number\"", [ALIGN_WRAP] = " class=\"prose\""};

static void write_table(FILE *out, const table *grid) {
    fputs("<div class=\"scroll\"><table class=\"plain\">\n<thead><tr>", out);
    for (const table_column *column = grid->columns; column < grid->columns + grid->column_count;
         column++) {
        fprintf(out, "<th%s>", classes[column->align]);
        markup_text(out, column->group.text);
        fputs(*column->group.text ? "<br>" : "", out);
        markup_text(out, column->title.text);
        fputs("</th>", out);
    }
    fputs("</tr></thead><tbody>\n", out);
    for (size_t row = 0; row < table_rows(grid); row++) {
        fputs("<tr>", out);
        for (size_t column = 0; column < grid->column_count; column++) {
            const table_cell *cell = table_at(grid, row, column);
            fprintf(out, "<td%s>", classes[grid->columns[column].align]);
            markup_text(out, cell->text);
            markup_text(out, (const char[]){cell->mark, 0});
            fputs("</td>", out);
        }
        fputs("</tr>\n", out);
    }
    fputs("</tbody></table></div>\n", out);
}

static void write_section(FILE *out, const char *name, const char *heading, record_list *records) {
    static const page_style style = {write_heading, write_line, write_table};
    if (records->count) {
        /* A failed write shows in the stream. */
        fault unused;
        fprintf(out, "<section id=\"%s\">\n<h2>%s</h2>\n", name, heading);
        replay(records, &(output_format){.name = "html", .style = &style}, out, &unused);
        fputs("</section>\n", out);
    }
    record_list_free(records);
}

/* Showing a record may change it. */
static void add_copy(record_list *list, record *item) { record_list_add(list, record_copy(item)); }

void part_selftest(FILE *out, const page_rows *from) {
    record_list records = {0};
    for (const char *const *type = KEYS(SELFTEST_TYPES); *type; type++) {
        const rows found = rows_where(from->all, "type", *type);
        if (found.count) {
            record_list_end_run(&records);
        }
        for (size_t i = 0; i < found.count; i++) {
            add_copy(&records, found.at[i]->item);
        }
    }
    write_section(out, "selftest", "Self-test", &records);
}

void part_against(FILE *out, const page_rows *from) {
    record_list records = {0};
    size_t run = 0;
    for (size_t i = 0; i < from->results.count; i++) {
        const entry *row = from->results.at[i];
        if (!*field(row, "measured_isa") || !row->context) {
            continue;
        }
        if (row->run != run) {
            add_copy(&records, row->context);
        }
        add_copy(&records, row->item);
        run = row->run;
    }
    write_section(out, "against", "Predicted beside measured", &records);
}

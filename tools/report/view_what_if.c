/* The gain of each change to the hardware: a change a row, the best first, and a case a column. */
#include "tools/report/section.h"
#include "tools/report/views.h"

#include <math.h>
#include <stdlib.h>

/* The records are, for each case, its `result` and then one for each change. */
typedef struct {
    section cases;
    record *const *records;
    size_t changes;
} ranking;

static record *cell_of(const ranking *all, size_t column, size_t change) {
    return all->records[column * (all->changes + 1) + 1 + change];
}

static label title_of(const section *cases, record *row) {
    text words = {0};
    for (size_t i = 0; i < cases->key_count; i++) {
        text_item(&words, " ", "%s", record_text(row, cases->keys[i]));
    }
    if (section_varies(cases, "layer") || !words.length) {
        text_item(&words, " ", "%s", record_text(row, "layer"));
    }
    if (section_varies(cases, "label") || section_varies(cases, "params")) {
        text_item(&words, " ", "%s", result_rival(row).text);
    }
    const label title = label_of("%s", text_of(&words));
    text_free(&words);
    return title;
}

static void add_change(const ranking *all, size_t first, size_t end, size_t change, table *grid) {
    table_add(grid, record_text(cell_of(all, 0, change), "what_if"));
    for (size_t column = first; column < end; column++) {
        record *cell = cell_of(all, column, change);
        const double gain = round(1000 * record_number(cell, "gain")) / 10;
        table_add(grid, !isfinite(gain) ? "n/a"
                        : gain == 0     ? "0"
                                    : label_of("%+.1f (%s)", gain, record_text(cell, "rank")).text);
    }
}

/* The columns from `first` up to `end`, in the order of the last of them. */
static table build(const ranking *all, size_t first, size_t end) {
    table grid = {0};
    table_add_column(&grid, "", "what if", ALIGN_LEFT);
    for (size_t column = first; column < end; column++) {
        table_add_column(&grid, "", title_of(&all->cases, all->cases.rows[column]).text,
                         ALIGN_RIGHT);
    }
    table_add(&grid, "MFU as it is");
    for (size_t column = first; column < end; column++) {
        result_add_percent(&grid, all->cases.rows[column], "mfu", true);
    }
    for (size_t rank = 1; rank <= all->changes; rank++) {
        for (size_t change = 0; change < all->changes; change++) {
            if (fmax(record_number(cell_of(all, end - 1, change), "rank"), 1) == (double)rank) {
                add_change(all, first, end, change, &grid);
            }
        }
    }
    return grid;
}

static void show_tables(page *out, const ranking *all) {
    for (size_t first = 0, end; first < all->cases.count; first = end) {
        table grid = build(all, first, end = first + 1);
        for (; end < all->cases.count; end++) {
            table wider = build(all, first, end + 1);
            const bool fits = table_width(&wider) <= PAGE_WIDTH;
            table_free(fits ? &grid : &wider);
            if (!fits) {
                break;
            }
            grid = wider;
        }
        page_table(out, &grid);
    }
}

static void show(page *out, record *const *records, size_t count) {
    view_head(out);
    record **cases = must_allocate(count + 1, sizeof(record *));
    size_t case_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (record_is(records[i], "type", "result")) {
            cases[case_count++] = records[i];
            result_footnotes(out, records[i], false);
        } else {
            page_footnote(out, record_text(records[i], "what_if"),
                          record_text(records[i], "assumes"));
        }
    }
    if (case_count) {
        const ranking all = {section_of(cases, case_count), records, count / case_count - 1};
        section_heading(out, &all.cases);
        page_line(out, "", "Gain in speed, in %%, with its rank%s%s%s",
                  section_varies(&all.cases, "layer") ? "" : ", at the ",
                  section_varies(&all.cases, "layer") ? "" : record_text(*cases, "layer"),
                  section_varies(&all.cases, "layer") ? "" : " layer");
        show_tables(out, &all);
        view_failures(out, records, count);
    }
    free(cases);
}

const view view_what_if = {"what_if", show};

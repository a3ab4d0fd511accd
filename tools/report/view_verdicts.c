/* The tables of `compare`. */
#include "tools/report/section.h"
#include "tools/report/views.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BROKEN = 10 };

static const char *const heading_keys[] = {"model", "phase", "format", "sparsity", NULL};

static const char *side_of(record *item, char letter, const char *field) {
    return record_text(item, label_of("%c_%s", letter, field).text);
}

static void show_files(page *out, record *files) {
    for (const char *letter = "ab"; *letter; letter++) {
        text words = {0};
        for (const char *const *field =
                 (const char *const[]){"source", "cpu", "date", "commit", "tuning", NULL};
             *field; field++) {
            if (*side_of(files, *letter, *field)) {
                text_item(&words, ", ", "%s%s", strcmp(*field, "tuning") ? "" : "tuned by ",
                          side_of(files, *letter, *field));
            }
        }
        page_line(out, *letter == 'a' ? "A" : "B", "%s%s%s", side_of(files, *letter, "file"),
                  words.length ? ": " : "", text_of(&words));
        text_free(&words);
    }
    if (*record_text(files, "differences")) {
        page_line(out, "Differ in", "%s", record_text(files, "differences"));
    }
    if (record_number(files, "outdated_rows") > 0) {
        page_line(out, "Left out", "%s of cases that another build, CPU or tuning ran later",
                  record_is(files, "outdated_rows", "1")
                      ? "1 row"
                      : label_of("%s rows", record_text(files, "outdated_rows")).text);
    }
}

static void add_speedup(table *grid, record *item) {
    const double speedup = record_number(item, "speedup");
    const double low = record_number(item, "speedup_low"),
                 high = record_number(item, "speedup_high");
    table_add_marked(grid, isfinite(speedup) ? label_of("%.2fx", speedup).text : "",
                     isfinite(speedup) && record_flag(item, "contended") ? '!' : 0);
    table_add(grid, isfinite(low + high) ? label_of("%.2f-%.2f", low, high).text : "");
    table_add(grid, record_text(item, "verdict"));
}

static void add_speedup_columns(table *grid, const char *title) {
    table_add_column(grid, "", title, ALIGN_RIGHT);
    table_add_column(grid, "", "interval", ALIGN_RIGHT);
    table_add_column(grid, "", "verdict", ALIGN_LEFT);
}

static void add_side(table *grid, record *row, char letter) {
    const double seconds = record_number(row, label_of("%c_seconds", letter).text);
    const char *status = side_of(row, letter, "status");
    table_add(grid, isfinite(seconds)                    ? label_seconds(seconds).text
                    : strcmp(status, "unsupported") == 0 ? "n/a"
                                                         : status);
}

static void show_cases(page *out, record *const *rows, size_t count) {
    section part = section_of(rows, count);
    for (const char *const *key = (const char *const[]){"name", "layer", "isa", "source", NULL};
         *key && part.key_count < SECTION_MOST_KEYS; key++) {
        if (section_varies(&part, *key)) {
            part.keys[part.key_count++] = *key;
        }
    }
    section_heading(out, &part);
    table grid = {0};
    section_add_key_columns(&part, &grid);
    table_add_column(&grid, "", "provider", ALIGN_LEFT);
    table_add_column(&grid, "", "A", ALIGN_RIGHT);
    table_add_column(&grid, "", "B", ALIGN_RIGHT);
    add_speedup_columns(&grid, "speed-up");
    for (size_t i = 0; i < count; i++) {
        record *row = rows[i];
        section_add_keys(&part, &grid, row);
        table_add(&grid, *record_text(row, "label") ? result_rival(row).text
                                                    : record_text(row, "provider"));
        add_side(&grid, row, 'a');
        add_side(&grid, row, 'b');
        add_speedup(&grid, row);
        if (record_flag(row, "contended")) {
            page_footnote(out, "Mark !", "contended: other work shared the cores in A or in B");
        }
        if (record_is(row, "verdict", "unclear")) {
            page_footnote(out, "Unclear",
                          "the noise hides the answer. Give more --time, or add runs to the files");
        }
    }
    page_table(out, &grid);
}

static void show_broken(page *out, record *const *rows, size_t count) {
    for (size_t i = 0, shown = 0; i < count && shown < MOST_BROKEN; i++) {
        if (record_is(rows[i], "verdict", "broken")) {
            shown++;
            page_gap(out);
            page_line(out, "Broken", "%s, %s %s: %s", record_text(rows[i], "provider"),
                      record_text(rows[i], "format"), record_text(rows[i], "task"),
                      record_text(rows[i], "note"));
            page_command(out, "Rerun", record_text(rows[i], "repro"));
        }
    }
}

static void show_summaries(page *out, record *const *sums, size_t count) {
    static const char *const verdicts[] = {"faster", "slower",  "same", "unclear",
                                           "broken", "missing", "new",  "untimed"};
    enum { ALWAYS_SHOWN = 4 };
    record *all = sums[count - 1];
    page_heading(out, label_of("B against A, where a change counts from %g%%",
                               100 * record_number(all, "threshold"))
                          .text);
    bool shown[COUNT_OF(verdicts)];
    table grid = {0};
    table_add_column(&grid, "", "provider", ALIGN_LEFT);
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        shown[i] = i < ALWAYS_SHOWN || record_number(all, verdicts[i]) > 0;
        if (shown[i]) {
            table_add_column(&grid, "", verdicts[i], ALIGN_RIGHT);
        }
    }
    add_speedup_columns(&grid, "geometric mean");
    for (record *const *sum = sums; sum < sums + count; sum++) {
        table_add(&grid, *sum == all ? "all" : record_text(*sum, "provider"));
        for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
            if (shown[i]) {
                table_add(&grid, record_text(*sum, verdicts[i]));
            }
        }
        add_speedup(&grid, *sum);
    }
    page_table(out, &grid);
}

static bool belong_together(record *a, record *b) {
    bool same = record_same(a, b, "type") && !record_is(a, "type", "comparison_files");
    for (const char *const *key = heading_keys; same && *key; key++) {
        same = record_same(a, b, *key);
    }
    return same;
}

static void show(page *out, record *const *records, size_t count) {
    for (size_t first = 0, end, cases = 0; first < count; first = end) {
        end = first + 1;
        while (end < count && belong_together(records[first], records[end])) {
            end++;
        }
        if (record_is(records[first], "type", "comparison_files")) {
            page_gap(out);
            show_files(out, records[first]);
        } else if (record_is(records[first], "type", "comparison")) {
            show_cases(out, records + first, end - first);
        } else {
            show_broken(out, records + cases, first - cases);
            show_summaries(out, records + first, end - first);
            cases = end;
        }
    }
}

const view view_verdicts = {"comparison", show};

/* Predictions beside measurements: the user's own, or published ones. */
#include "tools/report/section.h"
#include "tools/report/views.h"

#include <math.h>

static void add_share(table *grid, record *row, const char *key, bool with_sign) {
    const double percent = 100 * record_number(row, key);
    table_add(grid,
              isfinite(percent) ? label_of(with_sign ? "%+.1f%%" : "%.1f%%", percent).text : "");
}

static void add_compared(const section *part, record *row, table *grid) {
    section_add_keys(part, grid, row);
    table_add(grid, record_text(row, "layer"));
    table_add(grid, result_rival(row).text);
    result_add_percent(grid, row, "mfu", true);
    const double measured = record_number(row, "measured_mfu");
    table_add(grid, isfinite(measured) ? label_of("%.1f", 100 * measured).text : "");
    add_share(grid, row, "prediction_error", true);
    result_add_seconds(grid, row);
    table_add(grid,
              isfinite(measured) ? label_seconds(record_number(row, "measured_seconds")).text : "");
}

static void show_against(page *out, record *const *rows, size_t count) {
    view_head(out);
    if (!count) {
        return;
    }
    const section part = section_of(rows, count);
    table grid = {0};
    section_add_key_columns(&part, &grid);
    table_add_column(&grid, "", "layer", ALIGN_LEFT);
    table_add_column(&grid, "", "provider", ALIGN_LEFT);
    table_add_column(&grid, "MFU", "predicted", ALIGN_RIGHT);
    table_add_column(&grid, "MFU", "measured", ALIGN_RIGHT);
    table_add_column(&grid, "MFU", "error", ALIGN_RIGHT);
    table_add_column(&grid, "time", "predicted", ALIGN_RIGHT);
    table_add_column(&grid, "time", "measured", ALIGN_RIGHT);
    for (size_t i = 0; i < count; i++) {
        add_compared(&part, rows[i], &grid);
        result_footnotes(out, rows[i], false);
        if (!record_is(rows[i], "measured_isa", "amx")) {
            page_footnote(
                out, "Not AMX",
                label_of("rows measured on %.20s have no error: the prediction is for another unit",
                         record_text(rows[i], "measured_isa"))
                    .text);
        }
    }
    section_heading(out, &part);
    page_table(out, &grid);
    view_failures(out, rows, count);
}

const view view_against = {"result", show_against};

static void add_number(table *grid, record *row, const char *key) {
    const double value = record_number(row, key);
    table_add(grid,
              isfinite(value) ? label_of(fabs(value) < 1e3 ? "%.4g" : "%.0f", value).text : "");
}

static void show_points(page *out, record *const *rows, size_t count) {
    static const char *const names[] = {"variant", "m", "n", "k", "metric"};
    table grid = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        table_add_column(&grid, "", names[i], names[i][1] ? ALIGN_LEFT : ALIGN_RIGHT);
    }
    table_add_column(&grid, "", "predicted", ALIGN_RIGHT);
    table_add_column(&grid, "", "published", ALIGN_RIGHT);
    table_add_column(&grid, "", "error", ALIGN_RIGHT);
    table_add_column(&grid, "", "", ALIGN_WRAP);
    for (record *const *row = rows; row < rows + count; row++) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            table_add(&grid, record_text(*row, names[i]));
        }
        add_number(&grid, *row, "predicted");
        add_number(&grid, *row, "value");
        add_share(&grid, *row, "error", true);
        table_add(&grid, record_is(*row, "status", "ok") ? "" : record_text(*row, "note"));
    }
    page_heading(
        out,
        label_of("%s on %s", record_text(*rows, "experiment"), record_text(*rows, "machine")).text);
    page_table(out, &grid);
}

static void show_summaries(page *out, record *const *rows, size_t count) {
    static const char *const keys[] = {"median", "ninth_decile", "worst", "within_15"};
    static const char *const titles[] = {"median", "9 in 10", "worst", "within 15%"};
    table grid = {0};
    table_add_column(&grid, "", "experiment", ALIGN_LEFT);
    table_add_column(&grid, "", "rows", ALIGN_RIGHT);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        table_add_column(&grid, "", titles[i], ALIGN_RIGHT);
    }
    for (record *const *row = rows; row < rows + count; row++) {
        const char *experiment = record_text(*row, "experiment");
        table_add(&grid, *experiment ? experiment : "all GEMMs");
        table_add(&grid, record_text(*row, "rows"));
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            add_share(&grid, *row, keys[i], false);
        }
    }
    page_heading(out, "The size of the errors");
    page_table(out, &grid);
}

static bool together(record *a, record *b) {
    return record_same(a, b, "type") &&
           (!record_is(a, "type", "validation") ||
            (record_same(a, b, "experiment") && record_same(a, b, "machine")));
}

static void show_validation(page *out, record *const *rows, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && together(rows[first], rows[end])) {
            end++;
        }
        (record_is(rows[first], "type", "validation") ? show_points : show_summaries)(
            out, rows + first, end - first);
    }
}

const view view_validation = {"validation", show_validation};

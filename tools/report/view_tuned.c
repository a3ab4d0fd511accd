/* The table of `tune`: a shape a row. */
#include "tools/report/section.h"
#include "tools/report/views.h"

#include <math.h>

static label shape_of(record *row) {
    if (!*record_text(row, "m")) {
        return label_of("%sx%s after %s", record_text(row, "batch"), record_text(row, "tokens"),
                        record_text(row, "context"));
    }
    return label_of("%sx%sx%s", record_text(row, "m"), record_text(row, "n"),
                    record_text(row, "k"));
}

static void add_outcome(table *grid, record *row) {
    const char *settings = record_text(row, "settings");
    const bool timed = isfinite(record_number(row, "gain"));
    table_add(grid, timed && *settings ? label_of("%.2fx", record_number(row, "gain")).text : "");
    if (!record_is(row, "status", "ok")) {
        table_add(grid, record_is(row, "status", "unsupported") ? "n/a" : "nothing");
    } else if (record_flag(row, "confirmed")) {
        table_add(grid, settings);
    } else {
        table_add(grid, !timed      ? "nothing: not timed"
                        : *settings ? "the defaults: not confirmed"
                                    : "the defaults");
    }
}

static void show_heading(page *out, record *first) {
    text words = {0};
    for (const char *const *key = (const char *const[]){"model", "phase", "format", NULL}; *key;
         key++) {
        if (*record_text(first, *key)) {
            text_item(&words, ", ", "%s", record_text(first, *key));
        }
    }
    if (*record_text(first, "sparsity") && !record_is(first, "sparsity", "dense")) {
        text_add(&words, " %s", record_text(first, "sparsity"));
    }
    page_heading(out, text_of(&words));
    text_free(&words);
}

static void show(page *out, record *const *rows, size_t count) {
    view_head(out);
    if (!count) {
        return;
    }
    const section part = {.rows = rows, .count = count};
    const bool named = *record_text(*rows, "name"), teams = section_varies(&part, "threads");
    const bool decode = record_is(*rows, "phase", "decode");
    show_heading(out, *rows);
    table grid = {0};
    table_add_column(&grid, "", named ? "operator" : "layer", ALIGN_LEFT);
    table_add_column(&grid, "", "MxNxK", ALIGN_LEFT);
    if (teams) {
        table_add_column(&grid, "", "threads", ALIGN_RIGHT);
    }
    table_add_column(&grid, "defaults", "time", ALIGN_RIGHT);
    table_add_column(&grid, "defaults", decode ? "% of memory" : "MFU %", ALIGN_RIGHT);
    table_add_column(&grid, "", "tried", ALIGN_RIGHT);
    table_add_column(&grid, "", "gain", ALIGN_RIGHT);
    table_add_column(&grid, "", "saved", ALIGN_WRAP);
    for (size_t i = 0; i < count; i++) {
        record *row = rows[i];
        const double seconds = record_number(row, "default_seconds");
        table_add(&grid, record_text(row, named ? "name" : "layer"));
        table_add(&grid, shape_of(row).text);
        if (teams) {
            table_add(&grid, record_text(row, "threads"));
        }
        table_add(&grid, isfinite(seconds) ? label_seconds(seconds).text : "");
        result_add_percent(&grid, row, decode ? "default_bandwidth_util" : "default_mfu", true);
        table_add(&grid, record_text(row, "candidates"));
        add_outcome(&grid, row);
        if (record_flag(row, "contended")) {
            page_footnote(out, "Note",
                          "other work shared the cores, so tune again when it is quiet");
        }
    }
    page_table(out, &grid);
    for (size_t i = 0; i < count; i++) {
        if (!record_is(rows[i], "status", "ok")) {
            page_line(out, record_text(rows[i], "status"), "%s: %s", shape_of(rows[i]).text,
                      record_text(rows[i], "note"));
        }
    }
}

const view view_tuned = {"tuning", show};

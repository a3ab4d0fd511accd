/* The tables of `import`: a log's totals, ops and shapes; and those shapes as measured here. */
#include "tools/report/section.h"
#include "tools/report/views.h"

#include <math.h>
#include <string.h>

enum { MOST_SHOWN = 20 };

static label percent_of(record *item, const char *key) {
    const double value = record_number(item, key);
    return isfinite(value) ? label_of("%.1f", 100 * value) : (label){""};
}

static label shape_of(record *row) {
    if (record_is(row, "task", "model")) {
        return label_of("%s after %s", record_text(row, "tokens"), record_text(row, "context"));
    }
    const char *name = record_text(row, "name");
    if (!*record_text(row, "m")) {
        return label_of("%.40s", *name ? name : "?");
    }
    const bool batched = !*name && record_number(row, "batch") > 1;
    return label_of("%s%s%sx%sx%s", batched ? record_text(row, "batch") : name,
                    batched ? " of "
                    : *name ? " "
                            : "",
                    record_text(row, "m"), record_text(row, "n"), record_text(row, "k"));
}

static void show_totals(page *out, record *log) {
    text head = {0};
    text_add(&head, "%s: imported from %s", record_text(log, "file"), record_text(log, "provider"));
    if (*record_text(log, "version")) {
        text_add(&head, " %s", record_text(log, "version"));
    }
    page_heading(out, text_of(&head));
    text_free(&head);
    if (*record_text(log, "cpu")) {
        page_line(out, "CPU", "%s", record_text(log, "cpu"));
    }
    page_line(out, "Lines", "%s, of which %s headers or untimed, and %s skipped (%s damaged)",
              record_text(log, "lines"), record_text(log, "untimed_lines"),
              record_text(log, "skipped_lines"), record_text(log, "damaged_lines"));
    const double reorders = record_number(log, "reorder_share");
    page_line(out, "Time", "%s in %s timed calls; %.1f%% of it in reorders",
              label_seconds(record_number(log, "total_ms") / 1e3).text,
              record_text(log, "exec_lines"), isfinite(reorders) ? 100 * reorders : 0);
    if (record_number(log, "gemm_lines") > 0) {
        page_line(out, "Matmuls",
                  "%s: %s on AMX, %s on a reference, %s of unknown size; %.6g GFLOP",
                  record_text(log, "gemm_lines"), record_text(log, "amx_lines"),
                  record_text(log, "reference_lines"), record_text(log, "unsized_lines"),
                  record_number(log, "gemm_flops") / 1e9);
    }
    if (*record_text(log, "peak")) {
        page_line(out, "Peak", "%s", record_text(log, "peak"));
    }
}

static void show_rest(page *out, size_t count, const char *what) {
    if (count > MOST_SHOWN) {
        page_line(out, "", "... and %zu more %s, which -o jsonl lists", count - MOST_SHOWN, what);
    }
}

static void add_columns(table *grid, const char *const *titles, size_t count, size_t words) {
    for (size_t i = 0; i < count; i++) {
        table_add_column(grid, "", titles[i], i < words ? ALIGN_LEFT : ALIGN_RIGHT);
    }
}

static void show_ops(page *out, record *const *ops, size_t count) {
    static const char *const titles[] = {"op", "calls", "time", "% of time"};
    table grid = {0};
    add_columns(&grid, titles, COUNT_OF(titles), 1);
    for (size_t i = 0; i < count && i < MOST_SHOWN; i++) {
        table_add(&grid, record_text(ops[i], "op"));
        table_add(&grid, record_text(ops[i], "calls"));
        result_add_seconds(&grid, ops[i]);
        table_add(&grid, percent_of(ops[i], "share").text);
    }
    page_gap(out);
    page_table(out, &grid);
    show_rest(out, count, "ops");
}

static void show_shapes(page *out, record *const *rows, size_t count) {
    const bool whole = record_is(*rows, "task", "model");
    const char *const titles[] = {whole ? "tokens" : "MxNxK",
                                  "format",
                                  whole ? "threads" : "calls",
                                  whole ? "time" : "median",
                                  whole ? "tokens/s" : "% of time",
                                  "GFLOP/s",
                                  "MFU %"};
    table grid = {0};
    add_columns(&grid, titles, COUNT_OF(titles), 2);
    table_add_column(&grid, "", whole ? "test" : "implementation", ALIGN_WRAP);
    for (size_t i = 0; i < count && i < MOST_SHOWN; i++) {
        record *row = rows[i];
        const double rate = record_number(row, "flops") / record_number(row, "seconds") / 1e9;
        const char *op = record_text(row, "op");
        table_add(&grid, shape_of(row).text);
        table_add(&grid, record_text(row, "format"));
        table_add(&grid, record_text(row, whole ? "threads" : "calls"));
        result_add_seconds(&grid, row);
        table_add(&grid, whole ? label_of("%.1f", record_number(row, "tokens_per_second")).text
                               : percent_of(row, "share").text);
        table_add(&grid, isfinite(rate) ? label_of("%.1f", rate).text : "");
        table_add(&grid, percent_of(row, "mfu").text);
        if (whole) {
            text test = {0};
            text_add(&test, "%s, %s, %s", op, record_text(row, "name"), record_text(row, "impl"));
            table_add(&grid, text_of(&test));
            text_free(&test);
            continue;
        }
        const bool names_op = strcmp(op, "convolution") == 0 || !*record_text(row, "impl");
        table_add(&grid, label_of("%s%s%s", names_op ? op : "",
                                  names_op && *record_text(row, "impl") ? " " : "",
                                  record_text(row, "impl"))
                             .text);
    }
    page_gap(out);
    page_table(out, &grid);
    show_rest(out, count, "shapes");
}

static void show_warnings(page *out, record *log, record *const *rows, size_t count) {
    text notes = {0};
    size_t warned = 0;
    bool spaced = false;
    for (size_t i = 0; i < count; i++) {
        text_items_once(&notes, "; ", record_text(rows[i], "note"));
        if (*record_text(rows[i], "warning") && warned++ < MOST_SHOWN) {
            if (!spaced) {
                page_gap(out);
                spaced = true;
            }
            page_line(out, "Warning", "%s %s %s %s: %s", record_text(rows[i], "format"),
                      record_text(rows[i], "op"), shape_of(rows[i]).text,
                      record_text(rows[i], "warning"), record_text(rows[i], "impl"));
        }
    }
    show_rest(out, warned, "warnings");
    if (!spaced && (notes.length || *record_text(log, "warnings"))) {
        page_gap(out);
    }
    for (const char *at = record_text(log, "warnings"); *at;) {
        const size_t length = strcspn(at, ";");
        page_line(out, "Warning", "%.*s", (int)length, at);
        at += length + strspn(at + length, "; ");
    }
    if (notes.length) {
        page_line(out, "Note", "%s", text_of(&notes));
    }
    text_free(&notes);
}

static bool same_shape(record *a, record *b) {
    return record_same(a, b, "m") && record_same(a, b, "n") && record_same(a, b, "k") &&
           record_same(a, b, "format") && record_same(a, b, "cache");
}

static void show_measured(page *out, record *const *rows, size_t count) {
    static const char *const titles[] = {"MxNxK",      "format", "provider", "cache",
                                         "in the log", "here",   "MFU %",    "speed-up"};
    page_heading(out, label_of("The heaviest shapes, %s here: op layer, %s, threads %s",
                               record_text(*rows, "source"), record_text(*rows, "isa"),
                               record_text(*rows, "threads"))
                          .text);
    page_line(out, "CPU", "%s", record_text(out->context, "cpu"));
    page_gap(out);
    table grid = {0};
    add_columns(&grid, titles, COUNT_OF(titles), 4);
    for (size_t i = 0; i < count; i++) {
        record *row = rows[i], *peer = NULL;
        for (size_t other = i + 1; other < count && !peer && same_shape(row, rows[other]);
             other++) {
            peer = rows[other];
        }
        const bool first = i == 0 || !same_shape(row, rows[i - 1]);
        table_add(&grid, first ? shape_of(row).text : "");
        table_add(&grid, record_text(row, "format"));
        table_add(&grid, result_rival(row).text);
        table_add(&grid, record_text(row, "cache"));
        table_add(&grid, first ? label_seconds(record_number(row, "log_seconds")).text : "");
        result_add_seconds(&grid, row);
        result_add_percent(&grid, row, "mfu", true);
        result_add_speedup(&grid, first ? row : NULL, peer);
        result_footnotes(out, row, true);
    }
    page_table(out, &grid);
    view_failures(out, rows, count);
}

static size_t run_of(record *const *records, size_t count, const char *type) {
    size_t length = 0;
    while (length < count && record_is(records[length], "type", type)) {
        length++;
    }
    return length;
}

static void show(page *out, record *const *records, size_t count) {
    while (count) {
        record *log = run_of(records, count, "import") ? *records : NULL;
        const size_t head = log != NULL, ops = run_of(records + head, count - head, "op_time");
        record *const *rows = records + head + ops;
        const size_t shapes = run_of(rows, count - head - ops, "result");
        if (log) {
            show_totals(out, log);
        }
        if (ops && !(shapes && record_is(*rows, "task", "model"))) {
            show_ops(out, records + head, ops);
        }
        if (shapes) {
            (record_is(*rows, "source", "imported") ? show_shapes : show_measured)(out, rows,
                                                                                   shapes);
        }
        if (log) {
            show_warnings(out, log, rows, shapes);
        }
        const size_t shown = head + ops + shapes ? head + ops + shapes : 1;
        records += shown;
        count -= shown;
    }
}

const view view_imported = {"result", show};

/* The report of `check`: variants down, formats across, and then whatever was found. */
#include "tools/report/views.h"

#include <stdlib.h>

typedef struct {
    size_t right, unsupported, bad;
} tally;

/* One record for each value of a field, in order of appearance. */
typedef struct {
    record **firsts;
    size_t count;
} distinct;

static size_t place_in(distinct *seen, record *row, const char *key) {
    size_t at = 0;
    while (at < seen->count && !record_same(seen->firsts[at], row, key)) {
        at++;
    }
    if (at == seen->count) {
        seen->firsts = must_grow(seen->firsts, seen->count, sizeof(record *));
        seen->firsts[seen->count++] = row;
    }
    return at;
}

static void count_in(tally *sum, record *row) {
    if (record_is(row, "status", "ok")) {
        sum->right++;
    } else if (record_is(row, "status", "unsupported")) {
        sum->unsupported++;
    } else {
        sum->bad++;
    }
}

static label tally_label(tally sum) {
    if (sum.bad) {
        return label_of("%zu of %zu BAD", sum.bad, sum.bad + sum.right);
    }
    return sum.right ? label_of("%zu ok", sum.right) : label_of("%s", sum.unsupported ? "n/a" : "");
}

static tally show_counts(page *out, record *const *rows, size_t count) {
    distinct variants = {0}, formats = {0};
    for (size_t i = 0; i < count; i++) {
        place_in(&variants, rows[i], "label");
        place_in(&formats, rows[i], "format");
    }
    tally total = {0}, *cells = must_allocate(variants.count * formats.count, sizeof *cells);
    for (size_t i = 0; i < count; i++) {
        const size_t variant = place_in(&variants, rows[i], "label");
        count_in(&cells[variant * formats.count + place_in(&formats, rows[i], "format")], rows[i]);
        count_in(&total, rows[i]);
        if (record_is(rows[i], "status", "unsupported")) {
            page_footnote(out, "Skipped", record_text(rows[i], "note"));
        }
    }
    table grid = {0};
    table_add_column(&grid, "", "provider", ALIGN_LEFT);
    for (size_t format = 0; format < formats.count; format++) {
        table_add_column(&grid, "", record_text(formats.firsts[format], "format"), ALIGN_RIGHT);
    }
    for (size_t variant = 0; variant < variants.count; variant++) {
        table_add(&grid, record_text(variants.firsts[variant], "label"));
        for (size_t format = 0; format < formats.count; format++) {
            table_add(&grid, tally_label(cells[variant * formats.count + format]).text);
        }
    }
    page_table(out, &grid);
    free(cells);
    free(variants.firsts);
    free(formats.firsts);
    return total;
}

static void show_hazard(page *out, record *hazard) {
    const bool is_error = record_is(hazard, "severity", "error");
    page_gap(out);
    page_line(out, is_error ? "Error" : "Warning", "%s:%s: %s: %s", record_text(hazard, "file"),
              record_text(hazard, "line"), record_text(hazard, "hazard"),
              record_text(hazard, "cause"));
    if (!is_error) {
        page_line(out, "Cost", "%s", record_text(hazard, "cost"));
    }
    page_line(out, "Seen", "%s time%s, in %s", record_text(hazard, "count"),
              record_is(hazard, "count", "1") ? "" : "s", record_text(hazard, "kernels"));
}

static void show(page *out, record *const *records, size_t count) {
    view_head(out);
    size_t results = 0, errors = 0;
    while (results < count && record_is(records[results], "type", "result")) {
        results++;
    }
    if (!results) {
        return;
    }
    page_heading(
        out,
        label_of("Cases checked against FP64, with seed %s", record_text(*records, "seed")).text);
    const tally total = show_counts(out, records, results);
    view_failures(out, records, results);
    for (size_t i = results; i < count; i++) {
        show_hazard(out, records[i]);
        errors += record_is(records[i], "severity", "error");
    }
    page_gap(out);
    page_line(out, "Cases", "%zu right, %zu wrong or failed, %zu unsupported", total.right,
              total.bad, total.unsupported);
    size_t compared = 0, identical = 0;
    for (size_t i = 0; i < results; i++) {
        compared += record_number(records[i], "model_difference") >= 0;
        identical += record_number(records[i], "model_difference") == 0;
    }
    if (compared) {
        page_line(out, "Model", "%zu compared with the tile model, %zu identical", compared,
                  identical);
    }
    if (record_is(*records, "isa", "model")) {
        page_line(out, "Hazards", "%s, %s", label_count((long long)errors, "error").text,
                  label_count((long long)(count - results - errors), "warning").text);
    }
}

const view view_check = {"result", show};

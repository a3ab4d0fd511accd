/* A section of `chain` or `gemm`: its heading, its roofs, and the layout that suits it. */
#include "tools/report/section.h"
#include "tools/report/views.h"

#include <math.h>

void section_heading(page *out, const section *part) {
    static const char *const task_keys[] = {"tokens", "context", "batch", "threads", "cache", NULL};
    static const char *const gemm_keys[] = {"m", "n", "k", "threads", "layer", "cache", NULL};
    record *first = *part->rows;
    const bool is_gemm = record_is(first, "task", "gemm");
    text words = {0}, sizes = {0};
    for (const char *const *key = is_gemm ? gemm_keys : task_keys; *key; key++) {
        if (!section_varies(part, *key)) {
            text_item(&sizes, ", ", "%s %s", *key, record_text(first, *key));
        }
    }
    if (!is_gemm) {
        text_add(&words, "%s, %s", record_text(first, "model"), record_text(first, "phase"));
    }
    text_item(&words, ", ", "%s", result_format(first).text);
    if (sizes.length) {
        text_add(&words, ": %s", text_of(&sizes));
    }
    if (record_is(first, "source", "predicted")) {
        text_add(&words, " (predicted)");
    }
    page_heading(out, text_of(&words));
    text_free(&words);
    text_free(&sizes);
}

/* "98" or "96-99": the range of a field over the rows that have the same `like` as `model`. */
static label range_of(const section *part, const char *key, record *model, const char *like,
                      int decimals) {
    double low = NAN, high = NAN;
    for (size_t i = 0; i < part->count; i++) {
        if (record_same(model, part->rows[i], like)) {
            low = fmin(low, record_number(part->rows[i], key));
            high = fmax(high, record_number(part->rows[i], key));
        }
    }
    return high > 1.02 * low ? label_of("%.*f-%.*f", decimals, low, decimals, high)
                             : label_of("%.*f", decimals, high);
}

/* Names the peak of the first task; others of another type have theirs in a footnote. */
static void show_roofs(page *out, const section *part, record *timed) {
    const label peak = label_of("%s GFLOP/s (%s at %s GHz)",
                                range_of(part, "peak_gflops", timed, "peak_instruction", 0).text,
                                record_text(timed, "peak_instruction"),
                                range_of(part, "clock_ghz", timed, "peak_instruction", 1).text);
    const label memory = range_of(part, "bandwidth_gbs", timed, "source", 1);
    if (part->decode) {
        page_line(out, "", "%% of the memory's %s GB/s; MFU in %% of %s", memory.text, peak.text);
    } else {
        page_line(out, "", "MFU in %% of %s; memory gives %s GB/s", peak.text, memory.text);
    }
    for (size_t i = 0; i < part->count; i++) {
        record *row = part->rows[i];
        if (isfinite(record_number(row, "mfu")) && !record_same(timed, row, "peak_instruction")) {
            page_footnote(out, label_of("Peak, %s", record_text(row, "format")).text,
                          label_of("%s has that of %s", record_text(row, "task"),
                                   record_text(row, "peak_instruction"))
                              .text);
        }
    }
}

static table as_checked(const section *part) {
    table grid = {0};
    section_add_key_columns(part, &grid);
    table_add_column(&grid, "", "layer", ALIGN_LEFT);
    table_add_column(&grid, "", "provider", ALIGN_LEFT);
    table_add_column(&grid, "", "status", ALIGN_LEFT);
    table_add_column(&grid, "", "error", ALIGN_RIGHT);
    table_add_column(&grid, "", "implementation", ALIGN_WRAP);
    for (size_t i = 0; i < part->count; i++) {
        record *row = part->rows[i];
        const double error = record_number(row, "error");
        section_add_keys(part, &grid, row);
        table_add(&grid, record_text(row, "layer"));
        table_add(&grid, result_rival(row).text);
        table_add(&grid, record_text(row, "status"));
        table_add(&grid, !isfinite(error) ? "" : error == 0 ? "0" : label_of("%.1e", error).text);
        text impl = {0};
        text_add(&impl, "%s%s", record_text(row, "impl"),
                 record_flag(row, "missed_amx") ? " (no AMX)" : "");
        table_add(&grid, text_of(&impl));
        text_free(&impl);
    }
    return grid;
}

/* The one case of --iterations, which has no peak and so no MFU. */
static table as_profiled(record *row, record *context) {
    static const char *const titles[] = {"task", "layer", "provider", "calls", "time", "GFLOP/s"};
    table grid = {0};
    for (size_t i = 0; i < COUNT_OF(titles); i++) {
        table_add_column(&grid, "", titles[i], i < 3 ? ALIGN_LEFT : ALIGN_RIGHT);
    }
    const double rate = record_number(row, "flops") / record_number(row, "seconds");
    table_add(&grid, record_text(row, "task"));
    table_add(&grid, record_text(row, "layer"));
    table_add(&grid, result_rival(row).text);
    table_add(&grid, record_text(context, "iterations"));
    result_add_seconds(&grid, row);
    table_add(&grid, label_of("%.1f", rate / 1e9).text);
    return grid;
}

void view_failures(page *out, record *const *rows, size_t count) {
    enum { MOST_SHOWN = 10 };
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        const bool wrong = record_is(rows[i], "status", "wrong");
        const bool failed =
            record_is(rows[i], "status", "failed") || record_is(rows[i], "status", "timeout");
        if ((wrong || failed) && failures++ < MOST_SHOWN) {
            page_gap(out);
            page_line(out, wrong ? "Wrong" : "Failed", "%s, %s %s at the %s layer: %s",
                      result_rival(rows[i]).text, result_format(rows[i]).text,
                      record_text(rows[i], "task"), record_text(rows[i], "layer"),
                      record_text(rows[i], "note"));
            page_command(out, "Rerun", record_text(rows[i], "repro"));
        }
    }
    if (failures > MOST_SHOWN) {
        page_line(out, "", "... and %zu more, which -o jsonl lists", failures - MOST_SHOWN);
    }
}

static void show(page *out, record *const *rows, size_t count) {
    view_head(out);
    if (!count) {
        return;
    }
    const section part = section_of(rows, count);
    record *timed = NULL;
    for (size_t i = count; i-- > 0;) {
        timed = isfinite(record_number(rows[i], "seconds")) ? rows[i] : timed;
    }
    section_heading(out, &part);
    table grid = {0};
    if (!timed) {
        grid = as_checked(&part);
    } else if (record_number(out->context, "iterations") > 0) {
        grid = as_profiled(timed, out->context);
    } else {
        show_roofs(out, &part, timed);
        if (!record_is(timed, "task", "gemm")) {
            grid = section_as_chain(&part);
        }
        if (!grid.column_count) {
            grid = section_as_list(&part);
        }
    }
    page_table(out, &grid);
    if (timed && record_is(timed, "source", "predicted")) {
        section_show_stalls(out, &part);
    }
    section_show_counters(out, &part);
    if (record_flag(out->context, "show_benchdnn")) {
        section_show_benchdnn(out, &part);
    }
    if (record_is(out->context, "source", "measured") && !record_flag(out->context, "amx")) {
        out->closing =
            "No AMX here. `amx-mfu predict --machine xeon-8580` predicts this table for a Xeon.";
    }
    view_failures(out, rows, count);
    for (size_t i = 0; i < count; i++) {
        result_footnotes(out, rows[i], timed != NULL);
    }
}

const view view_results = {"result", show};

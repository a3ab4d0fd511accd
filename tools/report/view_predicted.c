/* What predicted results have beside the usual table: their head, and the matrix unit's stalls. */
#include "tools/report/section.h"
#include "tools/report/views.h"
#include "tools/timing/timing.h"

#include <math.h>

void view_predicted_head(page *out) {
    record *context = out->context;
    const char *scale = record_text(context, "scale");
    page_line(out, "Machine", "%s: %s%s%s", record_text(context, "machine"),
              record_text(context, "cpu"), *scale ? "; scaled by " : "", scale);
    page_line(out, "Predicted", "nothing was measured; the clock is assumed to be %.2f GHz",
              record_number(context, "clock_ghz"));
    page_line(out, "Error",
              "median %.1f%% over %s published one-core GEMMs, and %.0f%% of them within 15%%",
              100 * record_number(context, "validation_error"),
              record_text(context, "validation_rows"),
              100 * record_number(context, "validation_within_15"));
}

static label key_of(timing_stall stall) { return label_of("stall_%s", timing_stall_name(stall)); }

static bool matters(double share) { return share >= 0.005; }

static void show_line(page *out, record *row) {
    text causes = {0};
    bool shown[TIMING_STALLS] = {false};
    for (;;) {
        timing_stall worst = TIMING_STALLS;
        double most = 0;
        for (timing_stall stall = 0; stall < TIMING_STALLS; stall++) {
            const double share = record_number(row, key_of(stall).text);
            if (!shown[stall] && share > most) {
                worst = stall;
                most = share;
            }
        }
        if (!matters(most)) {
            break;
        }
        shown[worst] = true;
        text_item(&causes, ", ", "%s %.1f%%", timing_stall_name(worst), 100 * most);
    }
    page_line(out, "Stalls", "%s, %s layer: %s",
              record_is(row, "task", "gemm") ? result_rival(row).text : record_text(row, "task"),
              record_text(row, "layer"), causes.length ? text_of(&causes) : "next to none");
    page_footnote(
        out, "Stalls",
        "shares of the time in which the matrix unit waited. --stalls shows every case's");
    text_free(&causes);
}

static void add_names(const section *part, record *row, table *grid) {
    const bool rivals = section_varies(part, "label") || section_varies(part, "params");
    if (!row) {
        section_add_key_columns(part, grid);
        table_add_column(grid, "", "layer", ALIGN_LEFT);
    } else {
        section_add_keys(part, grid, row);
        table_add(grid, record_text(row, "layer"));
    }
    if (rivals && !row) {
        table_add_column(grid, "", "provider", ALIGN_LEFT);
    } else if (rivals) {
        table_add(grid, result_rival(row).text);
    }
}

static void show_causes(page *out, const section *part) {
    bool used[TIMING_STALLS] = {false};
    table grid = {0};
    add_names(part, NULL, &grid);
    table_add_column(&grid, "", "busy", ALIGN_RIGHT);
    for (timing_stall stall = 0; stall < TIMING_STALLS; stall++) {
        for (size_t i = 0; i < part->count; i++) {
            used[stall] |= matters(record_number(part->rows[i], key_of(stall).text));
        }
        if (used[stall]) {
            table_add_column(&grid, "", timing_stall_name(stall), ALIGN_RIGHT);
        }
    }
    for (size_t i = 0; i < part->count; i++) {
        add_names(part, part->rows[i], &grid);
        result_add_percent(&grid, part->rows[i], "busy", false);
        for (timing_stall stall = 0; stall < TIMING_STALLS; stall++) {
            if (used[stall]) {
                result_add_percent(&grid, part->rows[i], key_of(stall).text, false);
            }
        }
    }
    page_heading(out, "Why the busiest core's matrix unit waited, in % of the time");
    page_table(out, &grid);
}

static void show_sites(page *out, const section *part) {
    table grid = {0};
    add_names(part, NULL, &grid);
    table_add_column(&grid, "", "code", ALIGN_WRAP);
    for (size_t i = 0; i < part->count; i++) {
        add_names(part, part->rows[i], &grid);
        table_add(&grid, record_text(part->rows[i], "stall_sites"));
    }
    page_heading(out, "Where it waited the longest");
    page_table(out, &grid);
}

void section_show_stalls(page *out, const section *part) {
    if (record_flag(out->context, "stalls")) {
        show_causes(out, part);
        show_sites(out, part);
        return;
    }
    /* Of the last problem, the fastest at its last layer. */
    record *last = part->rows[part->count - 1], *best = NULL;
    for (size_t i = 0; i < part->count; i++) {
        record *row = part->rows[i];
        if (section_same_problem(part, row, last) && record_same(row, last, "layer") &&
            record_number(row, "mfu") > (best ? record_number(best, "mfu") : 0)) {
            best = row;
        }
    }
    if (best) {
        show_line(out, best);
    }
}

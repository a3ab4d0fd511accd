/* One case of explain: its chain and waterfall as bars, its roof, and what would help. */
#include "tools/report/section.h"
#include "tools/report/views.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BAR_WIDTH = 50 };

/* Records of one type that follow one another. */
typedef struct {
    record *const *at;
    size_t count;
} run_of;

static run_of records_of(record *const *records, size_t count, const char *type) {
    run_of found = {records, 0};
    while (found.at < records + count && !record_is(*found.at, "type", type)) {
        found.at++;
    }
    while (found.at + found.count < records + count &&
           record_is(found.at[found.count], "type", type)) {
        found.count++;
    }
    return found;
}

static bool takes_colour(const page *out) {
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return out->style == output_table.style && isatty(fileno(out->stream)) &&
           !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static int cells(double share) {
    return isfinite(share) ? (int)lround(BAR_WIDTH * fmin(fmax(share, 0), 1)) : 0;
}

static void add_cells(text *bar, char sign, int count, const char *colour) {
    text_add(bar, "%s", count > 0 && colour ? colour : "");
    for (int i = 0; i < count; i++) {
        text_add(bar, "%c", sign);
    }
    text_add(bar, "%s", count > 0 && colour ? "\033[0m" : "");
}

/* What is kept as '=', then what is lost as '#' or won as '+'. The signs need no colour. */
static void add_bar(const page *out, table *grid, double before, double after) {
    const bool colour = takes_colour(out), won = after > before;
    const int kept = cells(fmin(before, after));
    text bar = {0};
    add_cells(&bar, '=', kept, colour ? "\033[34m" : NULL);
    add_cells(&bar, won ? '+' : '#', cells(fmax(before, after)) - kept,
              colour ? (won ? "\033[36m" : "\033[33m") : NULL);
    table_add(grid, text_of(&bar));
    text_free(&bar);
}

static label points(double share, bool with_sign) {
    /* Adding zero turns -0.0 into 0.0. */
    const double rounded = round(1000 * share) / 10 + 0.0;
    return isfinite(share) ? label_of(with_sign ? "%+.1f" : "%.1f", rounded) : (label){0};
}

/* The figure, and its interval. */
static void add_points(page *out, table *grid, record *row, const char *key, bool with_sign) {
    const double low = record_number(row, label_of("%s_low", key).text);
    const double high = record_number(row, label_of("%s_high", key).text);
    const bool unsure = low < 0 && high > 0;
    table_add_marked(grid, points(record_number(row, key), with_sign).text, unsure ? '*' : 0);
    if (unsure) {
        page_footnote(out, "Mark *", "cannot be told from zero. More --time narrows the interval");
    }
    table_add(grid,
              isfinite(low) && low != high
                  ? label_of("%s to %s", points(low, false).text, points(high, false).text).text
                  : "");
}

static void show_chain(page *out, run_of layers) {
    table grid = {0};
    table_add_column(&grid, "", "layer", ALIGN_LEFT);
    table_add_column(&grid, "", "MFU", ALIGN_RIGHT);
    table_add_column(&grid, "", "time", ALIGN_RIGHT);
    table_add_column(&grid, "", "", ALIGN_LEFT);
    for (record *const *row = layers.at; row < layers.at + layers.count; row++) {
        table_add(&grid, record_text(*row, "layer"));
        result_add_percent(&grid, *row, "mfu", true);
        result_add_seconds(&grid, *row);
        add_bar(out, &grid, record_number(*row, "mfu"), record_number(*row, "mfu"));
        result_footnotes(out, *row, true);
    }
    page_table(out, &grid);
}

static void show_waterfall(page *out, run_of losses) {
    table grid = {0};
    table_add_column(&grid, "", "lost to", ALIGN_LEFT);
    table_add_column(&grid, "", "points", ALIGN_RIGHT);
    table_add_column(&grid, "", record_is(*losses.at, "source", "measured") ? "interval" : "",
                     ALIGN_RIGHT);
    table_add_column(&grid, "", "left", ALIGN_RIGHT);
    table_add_column(&grid, "", "", ALIGN_LEFT);
    double left = 1;
    for (record *const *row = losses.at; row < losses.at + losses.count; row++) {
        const double lost = record_number(*row, "points");
        if (*record_text(*row, "experiment")) {
            table_add(&grid, record_text(*row, "cause"));
            add_points(out, &grid, *row, "points", false);
            table_add(&grid, points(left - lost, false).text);
            add_bar(out, &grid, left, left - lost);
        }
        left -= lost;
    }
    page_gap(out);
    page_table(out, &grid);
}

static void show_roofs(page *out, run_of roofs) {
    text all = {0};
    const char *limit = NULL;
    for (record *const *row = roofs.at; row < roofs.at + roofs.count; row++) {
        const char *name = record_text(*row, "roof");
        text_item(&all, ", ", "%s %.0f%%", name, 100 * record_number(*row, "share"));
        limit = record_flag(*row, "limits") ? name : limit;
    }
    if (limit) {
        const bool unit = strcmp(limit, "matrix") == 0 || strcmp(limit, "vector") == 0;
        page_gap(out);
        page_line(out, "Roof", "%s%s%s. Of the task's time, each needs: %s", unit ? "the " : "",
                  limit, unit ? " unit" : "", text_of(&all));
    }
    text_free(&all);
}

static void show_remedies(page *out, run_of remedies, bool applied) {
    table grid = {0};
    table_add_column(&grid, "", applied ? "done already" : "what might help", ALIGN_LEFT);
    table_add_column(&grid, "", "points", ALIGN_RIGHT);
    table_add_column(&grid, "", record_is(out->context, "source", "measured") ? "interval" : "",
                     ALIGN_RIGHT);
    table_add_column(&grid, "", applied ? "against" : "with", ALIGN_LEFT);
    for (record *const *row = remedies.at; row < remedies.at + remedies.count; row++) {
        if (record_flag(*row, "applied") == applied) {
            table_add(&grid, record_text(*row, "remedy"));
            add_points(out, &grid, *row, "gain", true);
            table_add(&grid, record_text(*row, "flags"));
        }
    }
    if (table_rows(&grid)) {
        page_gap(out);
        page_table(out, &grid);
    } else {
        table_free(&grid);
    }
}

static void show_model(page *out, run_of ops) {
    table grid = {0};
    table_add_column(&grid, "", "whole model", ALIGN_LEFT);
    table_add_column(&grid, "", "%", ALIGN_RIGHT);
    table_add_column(&grid, "", "time", ALIGN_RIGHT);
    table_add_column(&grid, "", "", ALIGN_LEFT);
    for (record *const *row = ops.at; row < ops.at + ops.count; row++) {
        const double share = record_number(*row, "share");
        table_add(&grid, record_text(*row, "op"));
        table_add(&grid, points(share, false).text);
        result_add_seconds(&grid, *row);
        add_bar(out, &grid, share, share);
    }
    page_gap(out);
    page_table(out, &grid);
}

static void show(page *out, record *const *records, size_t count) {
    view_head(out);
    const run_of layers = records_of(records, count, "result");
    if (!layers.count) {
        return;
    }
    record *task = layers.at[layers.count - 1];
    const section part = section_of(&task, 1);
    section_heading(out, &part);
    const double peak = record_number(task, "peak_gflops");
    page_line(out, "", "%s by %s%s", record_text(task, "task"), result_rival(task).text,
              isfinite(peak)
                  ? label_of(": %s, in %% of %.0f GFLOP/s", record_text(task, "source"), peak).text
                  : "");
    show_chain(out, layers);
    const run_of losses = records_of(records, count, "loss");
    if (losses.count) {
        show_waterfall(out, losses);
    }
    show_roofs(out, records_of(records, count, "roof"));
    section_show_counters(out, &part);
    show_remedies(out, records_of(records, count, "remedy"), false);
    show_remedies(out, records_of(records, count, "remedy"), true);
    const run_of ops = records_of(records, count, "op_time");
    if (ops.count) {
        show_model(out, ops);
    }
    view_failures(out, layers.at, layers.count);
}

const view view_explained = {"loss", show};

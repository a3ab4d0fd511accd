/* The tables of `infer`: speed, time by op type and accuracy. */
#include "tools/report/section.h"
#include "tools/report/views.h"

#include <math.h>
#include <string.h>

/* A prefill record, and the decode record that follows it. */
typedef struct {
    record *prefill, *decode; /* decode may be NULL */
} pair;

static pair pair_at(const section *all, size_t index) {
    record *next = index + 1 < all->count ? all->rows[index + 1] : NULL;
    return (pair){all->rows[index], next && record_is(next, "phase", "decode") ? next : NULL};
}

static bool is_prefill(record *row) { return record_is(row, "phase", "prefill"); }

static bool any_has(const section *all, const char *key) {
    bool any = false;
    for (size_t i = 0; i < all->count; i++) {
        any |= isfinite(record_number(all->rows[i], key));
    }
    return any;
}

/* The prompt's length: decode has it as its context. */
static const char *prompt_of(record *row) {
    return record_text(row, is_prefill(row) ? "tokens" : "context");
}

static label case_of(const section *all, record *row) {
    label name = result_format(row);
    if (isfinite(record_number(row, "alpha"))) {
        name = label_of("%s, alpha %g", name.text, record_number(row, "alpha"));
    }
    bool lengths = false;
    for (size_t i = 0; i < all->count; i++) {
        lengths |= strcmp(prompt_of(all->rows[i]), prompt_of(row)) != 0;
    }
    if (lengths) {
        name = label_of("%s, %s tokens", name.text, prompt_of(row));
    }
    if (section_varies(all, "threads")) {
        name = label_of("%s, threads %s", name.text, record_text(row, "threads"));
    }
    if (section_varies(all, "label") || section_varies(all, "params")) {
        name = label_of("%s, %s", name.text, result_rival(row).text);
    }
    return name;
}

static void add_number(table *grid, record *row, const char *key, int decimals) {
    const double value = row ? record_number(row, key) : NAN;
    table_add(grid, !isfinite(value) ? ""
                    : value < 1e6    ? label_of("%.*f", decimals, value).text
                                     : label_of("%.1e", value).text);
}

static table table_with(const char *const (*columns)[2], size_t count) {
    table grid = {0};
    table_add_column(&grid, "", "case", ALIGN_LEFT);
    for (size_t i = 0; i < count; i++) {
        table_add_column(&grid, columns[i][0], columns[i][1], ALIGN_RIGHT);
    }
    return grid;
}

static void show_speed(page *out, const section *all) {
    static const char *const columns[][2] = {{"prefill", "first token"}, {"prefill", "tokens/s"},
                                             {"prefill", "MFU %"},       {"decode", "tokens/s"},
                                             {"decode", "memory %"},     {"decode", "MFU %"}};
    const bool decodes = any_has(all, "steps");
    table grid = table_with(columns, decodes ? 6 : 3);
    for (size_t i = 0; i < all->count; i++) {
        const pair both = pair_at(all, i);
        if (!is_prefill(both.prefill)) {
            continue;
        }
        table_add(&grid, case_of(all, both.prefill).text);
        result_add_seconds(&grid, both.prefill);
        add_number(&grid, both.prefill, "tokens_per_second", 0);
        result_add_percent(&grid, both.prefill, "mfu", true);
        if (decodes) {
            add_number(&grid, both.decode, "tokens_per_second", 1);
            result_add_percent(&grid, both.decode, "bandwidth_util", true);
            result_add_percent(&grid, both.decode, "mfu", false);
        }
    }
    page_table(out, &grid);
}

static void show_parts(page *out, const section *all) {
    static const char *const columns[][2] = {{"", "phase"}, {"", "embedding"}, {"", "projections"},
                                             {"", "sdpa"},  {"", "mlp"},       {"", "lm_head"},
                                             {"", "argmax"}};
    table grid = table_with(columns, COUNT_OF(columns));
    grid.columns[1].align = ALIGN_LEFT;
    for (size_t i = 0; i < all->count; i++) {
        record *row = all->rows[i];
        const double seconds = record_number(row, "seconds");
        if (!isfinite(seconds)) {
            continue;
        }
        table_add(&grid, case_of(all, row).text);
        table_add(&grid, record_text(row, "phase"));
        for (size_t j = 1; j < COUNT_OF(columns); j++) {
            const double part = record_number(row, label_of("%s_seconds", columns[j][1]).text);
            table_add(&grid, isfinite(part) ? label_of("%.1f", 100 * part / seconds).text : "");
        }
    }
    page_heading(out, "Time by op type, in %, with what is fused into each");
    page_table(out, &grid);
}

static void show_accuracy(page *out, const section *all) {
    static const char *const columns[][2] = {
        {"", "KL divergence"}, {"", "same top token %"}, {"", "perplexity"}};
    table grid = table_with(columns, COUNT_OF(columns));
    for (size_t i = 0; i < all->count; i++) {
        record *row = all->rows[i];
        if (record_number(row, "positions") > 0) {
            table_add(&grid, case_of(all, row).text);
            add_number(&grid, row, "kl_divergence", 4);
            result_add_percent(&grid, row, "top1_agreement", false);
            add_number(&grid, row, "perplexity", 2);
        }
        if (record_is(row, "calibration", "random") && !record_is(row, "weights", "random")) {
            page_footnote(out, "SmoothQuant",
                          "calibrated on random tokens; --calibration takes real ones");
        }
    }
    page_heading(out, "Accuracy against bf16, over the prompt");
    page_table(out, &grid);
    if (record_is(*all->rows, "weights", "random") || record_is(*all->rows, "prompt", "random")) {
        page_footnote(out, "Accuracy",
                      "it takes real weights, and a real --prompt, to judge a format");
    }
}

/* For a run with no times. */
static void show_status(page *out, const section *all) {
    table grid = table_with(NULL, 0);
    table_add_column(&grid, "", "phase", ALIGN_LEFT);
    table_add_column(&grid, "", "status", ALIGN_LEFT);
    table_add_column(&grid, "", "generated", ALIGN_WRAP);
    for (size_t i = 0; i < all->count; i++) {
        table_add(&grid, case_of(all, all->rows[i]).text);
        table_add(&grid, record_text(all->rows[i], "phase"));
        table_add(&grid, record_text(all->rows[i], "status"));
        table_add(&grid, record_text(all->rows[i], "generated"));
    }
    page_table(out, &grid);
}

static void show(page *out, record *const *rows, size_t count) {
    view_head(out);
    if (!count) {
        return;
    }
    const section all = {.rows = rows, .count = count};
    const pair first = pair_at(&all, 0);
    page_heading(out, record_text(*rows, "model"));
    const bool one_length = !strstr(case_of(&all, *rows).text, " tokens");
    page_line(out, "", "%s weights, %s%s%s tokens of prompt, %s", record_text(*rows, "weights"),
              one_length ? prompt_of(*rows) : "", one_length ? " " : "",
              record_is(*rows, "prompt", "random") ? "random" : "given",
              first.decode ? label_of("%s steps of decode", record_text(first.decode, "steps")).text
                           : "no decode");
    if (any_has(&all, "seconds")) {
        show_speed(out, &all);
        show_parts(out, &all);
    } else {
        show_status(out, &all);
    }
    if (any_has(&all, "positions")) {
        show_accuracy(out, &all);
    }
    for (size_t i = 0; i < count; i++) {
        result_footnotes(out, rows[i], true);
    }
    view_failures(out, rows, count);
}

const view view_inferred = {"inference", show};

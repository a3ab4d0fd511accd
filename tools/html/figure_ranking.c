/* Lists of bars for one case: the kernel variants in turn, and changes to the hardware. */
#include "tools/html/figures.h"

#include <math.h>

enum {
    MOST_BARS = 40,
    LINE = 28,
    TALL_LINE = 42,
    NAME_END = 210,
    PLOT_START = 222,
    VALUE_WIDTH = 70
};

static const char *case_subject(const entry *row, pool *memory) {
    return pool_text(memory, "%s %s, %s layer · %s", field(row, "format"), field(row, "task"),
                     field(row, "layer"), setting_words(row, memory));
}

/* A name, a bar as long as `key`, and its value. */
static void draw_line(canvas *c, scale axis, const entry *row, const char *name, const char *key,
                      colour fill, bool best) {
    const double y = c->y + LINE / 2.0, value = number(row, key);
    canvas_text(c, NAME_END, y, PEN(.align = AT_END, .bold = best, .room = NAME_END - LEFT), name);
    if (!is_timed(row) || !isfinite(value)) {
        canvas_text(c, PLOT_START + 6, y, PEN(.ink = MUTED, .room = 200), absence_word(row));
    } else {
        const double zero = scale_at(axis, 0), end = scale_at(axis, value);
        canvas_bar(c, (box){fmin(zero, end), c->y + 4, fabs(end - zero), LINE - 8}, fill, fill,
                   case_words(row, c->memory));
        canvas_text(c, axis.to + VALUE_WIDTH, y,
                    PEN(.align = AT_END, .bold = best, .room = VALUE_WIDTH - 8),
                    percent(value).text);
    }
}

static void draw_grid(canvas *c, scale axis, size_t lines, double pitch) {
    c->y += 4;
    grid_upright(c, (box){axis.from, c->y, axis.to - axis.from, pitch * (double)lines}, axis, 5);
}

/* The timed rows of the first provider that ran with several variants or settings. */
static rows variants_in(rows from) {
    const groups providers = group_by(rows_if(from, is_timed), KEYS("provider"));
    for (size_t i = 0; i < providers.count; i++) {
        if (providers.at[i].count > 1 &&
            group_by(providers.at[i], KEYS("kernel", "params")).count > 1) {
            return providers.at[i];
        }
    }
    from.count = 0;
    return from;
}

static bool has_variants(rows from) { return from.count > 1 && variants_in(from).count > 0; }

static groups find_variants(const page_rows *from) {
    const groups cases = group_by(from->cases, KEYS(SETTING_KEYS, "task", "format", "layer"));
    return groups_ranked(groups_if(cases, has_variants), breadth_of);
}

static void draw_variants(canvas *c, rows shown) {
    const char *key = lead_key(*shown.at);
    const entry *best = rows_highest(rows_if(shown, is_timed), key), *before = NULL;
    const scale axis = {0, scale_top(shown, key), PLOT_START, RIGHT - 250, false};
    text left_out = {0};
    const size_t count =
        first_groups((groups){NULL, shown.count}, MOST_BARS, "rival", &left_out).count;
    groups providers = group_by(shown, KEYS("provider"));
    providers.count = providers.count < MOST_SERIES ? providers.count : MOST_SERIES;
    colour colours[MOST_SERIES];
    colour_series(providers, "provider", colours);
    canvas_head(c, *shown.at,
                pool_text(c->memory, "The kernel variants, by %s", lead_name(*shown.at)),
                case_subject(*shown.at, c->memory));
    draw_grid(c, axis, count, LINE);
    for (size_t i = 0; i < count; i++) {
        const entry *row = shown.at[i];
        const char *provider = field(row, "provider");
        colour fill = GREY;
        for (size_t at = 0; at < providers.count; at++) {
            fill = field_is(*providers.at[at].at, "provider", provider) ? colours[at] : fill;
        }
        const double value = number(row, key), work = value * number(row, "seconds");
        const double step =
            before && field_is(before, "provider", provider) ? value - number(before, key) : NAN;
        const label words = label_of(
            "%s%s%s%s", duration(number(row, "seconds")).text, isfinite(step) ? ", " : "",
            isfinite(step) ? signed_points(step).text : "", isfinite(step) ? " points" : "");
        draw_line(c, axis, row, field(row, "@rival"), key, fill, row == best);
        canvas_wrap(c, axis.to + VALUE_WIDTH + 18, c->y + LINE / 2.0, 1,
                    is_timed(row) ? words.text : "");
        c->y += LINE;
        const double low = work / number(row, "seconds_high"),
                     high = work / number(row, "seconds_low");
        if (is_timed(row) && isfinite(low + high)) {
            canvas_interval(c, scale_at(axis, low), scale_at(axis, high), c->y - LINE / 2.0);
        }
        before = is_timed(row) ? row : before;
    }
    c->y += 30;
    canvas_note(
        c,
        pool_text(
            c->memory,
            "Points are against the line above.%s The kernels command says what each variant adds.",
            c->predicted ? "" : " A whisker is the median's interval."));
    canvas_caveats(c, shown);
    canvas_left_out(c, &left_out);
}

static void conclude_variants(text *out, rows shown) {
    const rows own = variants_in(shown);
    const entry *first = *own.at, *best = rows_highest(own, "mfu");
    text_add(out, "The best of %zu variants is %.100s, with an MFU of %s", own.count,
             field(best, "@rival"), percent(number(best, "mfu")).text);
    if (best != first) {
        text_add(out, " against %s for %.100s", percent(number(first, "mfu")).text,
                 field(first, "@rival"));
    }
    const entry *winner = rows_highest(rows_if(shown, is_timed), "mfu");
    if (number(winner, "mfu") > number(best, "mfu")) {
        text_add(out, "; %.100s beats it, with %s", field(winner, "@rival"),
                 percent(number(winner, "mfu")).text);
    }
    text_add(out, " (%.40s %.40s, %.20s layer, %s).", field(best, "format"), field(best, "task"),
             field(best, "layer"), setting_words(best, shown.memory));
}

const figure_kind figure_variants = {
    .name = "variants",
    .heading = "Kernel variants",
    .about = "One case with each variant in turn, from the plainest on, beside the peers.",
    .command = "amx-mfu gemm",
    .find = find_variants,
    .draw = draw_variants,
    .conclude = conclude_variants,
};

static bool is_change(const entry *row) {
    return field_is(row, "type", "what_if") && is_timed(row) && isfinite(number(row, "gain"));
}

static double gain_of(rows from) { return number(*from.at, "gain"); }

static groups find_changes(const page_rows *from) {
    const rows all = rows_if(from->all, is_change);
    return groups_ranked(group_by(all, KEYS(SETTING_KEYS, "task", "format", "layer", "@rival")),
                         breadth_of);
}

static groups ranked_changes(rows shown) {
    return groups_ranked(group_by(rows_latest(shown, KEYS("what_if")), KEYS("what_if")), gain_of);
}

static void draw_changes(canvas *c, rows shown) {
    text left_out = {0};
    const groups changes = first_groups(ranked_changes(shown), MOST_BARS, "change", &left_out);
    const scale axis = {fmin(gain_of(changes.at[changes.count - 1]), 0),
                        fmax(gain_of(changes.at[0]), 0.05), PLOT_START, 460, false};
    canvas_head(c, *shown.at, "Gain in speed from changed hardware",
                pool_text(c->memory, "%s, %s", field(*shown.at, "@rival"),
                          case_subject(*shown.at, c->memory)));
    draw_grid(c, axis, changes.count, TALL_LINE);
    for (size_t i = 0; i < changes.count; i++) {
        const entry *row = *changes.at[i].at;
        draw_line(c, axis, row, field(row, "what_if"), "gain", BLUE, i == 0);
        canvas_wrap(c, axis.to + VALUE_WIDTH + 18, c->y + LINE / 2.0, 2, field(row, "assumes"));
        c->y += TALL_LINE;
    }
    c->y += 30;
    canvas_left_out(c, &left_out);
}

static void conclude_changes(text *out, rows shown) {
    const entry *best = *ranked_changes(shown).at->at;
    text_add(out, "The best change of hardware for %.40s %.40s is %.100s, with %s%% in speed (%s).",
             field(best, "format"), field(best, "task"), field(best, "what_if"),
             signed_points(number(best, "gain")).text, setting_words(best, shown.memory));
}

const figure_kind figure_what_if = {
    .name = "what-if",
    .heading = "Changed hardware",
    .about = "The same instructions, timed again on a machine with one thing changed.",
    .find = find_changes,
    .draw = draw_changes,
    .conclude = conclude_changes,
};

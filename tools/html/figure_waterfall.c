/* The waterfall of one case: from the peak, a step for each cause, down to the task's MFU. */
#include "tools/html/figures.h"

#include <math.h>

enum { MOST_CAUSES = 24, MOST_REMEDIES = 16, LINE = 28 };
enum { NAME_END = 120, PLOT_START = 132, PLOT_END = 670, VALUE_END = 738, WORDS_START = 754 };

/* A cause that does not apply to a case has no experiment, and costs nothing. */
static bool is_loss(const entry *row) {
    return field_is(row, "type", "loss") && isfinite(number(row, "points")) &&
           (number(row, "points") != 0 || *field(row, "experiment"));
}

static bool belongs(const entry *row) {
    return !field_is(row, "source", "emulated") &&
           (is_loss(row) || field_is(row, "type", "roof") || field_is(row, "type", "remedy") ||
            (field_is(row, "type", "result") && field_is(row, "layer", "task") && is_timed(row)));
}

static bool has_losses(rows from) { return rows_if(from, is_loss).count > 0; }

static groups find(const page_rows *from) {
    const rows all = rows_if(from->all, belongs);
    const groups cases =
        groups_if(group_by(all, KEYS(SETTING_KEYS, "task", "format", "@rival")), has_losses);
    for (size_t i = 0; i < cases.count; i++) {
        /* The parts sum to the whole only within one run. */
        const rows losses = rows_if(cases.at[i], is_loss);
        cases.at[i] = rows_of_run(cases.at[i], losses.at[losses.count - 1]->run);
    }
    return groups_ranked(cases, breadth_of);
}

static rows losses_of(rows shown) { return rows_latest(rows_if(shown, is_loss), KEYS("cause")); }

static bool is_remedy(const entry *row) {
    return field_is(row, "type", "remedy") && isfinite(number(row, "gain"));
}

static bool is_limit(const entry *row) {
    return field_is(row, "type", "roof") && record_flag(row->item, "limits");
}

/* Wide enough for every step, since a loss can be negative. */
static scale scale_for(rows losses) {
    scale axis = {0, 1, PLOT_START, PLOT_END, false};
    double level = 1;
    for (size_t i = 0; i < losses.count; i++) {
        level -= number(losses.at[i], "points");
        axis.low = fmin(axis.low, level);
        axis.high = fmax(axis.high, level);
    }
    return axis;
}

static void draw_words(canvas *c, const char *name, const char *value, const char *words,
                       bool bold) {
    const double y = c->y + LINE / 2.0;
    canvas_text(c, NAME_END, y, PEN(.align = AT_END, .bold = bold, .room = NAME_END - LEFT), name);
    canvas_text(c, VALUE_END, y, PEN(.align = AT_END, .bold = bold, .room = 62), value);
    canvas_text(c, WORDS_START, y, PEN(.size = 12, .ink = MUTED, .room = RIGHT - WORDS_START),
                words);
    c->y += LINE;
}

static void draw_span(canvas *c, scale axis, double from, double to, colour fill, const char *tip) {
    const double a = scale_at(axis, from), b = scale_at(axis, to);
    canvas_bar(c, (box){fmin(a, b), c->y + 4, fmax(fabs(a - b), 0.6), LINE - 8}, fill, fill, tip);
    if (tip) {
        canvas_rule(c, b, c->y + LINE - 4, b, c->y + LINE + 4, GREY, false);
    }
}

static void draw_loss(canvas *c, scale axis, double level, const entry *loss, bool largest) {
    const double points = number(loss, "points");
    const double low = number(loss, "points_low"), high = number(loss, "points_high");
    const colour fill = field_is(loss, "cause", "unexplained") ? GREY : points < 0 ? GREEN : ORANGE;
    draw_span(c, axis, level, level - points, fill,
              pool_text(c->memory, "%s: %s", field(loss, "cause"), field(loss, "experiment")));
    if (isfinite(low + high)) {
        canvas_interval(c, scale_at(axis, level - high), scale_at(axis, level - low),
                        c->y + LINE / 2.0);
    }
    draw_words(c, field(loss, "cause"), signed_points(-points).text, field(loss, "experiment"),
               largest);
}

static bool is_applied(const entry *row) { return record_flag(row->item, "applied"); }
static bool is_unapplied(const entry *row) { return !is_applied(row); }

/* A column from `x`. Returns its height. */
static double draw_remedies(canvas *c, double x, const char *title, rows remedies, text *left_out) {
    const groups each =
        first_groups(group_by(remedies, KEYS("remedy")), MOST_REMEDIES, "change", left_out);
    if (!each.count) {
        return 0;
    }
    canvas_text(c, x, c->y + 12, PEN(.size = 15, .bold = true), title);
    for (size_t i = 0; i < each.count; i++) {
        const entry *row = each.at[i].at[each.at[i].count - 1];
        const double y = c->y + 37 + 20 * (double)i;
        const double low = number(row, "gain_low"), high = number(row, "gain_high");
        canvas_text(c, x + 40, y, PEN(.align = AT_END, .bold = true, .room = 44),
                    signed_points(number(row, "gain")).text);
        const double width = canvas_text(c, x + 50, y, PEN(.room = 340), field(row, "remedy"));
        if (high > low) {
            canvas_text(
                c, x + 58 + width, y, PEN(.size = 12, .ink = MUTED, .room = 104),
                label_of("(%s to %s)", signed_points(low).text, signed_points(high).text).text);
        }
    }
    return 38 + 20 * (double)each.count;
}

static const char *limit_words(rows shown) {
    const rows limits = rows_if(shown, is_limit);
    if (!limits.count || !isfinite(number(*limits.at, "share"))) {
        return "";
    }
    return pool_text(shown.memory, "nearest roof: %.40s, at %s of the time",
                     field(*limits.at, "roof"), percent(number(*limits.at, "share")).text);
}

static void draw(canvas *c, rows shown) {
    const entry *lead = *shown.at, *task = rows_find(shown, "type", "result");
    text left_out = {0};
    rows losses = losses_of(shown);
    losses.count =
        first_groups((groups){NULL, losses.count}, MOST_CAUSES, "cause", &left_out).count;
    const scale axis = scale_for(losses);
    canvas_head(c, lead, "Where the peak goes",
                pool_text(c->memory, "%s, %s %s · %s", field(lead, "@rival"), field(lead, "format"),
                          field(lead, "task"), setting_words(lead, c->memory)));
    c->y += 4;
    grid_upright(c,
                 (box){PLOT_START, c->y, PLOT_END - PLOT_START, LINE * (double)(losses.count + 2)},
                 axis, 5);
    const double peak = task ? number(task, "peak_gflops") : NAN;
    draw_span(c, axis, 0, 1, MUTED, "The peak");
    draw_words(c, "peak", "100.0%", peak > 0 ? label_of("%.0f GFLOP/s", peak).text : "", true);
    const entry *largest = rows_highest(losses, "points");
    double level = 1;
    for (size_t i = 0; i < losses.count; i++) {
        draw_loss(c, axis, level, losses.at[i], losses.at[i] == largest);
        level -= number(losses.at[i], "points");
    }
    const double mfu = task ? number(task, "mfu") : level;
    draw_span(c, axis, 0, mfu, BLUE, NULL);
    draw_words(c, task ? "task MFU" : "what is left", percent(mfu).text, limit_words(shown), true);
    c->y += 32;
    const rows remedies = rows_if(shown, is_remedy);
    const double open = draw_remedies(c, LEFT, "What might help, in points",
                                      rows_if(remedies, is_unapplied), &left_out);
    c->y += fmax(open, draw_remedies(c, open > 0 ? CANVAS_WIDTH / 2.0 + 8 : LEFT,
                                     "Done already, and its worth in points",
                                     rows_if(remedies, is_applied), &left_out));
    canvas_note(c, c->predicted ? "Steps are in points of the peak; one to the right is a gain."
                                : "Steps are in points of the peak; one to the right is a gain. "
                                  "Whiskers and brackets are intervals.");
    if (fabs(mfu - level) > 0.001) {
        canvas_note(c, "These steps do not sum to the whole: some of the records are missing.");
    }
    canvas_caveats(c, rows_where(shown, "type", "result"));
    canvas_left_out(c, &left_out);
}

static double points_of(rows from) { return number(*from.at, "points"); }

static bool is_open_remedy(const entry *row) {
    return is_remedy(row) && !is_applied(row) && number(row, "gain") >= 0.0005 &&
           !(number(row, "gain_low") <= 0);
}

static void conclude(text *out, rows shown) {
    const entry *lead = *shown.at, *remedy = rows_highest(rows_if(shown, is_open_remedy), "gain");
    const groups causes = groups_ranked(group_by(losses_of(shown), KEYS("cause")), points_of);
    text_add(out, "In %.40s %.40s (%s), %.100s loses the most to", field(lead, "format"),
             field(lead, "task"), setting_words(lead, shown.memory), field(lead, "@rival"));
    for (size_t i = 0; i < causes.count && i < 2 && (!i || points_of(causes.at[i]) > 0); i++) {
        text_add(out, "%s %.60s (%.1f points)", i ? " and" : "", field(*causes.at[i].at, "cause"),
                 100 * points_of(causes.at[i]));
    }
    if (remedy) {
        text_add(out, "; %.200s would win back %.1f", field(remedy, "remedy"),
                 100 * number(remedy, "gain"));
    }
    text_add(out, ".");
}

const figure_kind figure_waterfall = {
    .name = "waterfall",
    .heading = "The losses",
    .about =
        "The distance from the peak to a task's MFU, split into causes by experiments that add "
        "one cost at a time.",
    .command = "amx-mfu explain",
    .find = find,
    .draw = draw,
    .conclude = conclude,
};

/* A whole model's time by op type: a stacked bar for each format and rival. */
#include "tools/html/figures.h"

#include <math.h>

enum { MOST_BARS = 32, MOST_OPS = 16, LINE = 34, PLOT_START = 250, PLOT_END = RIGHT - 80 };

/* Paul Tol's muted scheme, which stays apart for colour-blind readers. */
static const struct {
    const char *op;
    colour fill, ink;
} usual[] = {
    {"matmul", 0x332288, WHITE},    {"sdpa", 0x88ccee, INK},   {"reorder", 0x882255, WHITE},
    {"elementwise", 0xddcc77, INK}, {"norm", 0x117733, WHITE}, {"quantize", 0xcc6677, INK},
    {"dequantize", 0x44aa99, INK},  {"rope", 0xaa4499, WHITE}, {"kv_cache", 0x999933, INK},
    {"softmax", 0x555555, WHITE},
};

/* COUNT_OF(usual) for any other. */
static size_t place_of(const entry *row) {
    size_t at = 0;
    while (at < COUNT_OF(usual) && !field_is(row, "op", usual[at].op)) {
        at++;
    }
    return at;
}

static colour fill_of(const entry *row) {
    return place_of(row) < COUNT_OF(usual) ? usual[place_of(row)].fill : 0xcccccc;
}

static double usual_first(rows from) { return -(double)place_of(*from.at); }

static bool is_op_time(const entry *row) {
    return field_is(row, "type", "op_time") && number(row, "seconds") > 0 &&
           !field_is(row, "source", "emulated");
}

static groups find(const page_rows *from) {
    const rows times = rows_if(from->all, is_op_time);
    return groups_ranked(group_by(times, KEYS("@origin", "@sizes", "threads")), breadth_of);
}

/* Each bar has the ops of its latest run. */
static groups bars_of(rows shown) {
    const groups bars = group_by(shown, KEYS("format", "@rival"));
    for (size_t i = 0; i < bars.count; i++) {
        const rows all = bars.at[i];
        bars.at[i] = rows_latest(rows_of_run(all, all.at[all.count - 1]->run), KEYS("op"));
    }
    return bars;
}

static double seconds_of(rows from) {
    double sum = 0;
    for (size_t i = 0; i < from.count; i++) {
        sum += number(from.at[i], "seconds");
    }
    return sum;
}

static void draw_part(canvas *c, box at, const entry *row, double share) {
    const char *op = field(row, "op");
    canvas_bar(c, at, fill_of(row), fill_of(row),
               pool_text(c->memory, "%s: %s, %s", op, percent(share).text,
                         duration(number(row, "seconds")).text));
    canvas_rule(c, at.x, at.y, at.x, at.y + at.height, WHITE, false);
    const pen style = {.size = 12,
                       .align = AT_MIDDLE,
                       .ink = place_of(row) < COUNT_OF(usual) ? usual[place_of(row)].ink : INK};
    const char *choices[] = {pool_text(c->memory, "%s %.0f%%", op, 100 * share),
                             pool_text(c->memory, "%.0f%%", 100 * share)};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        const double width = text_width(style, choices[i]) + 6, middle = at.x + at.width / 2;
        if (width <= at.width) {
            /* Hatching would run through the letters. */
            canvas_rect(c, (box){middle - width / 2, at.y + 5, width, at.height - 10},
                        fill_of(row));
            canvas_text(c, middle, at.y + at.height / 2, style, choices[i]);
            return;
        }
    }
}

static void draw_stack(canvas *c, rows bar, bool with_format) {
    const groups parts = groups_ranked(group_by(bar, KEYS("op")), usual_first);
    const double total = seconds_of(bar), y = c->y + LINE / 2.0;
    canvas_text(c, LEFT, y, PEN(.bold = true, .room = 80),
                with_format ? field(*bar.at, "format") : "");
    canvas_text(c, PLOT_START - 10, y, PEN(.align = AT_END, .room = 128), field(*bar.at, "@rival"));
    double x = PLOT_START;
    for (size_t i = 0; i < parts.count; i++) {
        const double share = seconds_of(parts.at[i]) / total,
                     width = share * (PLOT_END - PLOT_START);
        draw_part(c, (box){x, c->y + 4, width, LINE - 8}, *parts.at[i].at, share);
        x += width;
    }
    canvas_text(c, RIGHT, y, PEN(.align = AT_END, .bold = true, .room = 72), duration(total).text);
    c->y += LINE;
}

static void draw(canvas *c, rows shown) {
    text left_out = {0};
    const groups bars = first_groups(bars_of(shown), MOST_BARS, "bar", &left_out);
    const groups ops = first_groups(groups_ranked(group_by(shown, KEYS("op")), usual_first),
                                    MOST_OPS, "legend item", &left_out);
    canvas_head(c, *shown.at, "The whole model's time, by op type",
                setting_words(*shown.at, c->memory));
    for (size_t i = 0; i < ops.count; i++) {
        const entry *row = *ops.at[i].at;
        canvas_bar(c, canvas_legend_item(c, field(row, "op")), fill_of(row), fill_of(row), NULL);
    }
    canvas_legend_end(c);
    for (size_t i = 0; i < bars.count; i++) {
        const bool fresh =
            !i || !field_is(*bars.at[i].at, "format", field(*bars.at[i - 1].at, "format"));
        c->y += fresh ? 10 : 0;
        draw_stack(c, bars.at[i], fresh);
    }
    c->y += 12;
    canvas_note(c, "Each bar is the whole of its own time, which is on the right: every block, and "
                   "lm_head. Work that is fused into a matmul or sdpa counts there.");
    canvas_left_out(c, &left_out);
}

static double outside_products(rows bar) {
    const double products =
        seconds_of(rows_where(bar, "op", "matmul")) + seconds_of(rows_where(bar, "op", "sdpa"));
    return 1 - products / seconds_of(bar);
}

static void conclude(text *out, rows shown) {
    const groups bars = groups_ranked(bars_of(shown), outside_products);
    const rows most = bars.at[0], least = bars.at[bars.count - 1];
    if (outside_products(most) < 0.0005) {
        return;
    }
    text_add(out, "Passes outside matmul and sdpa take %s of the model's time for %.100s in %.40s",
             percent(outside_products(most)).text, field(*most.at, "@rival"),
             field(*most.at, "format"));
    if (bars.count > 1) {
        text_add(out, ", and %s for %.100s in %.40s", percent(outside_products(least)).text,
                 field(*least.at, "@rival"), field(*least.at, "format"));
    }
    text_add(out, " (%s).", setting_words(*shown.at, shown.memory));
}

const figure_kind figure_ops = {
    .name = "ops",
    .heading = "Time by op type",
    .about = "What a whole model spends its time on, for each format and provider.",
    .command = "amx-mfu explain",
    .find = find,
    .draw = draw,
    .conclude = conclude,
};

/* The roofline of one machine and team, with every timed case on it. */
#include "tools/html/figures.h"

#include <math.h>
#include <string.h>

enum { MOST_ROOFS = 4, AXIS_WIDTH = 48, ROOF_WORDS = 150, HEIGHT = 420 };

static double intensity_of(const entry *row) { return number(row, "flops") / number(row, "bytes"); }

static double rate_of(const entry *row) {
    return number(row, "flops") / number(row, "seconds") / 1e9;
}

static bool plottable(double value) { return value > 1e-12 && value < 1e12; }

static bool has_point(const entry *row) {
    return is_timed(row) && plottable(intensity_of(row)) && plottable(rate_of(row));
}

static double size_of(rows from) {
    return 1e4 * (double)from.count + fmax(number(*from.at, "threads"), 0);
}

static groups find(const page_rows *from) {
    return groups_ranked(group_by(rows_if(from->cases, has_point), KEYS("@origin", "threads")),
                         size_of);
}

/* A task that mixes types has a peak between two roofs. */
static bool has_one_roof(const entry *row) {
    return plottable(number(row, "peak_gflops")) && !strpbrk(field(row, "peak_instruction"), "+,");
}

static bool has_any_roof(const entry *row) { return plottable(number(row, "peak_gflops")); }

static double peak_of(rows from) {
    return number(rows_highest(from, "peak_gflops"), "peak_gflops");
}

static double bandwidth_of(rows shown) {
    double best = NAN;
    for (size_t i = 0; i < shown.count; i++) {
        const entry *row = shown.at[i];
        const double implied =
            number(row, "bytes") / number(row, "seconds") / number(row, "bandwidth_util") / 1e9;
        const double own =
            number(row, "bandwidth_gbs") > 0 ? number(row, "bandwidth_gbs") : implied;
        best = plottable(own) ? fmax(best, own) : best;
    }
    return best;
}

static void widen(scale *axis, double value) {
    axis->low = fmin(axis->low, value / 1.5);
    axis->high = fmax(axis->high, value * 1.5);
}

static void draw_grid(canvas *c, box plot, scale axis, bool upright) {
    static const int steps[] = {1, 2, 5};
    const pen style = {.size = 11, .ink = MUTED, .align = upright ? AT_MIDDLE : AT_END};
    const double foot = plot.y + plot.height;
    for (size_t i = 0; i < (axis.high / axis.low < 1e4 ? COUNT_OF(steps) : 1); i++) {
        for (int power = (int)floor(log10(axis.low)); pow(10, power) <= axis.high; power++) {
            const double value = steps[i] * pow(10, power), at = scale_at(axis, value);
            if (value < axis.low || value > axis.high) {
                continue;
            }
            if (upright) {
                canvas_rule(c, at, plot.y, at, foot, RULE, false);
                canvas_try_text(c, at, foot + 14, style, compact(value).text);
            } else {
                canvas_rule(c, plot.x, at, plot.x + plot.width, at, RULE, false);
                canvas_try_text(c, plot.x - 6, at, style, compact(value).text);
            }
        }
    }
}

static void draw_roofs(canvas *c, scale x, scale y, groups roofs, double bandwidth) {
    double words_y = y.to - 22;
    for (size_t i = 0; i < roofs.count; i++) {
        const double peak = peak_of(roofs.at[i]), level = scale_at(y, peak);
        const double line[2][2] = {{scale_at(x, peak / bandwidth), level}, {x.to, level}};
        canvas_line(c, line, 2, INK);
        words_y = fmax(words_y + 34, fmin(level, y.from - 34 * (double)(roofs.count - i)));
        canvas_rule(c, x.to, level, x.to + 10, words_y, GREY, false);
        canvas_text(c, x.to + 14, words_y, PEN(.size = 12, .bold = true, .room = ROOF_WORDS - 14),
                    label_of(peak < 1e7 ? "%.0f GFLOP/s" : "%.3g GFLOP/s", peak).text);
        canvas_text(c, x.to + 14, words_y + 15,
                    PEN(.size = 11, .ink = MUTED, .room = ROOF_WORDS - 14),
                    field(*roofs.at[i].at, "peak_instruction"));
    }
    if (bandwidth > 0) {
        const double start = fmax(x.low, y.low / bandwidth);
        const double end = fmin(x.high, (roofs.count ? peak_of(*roofs.at) : y.high) / bandwidth);
        const double line[2][2] = {{scale_at(x, start), scale_at(y, start * bandwidth)},
                                   {scale_at(x, end), scale_at(y, end * bandwidth)}};
        canvas_line(c, line, 2, INK);
    }
}

static shape shape_of(const entry *row) {
    size_t layer = 0;
    while (layer < LAYERS && !field_is(row, "layer", layer_names[layer])) {
        layer++;
    }
    return (shape)layer;
}

static void draw_legend(canvas *c, rows shown, groups providers, const colour *colours, bool more) {
    for (size_t i = 0; i < providers.count + more; i++) {
        const bool named = i < providers.count;
        const box at =
            canvas_legend_item(c, named ? field(*providers.at[i].at, "provider") : "others");
        canvas_bar(c, at, named ? colours[i] : GREY, named ? colours[i] : GREY, NULL);
    }
    c->legend_x += 20;
    for (size_t layer = 0; layer < LAYERS; layer++) {
        if (rows_find(shown, "layer", layer_names[layer])) {
            const box at = canvas_legend_item(c, layer_names[layer]);
            canvas_point(c, at.x + 9, at.y + 7, (shape)layer, MUTED, NULL);
        }
    }
}

static void draw(canvas *c, rows shown) {
    text left_out = {0};
    const groups providers = group_by(shown, KEYS("provider"));
    const groups named = {providers.at,
                          providers.count < MOST_SERIES ? providers.count : MOST_SERIES};
    const rows pure = rows_if(shown, has_one_roof);
    const groups units =
        group_by(pure.count ? pure : rows_if(shown, has_any_roof), KEYS("peak_instruction"));
    const groups roofs = first_groups(groups_ranked(units, peak_of), MOST_ROOFS, "roof", &left_out);
    const double bandwidth = bandwidth_of(shown);
    colour colours[MOST_SERIES];
    colour_series(named, "provider", colours);
    canvas_head(
        c, *shown.at, "Roofline",
        pool_text(c->memory, "%s, %.20s thread%s", label_count((long long)shown.count, "case").text,
                  field(*shown.at, "threads"), number(*shown.at, "threads") == 1 ? "" : "s"));
    draw_legend(c, shown, named, colours, providers.count > named.count);
    if (bandwidth > 0) {
        /* Beside its line, cases would cover it. */
        c->legend_x += 20;
        const box at = canvas_legend_item(c, label_of("memory, %.4g GB/s", bandwidth).text);
        const double slope[2][2] = {{at.x, at.y + 12}, {at.x + 14, at.y + 2}};
        canvas_line(c, slope, 2, INK);
    }
    canvas_legend_end(c);

    canvas_text(c, LEFT, c->y + 16, PEN(.size = 12, .ink = MUTED), "Useful GFLOP/s");
    const box plot = {LEFT + AXIS_WIDTH, c->y + 32, RIGHT - LEFT - AXIS_WIDTH - ROOF_WORDS, HEIGHT};
    scale x = {INFINITY, 0, plot.x, plot.x + plot.width, true};
    scale y = {INFINITY, 0, plot.y + plot.height, plot.y, true};
    for (size_t i = 0; i < shown.count; i++) {
        widen(&x, intensity_of(shown.at[i]));
        widen(&y, rate_of(shown.at[i]));
    }
    for (size_t i = 0; i < roofs.count; i++) {
        widen(&y, peak_of(roofs.at[i]));
        widen(&y, peak_of(roofs.at[i]) / 4);
        widen(&x, peak_of(roofs.at[i]) / bandwidth);
        widen(&x, peak_of(roofs.at[i]) / bandwidth / 4);
    }
    draw_grid(c, plot, x, true);
    draw_grid(c, plot, y, false);
    draw_roofs(c, x, y, roofs, bandwidth);
    for (size_t i = providers.count; i-- > 0;) {
        for (size_t at = 0; at < providers.at[i].count; at++) {
            const entry *row = providers.at[i].at[at];
            canvas_point(c, scale_at(x, intensity_of(row)), scale_at(y, rate_of(row)),
                         shape_of(row), i < named.count ? colours[i] : GREY,
                         case_words(row, c->memory));
        }
    }
    canvas_text(c, plot.x + plot.width / 2, y.from + 34,
                PEN(.size = 12, .ink = MUTED, .align = AT_MIDDLE),
                "Useful FLOPs for each byte of the least traffic");
    c->y = y.from + 50;
    canvas_note(c, "Each roof is the highest that these cases had beside them. Hot weights, and "
                   "fresh activations, come from the caches, so a case can pass the memory roof.");
    canvas_left_out(c, &left_out);
}

const figure_kind figure_roofline = {
    .name = "roofline",
    .heading = "Roofline",
    .about = "Every case under the roofs of its machine. Left of the ridge, memory is the limit; "
             "right of it, the matrix unit. Point at a case to name it.",
    .command = "amx-mfu chain",
    .find = find,
    .draw = draw,
};

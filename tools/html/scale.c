#include "tools/html/scale.h"

#include <math.h>

double scale_at(scale axis, double value) {
    const double share = axis.logarithmic ? log(value / axis.low) / log(axis.high / axis.low)
                                          : (value - axis.low) / (axis.high - axis.low);
    return axis.from + fmin(fmax(share, 0), 1) * (axis.to - axis.from);
}

double scale_step(scale axis, int parts) {
    const double least = (axis.high - axis.low) / parts, unit = pow(10, floor(log10(least)));
    const double ratio = least / unit - 1e-9;
    return unit * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 2.5 ? 2.5 : ratio <= 5 ? 5 : 10);
}

double scale_top(rows from, const char *key) {
    const entry *highest = rows_highest(rows_if(from, is_timed), key);
    return highest ? fmax(1, number(highest, key)) : 1;
}

static label tick_label(double share) {
    return label_of("%s%s%%", share < 0 ? "−" : "", compact(fabs(100 * share)).text);
}

void grid_across(canvas *c, box plot, scale axis, int parts, bool labelled) {
    const double step = scale_step(axis, parts);
    for (int i = (int)ceil(axis.low / step); i * step <= axis.high + 1e-9; i++) {
        const double y = scale_at(axis, i * step);
        canvas_rule(c, plot.x, y, plot.x + plot.width, y, i ? RULE : GREY, false);
        if (labelled) {
            canvas_try_text(c, plot.x - 6, y, PEN(.size = 11, .ink = MUTED, .align = AT_END),
                            tick_label(i * step).text);
        }
    }
}

void grid_upright(canvas *c, box plot, scale axis, int parts) {
    const double step = scale_step(axis, parts), foot = plot.y + plot.height;
    for (int i = (int)ceil(axis.low / step); i * step <= axis.high + 1e-9; i++) {
        const double x = scale_at(axis, i * step);
        canvas_rule(c, x, plot.y, x, foot, i ? RULE : GREY, false);
        canvas_try_text(c, x, foot + 12, PEN(.size = 11, .ink = MUTED, .align = AT_MIDDLE),
                        tick_label(i * step).text);
    }
}

label percent(double share) {
    return label_of(fabs(share) < 100 ? "%.1f%%" : "%.2g%%", 100 * share);
}

label signed_points(double share) {
    const double size = fabs(100 * share);
    return label_of(size < 1e4 ? "%s%.1f" : "%s%.2g",
                    size < 0.05 ? ""
                    : share < 0 ? "−"
                                : "+",
                    size);
}

label compact(double value) {
    return value >= 999.5e6   ? label_of("%.2g", value)
           : value >= 999.5e3 ? label_of("%.3gM", value / 1e6)
           : value >= 999.5   ? label_of("%.3gk", value / 1e3)
                              : label_of("%.3g", value);
}

label duration(double seconds) { return seconds > 0 ? label_seconds(seconds) : (label){""}; }

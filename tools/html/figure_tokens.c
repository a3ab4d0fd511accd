/* MFU against the tokens of a step: a panel for each format and layer, and a line for each rival.
 */
#include "tools/html/figures.h"

#include <math.h>

enum { MOST_PANELS = 24, AXIS_WIDTH = 40, PANEL_GAP = 22, MOST_POINTS = 40 };

static double tokens_of(const entry *row) { return number(row, tokens_key(row)); }
static bool has_point(const entry *row) { return is_timed(row) && tokens_of(row) >= 1; }
static double fewest_first(rows from) { return -tokens_of(*from.at); }

static groups sizes_of(rows from) {
    return groups_ranked(group_by(from, KEYS(tokens_key(*from.at))), fewest_first);
}

static bool is_swept(rows from) { return sizes_of(from).count > 1; }

static groups panels_of(rows from) {
    return groups_if(group_by(from, KEYS("format", "layer")), is_swept);
}

static bool has_panels(rows from) { return panels_of(from).count > 0; }

static groups find(const page_rows *from) {
    const groups tasks =
        group_by(rows_if(from->cases, has_point), KEYS("@origin", "@sweep", "@team", "task"));
    return groups_ranked(groups_if(tasks, has_panels), breadth_of);
}

/* The rows of all the panels. */
static rows joined(groups panels, rows from) {
    rows all = {pool_allocate(from.memory, from.count, sizeof(entry *)), 0, from.memory};
    for (size_t i = 0; i < panels.count; i++) {
        for (size_t at = 0; at < panels.at[i].count; at++) {
            all.at[all.count++] = panels.at[i].at[at];
        }
    }
    return all;
}

typedef struct {
    groups rivals, sizes;
    colour colours[MOST_SERIES];
    double top;
} layout;

static void draw_series(canvas *c, scale x, scale y, rows own, colour ink, shape form) {
    const groups sizes = sizes_of(own);
    double(*points)[2] = pool_allocate(c->memory, sizes.count, sizeof *points);
    for (size_t i = 0; i < sizes.count; i++) {
        points[i][0] = scale_at(x, tokens_of(*sizes.at[i].at));
        points[i][1] = scale_at(y, number(*sizes.at[i].at, "mfu"));
    }
    canvas_line(c, (const double(*)[2])points, sizes.count, ink);
    for (size_t i = 0; i < sizes.count; i += 1 + sizes.count / MOST_POINTS) {
        canvas_point(c, points[i][0], points[i][1], form, ink,
                     case_words(*sizes.at[i].at, c->memory));
    }
}

static void draw_panel(canvas *c, const layout *plan, box plot, rows panel, bool leftmost) {
    const groups sizes = plan->sizes;
    const scale x = {-fewest_first(sizes.at[0]), -fewest_first(sizes.at[sizes.count - 1]),
                     plot.x + 14, plot.x + plot.width - 14, true};
    const scale y = {0, plan->top, plot.y + plot.height, plot.y, false};
    canvas_text(c, plot.x, plot.y - 16, PEN(.bold = true, .room = plot.width),
                pool_text(c->memory, "%s, %s layer", field(*panel.at, "format"),
                          field(*panel.at, "layer")));
    grid_across(c, plot, y, 5, leftmost);
    for (size_t i = 0; i < sizes.count; i++) {
        const double tokens = tokens_of(*sizes.at[i].at), at = scale_at(x, tokens);
        if (canvas_try_text(c, at, y.from + 15, PEN(.size = 11, .ink = MUTED, .align = AT_MIDDLE),
                            label_of("%.6g", tokens).text)) {
            canvas_rule(c, at, y.from, at, y.from + 4, GREY, false);
        }
    }
    for (size_t i = plan->rivals.count; i-- > 0;) {
        const rows own = rows_where(panel, "@rival", field(*plan->rivals.at[i].at, "@rival"));
        if (own.count) {
            draw_series(c, x, y, own, plan->colours[i], (shape)i);
        }
    }
}

static void draw(canvas *c, rows shown) {
    const entry *lead = *shown.at;
    text left_out = {0};
    const groups panels = first_groups(panels_of(shown), MOST_PANELS, "panel", &left_out);
    shown = joined(panels, shown);
    layout plan = {
        .rivals = first_groups(group_by(shown, KEYS("@rival")), MOST_SERIES, "rival", &left_out),
        .sizes = sizes_of(shown),
        .top = scale_top(shown, "mfu"),
    };
    colour_series(plan.rivals, "@rival", plan.colours);
    const char *counted = field_is(lead, "task", "gemm")      ? "rows (m)"
                          : field_is(lead, "phase", "decode") ? "tokens a step (the batch)"
                                                              : "tokens";
    canvas_head(c, lead, pool_text(c->memory, "MFU against %s", counted),
                pool_text(c->memory, "%s · %s, %s", field(lead, "task"), field(lead, "@sweep"),
                          field(lead, "@team")));
    for (size_t i = 0; i < plan.rivals.count; i++) {
        const box at = canvas_legend_item(c, field(*plan.rivals.at[i].at, "@rival"));
        canvas_point(c, at.x + 9, at.y + 7, (shape)i, plan.colours[i], NULL);
    }
    canvas_legend_end(c);

    const size_t columns = panels.count == 1 ? 1 : panels.count % 3 == 0 ? 3 : 2;
    const double each = (double)(RIGHT - LEFT - AXIS_WIDTH + PANEL_GAP) / (double)columns;
    const double height = panels.count <= columns ? 280 : panels.count <= 2 * columns ? 180 : 120;
    for (size_t first = 0; first < panels.count; first += columns) {
        for (size_t i = 0; i < columns && first + i < panels.count; i++) {
            const box plot = {LEFT + AXIS_WIDTH + each * (double)i, c->y + 36, each - PANEL_GAP,
                              height};
            draw_panel(c, &plan, plot, panels.at[first + i], i == 0);
        }
        c->y += height + 60;
    }
    canvas_text(c, (LEFT + AXIS_WIDTH + RIGHT) / 2.0, c->y + 10,
                PEN(.size = 12, .ink = MUTED, .align = AT_MIDDLE),
                pool_text(c->memory, "%s, on a logarithmic scale", counted));
    c->y += 26;
    canvas_caveats(c, shown);
    canvas_left_out(c, &left_out);
}

static void conclude(text *out, rows shown) {
    const groups lines = groups_if(group_by(shown, KEYS("format", "@rival", "layer")), is_swept);
    if (!lines.count) {
        return;
    }
    /* The first format and rival, at their last layer. */
    rows line = *lines.at;
    for (size_t i = 1; i < lines.count; i++) {
        const entry *row = *lines.at[i].at;
        if (field_is(row, "format", field(*line.at, "format")) &&
            field_is(row, "@rival", field(*line.at, "@rival"))) {
            line = lines.at[i];
        }
    }
    const groups sizes = sizes_of(line);
    const entry *first = *sizes.at[0].at, *last = *sizes.at[sizes.count - 1].at;
    text_add(out,
             "As %s goes from %.6g to %.6g, the %.20s-layer MFU of %.100s in %.40s %.40s goes from "
             "%s to %s (%.200s, %.100s).",
             field_is(first, "task", "gemm")      ? "m"
             : field_is(first, "phase", "decode") ? "the batch"
                                                  : "the number of tokens",
             tokens_of(first), tokens_of(last), field(first, "layer"), field(first, "@rival"),
             field(first, "format"), field(first, "task"), percent(number(first, "mfu")).text,
             percent(number(last, "mfu")).text, field(first, "@sweep"), field(first, "@team"));
}

const figure_kind figure_tokens = {
    .name = "tokens",
    .heading = "MFU against tokens",
    .about = "Each weight is read once a step, so few tokens leave the matrix unit waiting for "
             "memory.",
    .command = "amx-mfu chain --task mlp --tokens '16-1024*2'",
    .find = find,
    .draw = draw,
    .conclude = conclude,
};

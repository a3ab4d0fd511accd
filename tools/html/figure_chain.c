/* The chain: a row of cells for each format, a cell for each task, and three bars for each rival.
 */
#include "tools/html/figures.h"

#include <math.h>
#include <string.h>

enum { MOST_FORMATS = 8, MOST_TASKS = 16 };
enum { AXIS_WIDTH = 40, STUDY_WIDTH = 80, RIVAL_GAP = 5, CELL_GAP = 16, LEAST_PITCH = 18 };

static const double study[LAYERS] = {0.6, 0.3, 0.1}, tints[LAYERS] = {0.6, 0.32, 0};

typedef struct {
    const char *key;
    groups tasks, rivals;
    colour colours[MOST_SERIES];
    size_t layers[LAYERS], layer_count;
    bool with_study;
    double top, height; /* of the scale: a share, and its length */
    size_t per_line;
    double cell, pitch; /* the widths of a task and of a bar */
} layout;

static bool is_task(const entry *row) {
    bool layered = false;
    for (size_t layer = 0; layer < LAYERS; layer++) {
        layered |= field_is(row, "layer", layer_names[layer]);
    }
    return layered && !field_is(row, "task", "gemm");
}

static double size_then_breadth(rows from) { return 1e8 * (double)from.count + breadth_of(from); }

static groups find(const page_rows *from) {
    const groups settings = group_by(rows_if(from->cases, is_task), KEYS(SETTING_KEYS));
    return groups_ranked(groups_if(settings, any_timed), size_then_breadth);
}

static void fit_cells(layout *plan) {
    const double room = RIGHT - LEFT - AXIS_WIDTH - (plan->with_study ? STUDY_WIDTH : 0);
    const double bars = (double)(plan->rivals.count * plan->layer_count);
    const double gaps = CELL_GAP + RIVAL_GAP * (double)(plan->rivals.count - 1);
    const double most = floor(room / fmax(bars * LEAST_PITCH + gaps, 70));
    const double lines = ceil((double)plan->tasks.count / most);
    plan->per_line = (size_t)ceil((double)plan->tasks.count / lines);
    plan->cell = room / (double)plan->per_line;
    plan->pitch = fmin((plan->cell - gaps) / bars, plan->tasks.count > 2 ? 34 : 60);
}

static void draw_legend(canvas *c, const layout *plan) {
    for (size_t rival = 0; rival < plan->rivals.count; rival++) {
        const char *name = field(*plan->rivals.at[rival].at, "@rival");
        for (size_t i = 0; i < plan->layer_count; i++) {
            const char *layer = layer_names[plan->layers[i]];
            const box at =
                canvas_legend_item(c, i ? layer : pool_text(c->memory, "%s: %s", name, layer));
            canvas_bar(c, at, colour_tint(plan->colours[rival], tints[plan->layers[i]]),
                       plan->colours[rival], NULL);
        }
        c->legend_x += 20;
    }
    canvas_legend_end(c);
}

static label value_label(double share, double pitch) {
    const bool decimal = share < 0.0995 || (pitch >= 34 && share < 0.9995);
    return share >= 9.995 ? label_of("…") : label_of("%.*f", decimal, 100 * share);
}

static void draw_bar(canvas *c, const layout *plan, scale axis, double x, const entry *row,
                     colour base, size_t layer) {
    const double value = number(row, plan->key), middle = x + plan->pitch / 2;
    pen style = {.size = plan->pitch >= 24 ? 12 : 10.5, .align = AT_MIDDLE};
    if (!is_timed(row) || !(value >= 0)) {
        style.bold = is_bad(row);
        canvas_text(c, middle, axis.from - 9, style, is_bad(row) ? "×" : "–");
        return;
    }
    const double y = scale_at(axis, value);
    canvas_bar(c, (box){x + 0.75, y, plan->pitch - 1.5, axis.from - y},
               colour_tint(base, tints[layer]), base, case_words(row, c->memory));
    style.bold = layer == LAYERS - 1;
    const label words = value_label(value, plan->pitch);
    const double width = text_width(style, words.text);
    /* Rules would run through the digits. */
    canvas_rect(c, (box){middle - width / 2, y - 14, width, 12}, WHITE);
    canvas_text(c, middle, y - 8, style, words.text);
}

static void draw_cell(canvas *c, const layout *plan, scale axis, double middle, rows cell) {
    const double each = plan->pitch * (double)plan->layer_count + RIVAL_GAP;
    const double start = middle - (each * (double)plan->rivals.count - RIVAL_GAP) / 2;
    for (size_t rival = 0; rival < plan->rivals.count; rival++) {
        const rows own = rows_where(cell, "@rival", field(*plan->rivals.at[rival].at, "@rival"));
        for (size_t i = 0; i < plan->layer_count; i++) {
            const entry *row = rows_find(own, "layer", layer_names[plan->layers[i]]);
            if (row) {
                draw_bar(c, plan, axis, start + each * (double)rival + plan->pitch * (double)i, row,
                         plan->colours[rival], plan->layers[i]);
            }
        }
    }
}

static void draw_study(canvas *c, scale axis) {
    enum { PITCH = 22 };
    const double start = RIGHT - LAYERS * PITCH - 4;
    const pen style = {.size = 11, .ink = MUTED, .align = AT_MIDDLE};
    for (size_t layer = 0; layer < LAYERS; layer++) {
        const double x = start + PITCH * (double)layer, y = scale_at(axis, study[layer]);
        canvas_rule(c, LEFT + AXIS_WIDTH, y, x, y, colour_tint(GREY, 0.2), true);
        canvas_rect(c, (box){x + 0.75, y, PITCH - 1.5, axis.from - y},
                    colour_tint(GREY, tints[layer]));
        canvas_text(c, x + PITCH / 2.0, y - 8, style, label_of("%.0f", 100 * study[layer]).text);
    }
    canvas_text(c, start + LAYERS * PITCH / 2.0, axis.from + 13,
                PEN(.ink = MUTED, .align = AT_MIDDLE), "the study");
}

static void draw_format(canvas *c, const layout *plan, rows of_format) {
    canvas_text(c, LEFT, c->y + 18, PEN(.size = 15, .bold = true, .room = 600),
                field(*of_format.at, "format"));
    c->y += 28;
    for (size_t first = 0; first < plan->tasks.count; first += plan->per_line) {
        const box plot = {LEFT + AXIS_WIDTH, c->y + 16, RIGHT - LEFT - AXIS_WIDTH, plan->height};
        const scale axis = {0, plan->top, plot.y + plot.height, plot.y, false};
        grid_across(c, plot, axis, plan->height > 150 ? 5 : plan->top > 1 ? 3 : 2, true);
        if (plan->with_study) {
            draw_study(c, axis);
        }
        for (size_t i = first; i < plan->tasks.count && i < first + plan->per_line; i++) {
            const char *task = field(*plan->tasks.at[i].at, "task");
            const double middle = plot.x + plan->cell * ((double)(i - first) + 0.5);
            draw_cell(c, plan, axis, middle, rows_where(of_format, "task", task));
            canvas_text(c, middle, axis.from + 13, PEN(.align = AT_MIDDLE, .room = plan->cell - 8),
                        task);
        }
        c->y = axis.from + 22;
    }
}

static void draw(canvas *c, rows shown) {
    const entry *lead = *shown.at;
    text left_out = {0};
    const groups formats =
        first_groups(group_by(shown, KEYS("format")), MOST_FORMATS, "format", &left_out);
    layout plan = {
        .key = lead_key(lead),
        .tasks = first_groups(group_by(shown, KEYS("task")), MOST_TASKS, "task", &left_out),
        .rivals = first_groups(group_by(shown, KEYS("@rival")), MOST_SERIES, "rival", &left_out),
        .with_study = !field_is(lead, "phase", "decode"),
        .top = scale_top(shown, lead_key(lead)),
        .height = formats.count == 1   ? 260
                  : formats.count == 2 ? 160
                                       : 100,
    };
    for (size_t layer = 0; layer < LAYERS; layer++) {
        if (rows_find(shown, "layer", layer_names[layer])) {
            plan.layers[plan.layer_count++] = layer;
        }
    }
    colour_series(plan.rivals, "@rival", plan.colours);
    fit_cells(&plan);
    canvas_head(c, lead,
                plan.with_study ? "MFU from kernel to op to task"
                                : "Share of memory bandwidth from kernel to op to task",
                setting_words(lead, c->memory));
    draw_legend(c, &plan);
    for (size_t i = 0; i < formats.count; i++) {
        draw_format(c, &plan, formats.at[i]);
    }
    c->y += 10;
    canvas_note(c, plan.with_study
                       ? "Grey, for reference: about 60, 30 and 10%, which the study reported for "
                         "oneDNN and OpenVINO with Llama-3.2-1B on a Xeon 8580."
                       : "Decode waits for memory, not for the matrix unit. A hot kernel reads the "
                         "caches, and so can pass 100%.");
    if (rows_if(shown, is_timed).count < shown.count) {
        canvas_note(c, "× wrong or failed, and so not timed. – unsupported.");
    }
    canvas_caveats(c, shown);
    canvas_left_out(c, &left_out);
}

static void conclude(text *out, rows shown) {
    enum { MOST_NAMED = 3 };
    const groups cells = group_by(rows_if(shown, is_timed), KEYS("task", "format"));
    const rows cell = *groups_ranked(cells, breadth_of).at;
    const groups rivals = group_by(cell, KEYS("@rival"));
    const entry *lead = *cell.at;
    const char *named = "";
    text all = {0};
    for (size_t i = 0; i < rivals.count && i < MOST_NAMED; i++) {
        text values = {0}, layers = {0};
        for (size_t layer = 0; layer < LAYERS; layer++) {
            const entry *row = rows_find(rivals.at[i], "layer", layer_names[layer]);
            if (row && number(row, lead_key(row)) >= 0) {
                text_item(&values, " → ", "%s", percent(number(row, lead_key(row))).text);
                text_item(&layers, " → ", "%s", layer_names[layer]);
            }
        }
        const char *these = pool_take(shown.memory, &layers);
        if (values.length) {
            text_item(&all, ", and ", "%s%s for %.100s", values.data,
                      strcmp(these, named) ? label_of(" (%s)", these).text : "",
                      field(*rivals.at[i].at, "@rival"));
            named = these;
        }
        text_free(&values);
    }
    if (all.length) {
        text_add(out, "In %.40s %.40s (%s), the %s is %s.", field(lead, "format"),
                 field(lead, "task"), setting_words(lead, shown.memory), lead_name(lead), all.data);
    }
    text_free(&all);
}

const figure_kind figure_chain = {
    .name = "chain",
    .heading = "The chain",
    .about = "The same useful FLOPs at three layers: the bare kernel on hot operands, the op as a "
             "framework calls it, and the whole task.",
    .command = "amx-mfu chain",
    .find = find,
    .draw = draw,
    .conclude = conclude,
};

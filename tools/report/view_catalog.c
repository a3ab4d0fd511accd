/* The listings of `kernels` and `tasks`. */
#include "tools/report/views.h"

static void add_kernel(table *grid, record *item) {
    table_add(grid, record_text(item, "kernel"));
    table_add(grid, record_text(item, "isa"));
    table_add(grid, record_flag(item, "default") ? "yes" : "");
    table_add(grid, record_flag(item, "runs") ? "yes" : "no");
    table_add(grid, record_text(item, "summary"));
}

static void add_param(table *grid, record *item) {
    table_add(grid, record_text(item, "name"));
    table_add(grid,
              label_of("%s-%s", record_text(item, "lowest"), record_text(item, "highest")).text);
    table_add(grid, record_text(item, "summary"));
}

static void add_columns(table *grid, const char *const *titles, size_t count) {
    for (size_t i = 0; i < count; i++) {
        table_add_column(grid, "", titles[i], i + 1 < count ? ALIGN_LEFT : ALIGN_WRAP);
    }
}

static void show_kernels(page *out, record *const *records, size_t count) {
    static const char *const kernel_titles[] = {"kernel", "unit", "default", "runs", "what it is"};
    static const char *const param_titles[] = {"parameter", "range", "what it sets"};
    table kernels = {0}, params = {0};
    add_columns(&kernels, kernel_titles, COUNT_OF(kernel_titles));
    add_columns(&params, param_titles, COUNT_OF(param_titles));
    for (size_t i = 0; i < count; i++) {
        if (!record_is(records[i], "type", "kernel")) {
            add_param(&params, records[i]);
            continue;
        }
        add_kernel(&kernels, records[i]);
        if (!record_flag(records[i], "runs")) {
            page_footnote(out, record_text(records[i], "isa"), record_text(records[i], "reason"));
        }
    }
    page_heading(out, "Variants, for --kernel");
    page_table(out, &kernels);
    page_heading(out, "Parameters, for --set");
    page_table(out, &params);
}

const view view_kernels = {"kernel", show_kernels};

static void show_model(page *out, record *model) {
    const char *mlp = record_flag(model, "gated") ? "gated" : "plain";
    text line = {0};
    text_add(&line, "%s layers, hidden %s", record_text(model, "layers"),
             record_text(model, "hidden"));
    if (record_number(model, "heads") > 0) {
        text_add(&line, ", %s heads (%s KV) of %s", record_text(model, "heads"),
                 record_text(model, "kv_heads"), record_text(model, "head_dim"));
    }
    if (record_number(model, "window") > 0) {
        text_add(&line, ", window %s", record_text(model, "window"));
    }
    if (record_number(model, "experts") > 0) {
        text_add(&line, ", %s of %s %s experts of %s", record_text(model, "active_experts"),
                 record_text(model, "experts"), mlp, record_text(model, "expert_intermediate"));
    }
    if (record_is(model, "kind", "ssm")) {
        text_add(&line, ", inner width %s", record_text(model, "intermediate"));
    } else if (record_number(model, "intermediate") > 0) {
        text_add(&line, ", %s MLP of %s", mlp, record_text(model, "intermediate"));
    }
    if (record_number(model, "vocab") > 0) {
        text_add(&line, ", vocabulary %s", record_text(model, "vocab"));
    }
    page_heading(out, record_text(model, "model"));
    page_line(out, "", "%s", text_of(&line));
    if (*record_text(model, "left_out")) {
        page_line(out, "", "Its tasks leave out %s.", record_text(model, "left_out"));
    }
    text_free(&line);
}

static bool same_table(record *a, record *b) {
    static const char *const keys[] = {"type", "format", "phase", "tokens", "context", "batch"};
    bool same = true;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        same &= record_same(a, b, keys[i]);
    }
    return same;
}

static void show_task_table(page *out, record *const *tasks, size_t count) {
    table grid = {0};
    table_add_column(&grid, "", "task", ALIGN_LEFT);
    table_add_column(&grid, "", "layers", ALIGN_RIGHT);
    table_add_column(&grid, "", "GFLOP", ALIGN_RIGHT);
    table_add_column(&grid, "", "traffic", ALIGN_RIGHT);
    table_add_column(&grid, "", "FLOP/byte", ALIGN_RIGHT);
    table_add_column(&grid, "", "steps, and GEMMs as MxNxK", ALIGN_WRAP);
    for (size_t i = 0; i < count; i++) {
        const double flops = record_number(tasks[i], "flops");
        const double bytes = record_number(tasks[i], "bytes");
        table_add(&grid, record_text(tasks[i], "task"));
        table_add(&grid, record_text(tasks[i], "layers"));
        table_add(&grid, label_of("%.*f", flops < 1e6 ? 6 : 3, flops / 1e9).text);
        table_add(&grid, label_bytes(bytes).text);
        table_add(&grid, bytes > 0 ? label_of("%.1f", flops / bytes).text : "-");
        text steps = {0};
        text_add(&steps, "%s", record_text(tasks[i], "summary"));
        if (!record_is(tasks[i], "task", "block") && *record_text(tasks[i], "gemms")) {
            text_add(&steps, ": %s", record_text(tasks[i], "gemms"));
        }
        if (*record_text(tasks[i], "note")) {
            text_add(&steps, " (%s%s)",
                     record_is(tasks[i], "status", "unsupported") ? "unsupported: " : "",
                     record_text(tasks[i], "note"));
        }
        table_add(&grid, text_of(&steps));
        text_free(&steps);
    }
    page_heading(out,
                 label_of("%s, %s: tokens %s, context %s, batch %s", record_text(*tasks, "phase"),
                          record_text(*tasks, "format"), record_text(*tasks, "tokens"),
                          record_text(*tasks, "context"), record_text(*tasks, "batch"))
                     .text);
    page_table(out, &grid);
}

static void show_tasks(page *out, record *const *records, size_t count) {
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        if (record_is(records[first], "type", "model")) {
            show_model(out, records[first]);
            continue;
        }
        while (end < count && same_table(records[first], records[end])) {
            end++;
        }
        show_task_table(out, records + first, end - first);
    }
}

const view view_tasks = {"task", show_tasks};

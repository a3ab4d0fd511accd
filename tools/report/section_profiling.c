/* What follows a section's table when it was asked for: counters, and benchdnn's commands. */
#include "tools/report/section.h"

#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum { AS_COUNT, AS_RATIO, AS_PERCENT } figure_style;

typedef struct {
    const char *key, *group, *title;
    figure_style style;
} figure;

static const figure standard[] = {
    {"cycles", "", "cycles", AS_COUNT},
    {"load_clock_ghz", "", "GHz", AS_RATIO},
    {"ipc", "", "IPC", AS_RATIO},
    {"amx_busy", "", "AMX %", AS_PERCENT},
    {"l1_misses", "misses", "L1", AS_COUNT},
    {"l2_misses", "misses", "L2", AS_COUNT},
    {"l3_misses", "misses", "L3", AS_COUNT},
    {"topdown_retiring", "top-down %", "retiring", AS_PERCENT},
    {"topdown_frontend", "top-down %", "front", AS_PERCENT},
    {"topdown_bad_speculation", "top-down %", "bad spec", AS_PERCENT},
    {"topdown_backend", "top-down %", "back", AS_PERCENT},
    {"topdown_memory", "top-down %", "(memory)", AS_PERCENT},
};

static label figure_label(double value, figure_style style) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    if (!isfinite(value)) {
        return (label){""};
    }
    if (style != AS_COUNT) {
        return style == AS_RATIO ? label_of("%.2f", value) : label_of("%.1f", 100 * value);
    }
    size_t prefix = 0;
    for (; value >= 999.5 && prefix + 1 < COUNT_OF(prefixes); prefix++) {
        value /= 1000;
    }
    return label_of("%.3g%s", value, prefixes[prefix]);
}

static bool any_has(const section *part, const char *key) {
    for (size_t i = 0; i < part->count; i++) {
        if (isfinite(record_number(part->rows[i], key))) {
            return true;
        }
    }
    return false;
}

/* The standard figures and then the user's events, of those that some row has. */
static figure *list_figures(const section *part, size_t *count) {
    static const char prefix[] = "event_";
    const size_t most = COUNT_OF(standard) + (size_t)json_object_object_length(*part->rows);
    figure *figures = must_allocate(most, sizeof *figures);
    *count = 0;
    for (size_t i = 0; i < COUNT_OF(standard); i++) {
        if (any_has(part, standard[i].key)) {
            figures[(*count)++] = standard[i];
        }
    }
    json_object_object_foreach(*part->rows, key, value) {
        if (strncmp(key, prefix, strlen(prefix)) == 0 && (value || any_has(part, key))) {
            figures[(*count)++] = (figure){key, "", key + strlen(prefix), AS_COUNT};
        }
    }
    return figures;
}

static table build(const section *part, const figure *figures, size_t count) {
    table grid = {0};
    section_add_key_columns(part, &grid);
    table_add_column(&grid, "", "layer", ALIGN_LEFT);
    table_add_column(&grid, "", "provider", ALIGN_LEFT);
    for (size_t i = 0; i < count; i++) {
        table_add_column(&grid, figures[i].group, figures[i].title, ALIGN_RIGHT);
    }
    for (record *const *row = part->rows; row < part->rows + part->count; row++) {
        section_add_keys(part, &grid, *row);
        table_add(&grid, record_text(*row, "layer"));
        table_add(&grid, result_rival(*row).text);
        for (size_t i = 0; i < count; i++) {
            const double value = record_number(*row, figures[i].key);
            table_add(&grid, figure_label(value, figures[i].style).text);
        }
    }
    return grid;
}

/* How many of these figures, one at least, go in the next table. A group stays whole if it can. */
static size_t count_fitting(const section *part, const figure *figures, size_t count) {
    size_t fitting = 1, whole = 0;
    for (size_t size = 1; size <= count; size++) {
        table grid = build(part, figures, size);
        const bool fits = table_width(&grid) <= PAGE_WIDTH;
        table_free(&grid);
        if (!fits) {
            break;
        }
        const char *group = figures[size - 1].group;
        fitting = size;
        whole = size == count || !*group || strcmp(group, figures[size].group) != 0 ? size : whole;
    }
    return whole ? whole : fitting;
}

void section_show_counters(page *out, const section *part) {
    /* A prediction has `cycles` too. */
    if (!record_is(*part->rows, "source", "measured")) {
        return;
    }
    size_t count;
    figure *figures = list_figures(part, &count);
    for (size_t first = 0, size; first < count; first += size) {
        size = count_fitting(part, figures + first, count - first);
        page_gap(out);
        if (first == 0) {
            page_line(out, "", "Counters for one call, summed over the threads");
        }
        table grid = build(part, figures + first, size);
        page_table(out, &grid);
    }
    free(figures);
    /* The reason for having none at all has been given already. */
    const char *reason = record_text(out->context, "counters_reason");
    for (size_t i = 0; i < part->count; i++) {
        if (!record_is(part->rows[i], "counters_note", reason)) {
            page_footnote(out, "Counters", record_text(part->rows[i], "counters_note"));
        }
    }
}

void section_show_benchdnn(page *out, const section *part) {
    bool any = false;
    for (record *const *row = part->rows; row < part->rows + part->count; row++) {
        if (!*record_text(*row, "benchdnn")) {
            continue;
        }
        text title = {0};
        text_add(&title, "%s", result_rival(*row).text);
        for (size_t i = 0; i < part->key_count; i++) {
            text_add(&title, ", %s %s", part->keys[i], record_text(*row, part->keys[i]));
        }
        text_add(&title, ", %s layer", record_text(*row, "layer"));
        const double omitted = record_number(*row, "benchdnn_omits");
        if (omitted >= 1 && omitted < 1e9) {
            text_add(&title, ", without %s", label_count((long long)omitted, "other step").text);
        }
        page_gap(out);
        page_line(out, "", "%s:", text_of(&title));
        page_command(out, "", record_text(*row, "benchdnn"));
        text_free(&title);
        any = true;
    }
    if (!any) {
        page_footnote(out, "benchdnn",
                      "only rows that ran a matmul primitive of oneDNN have a command");
    }
}

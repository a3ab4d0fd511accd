/* The main table: a task a row, kernel to op to task for each rival, and the speed-up. */
#include "tools/report/section.h"

#include <string.h>

enum { MOST_RIVALS = 4, LAYERS = 3 };
static const char *const layer_names[LAYERS] = {"kernel", "op", "task"};

/* Columns are given up from the last of these to the first, until the table fits. */
typedef enum { BARE, WITH_FIRST_TIME, WITH_TIMES, WITH_FITS, WITH_EVERYTHING } detail;

typedef struct {
    label rivals[MOST_RIVALS];
    size_t rival_count;
    bool has_layer[LAYERS];
    size_t last_layer;
} axes;

static size_t layer_of(record *row) {
    size_t layer = 0;
    while (layer + 1 < LAYERS && !record_is(row, "layer", layer_names[layer])) {
        layer++;
    }
    return layer;
}

static size_t rival_of(const axes *shape, record *row) {
    const label name = result_rival(row);
    size_t at = 0;
    while (at < shape->rival_count && strcmp(shape->rivals[at].text, name.text) != 0) {
        at++;
    }
    return at;
}

static bool find_axes(const section *part, axes *shape) {
    for (size_t i = 0; i < part->count; i++) {
        const size_t at = rival_of(shape, part->rows[i]), layer = layer_of(part->rows[i]);
        if (at == MOST_RIVALS) {
            return false;
        }
        if (at == shape->rival_count) {
            shape->rivals[shape->rival_count++] = result_rival(part->rows[i]);
        }
        shape->has_layer[layer] = true;
        shape->last_layer = layer > shape->last_layer ? layer : shape->last_layer;
    }
    return true;
}

/* One peer leaves room for its speed-up at every layer. */
static bool shows_speedup(const axes *shape, detail level, size_t layer) {
    return layer == shape->last_layer ||
           (shape->has_layer[layer] && level == WITH_EVERYTHING && shape->rival_count == 2);
}

static void add_columns(const section *part, const axes *shape, detail level, table *grid) {
    section_add_key_columns(part, grid);
    if (level >= WITH_FITS) {
        table_add_column(grid, "", "fits", ALIGN_LEFT);
    }
    for (size_t at = 0; at < shape->rival_count; at++) {
        const char *name = shape->rivals[at].text;
        for (size_t layer = 0; layer < LAYERS; layer++) {
            if (shape->has_layer[layer]) {
                table_add_column(grid, name, layer_names[layer], ALIGN_RIGHT);
            }
        }
        if (level >= WITH_FITS && part->decode) {
            table_add_column(grid, name, "MFU", ALIGN_RIGHT);
        }
        if (level >= (at ? WITH_TIMES : WITH_FIRST_TIME)) {
            table_add_column(grid, name, "time", ALIGN_RIGHT);
        }
    }
    for (size_t at = 1; at < shape->rival_count; at++) {
        for (size_t layer = 0; layer < LAYERS; layer++) {
            if (shows_speedup(shape, level, layer)) {
                table_add_column(grid, "speed-up",
                                 shape->rival_count == 2 ? layer_names[layer]
                                                         : shape->rivals[at].text,
                                 ALIGN_RIGHT);
            }
        }
    }
}

static void add_row(const section *part, const axes *shape, detail level, record *const *rows,
                    size_t count, table *grid) {
    record *cells[MOST_RIVALS + 1][LAYERS] = {{NULL}};
    for (size_t i = 0; i < count; i++) {
        cells[rival_of(shape, rows[i])][layer_of(rows[i])] = rows[i];
    }
    section_add_keys(part, grid, *rows);
    if (level >= WITH_FITS) {
        table_add(grid, record_text(*rows, "fits_in"));
    }
    for (size_t at = 0; at < shape->rival_count; at++) {
        for (size_t layer = 0; layer < LAYERS; layer++) {
            if (shape->has_layer[layer]) {
                result_add_percent(grid, cells[at][layer], part->decode ? "bandwidth_util" : "mfu",
                                   true);
            }
        }
        if (level >= WITH_FITS && part->decode) {
            result_add_percent(grid, cells[at][shape->last_layer], "mfu", false);
        }
        if (level >= (at ? WITH_TIMES : WITH_FIRST_TIME)) {
            result_add_seconds(grid, cells[at][shape->last_layer]);
        }
    }
    for (size_t at = 1; at < shape->rival_count; at++) {
        for (size_t layer = 0; layer < LAYERS; layer++) {
            if (shows_speedup(shape, level, layer)) {
                result_add_speedup(grid, cells[0][layer], cells[at][layer]);
            }
        }
    }
}

table section_as_chain(const section *part) {
    table grid = {0};
    axes shape = {0};
    if (!find_axes(part, &shape)) {
        return grid;
    }
    for (int level = WITH_EVERYTHING; level >= BARE; level--) {
        add_columns(part, &shape, (detail)level, &grid);
        for (size_t first = 0, end = 0; first < part->count; first = end) {
            while (end < part->count &&
                   section_same_problem(part, part->rows[first], part->rows[end])) {
                end++;
            }
            add_row(part, &shape, (detail)level, part->rows + first, end - first, &grid);
        }
        if (table_width(&grid) <= PAGE_WIDTH) {
            break;
        }
        table_free(&grid);
    }
    return grid;
}

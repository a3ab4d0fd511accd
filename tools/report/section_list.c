/* A case a row: for plain shapes, and for more rivals than fit side by side. */
#include "tools/report/section.h"

#include <math.h>

/* The others are set against the first other provider, or else against the first of them. */
static record *base_of(record *const *rows, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (!record_same(*rows, rows[i], "provider")) {
            return rows[i];
        }
    }
    return count > 1 ? *rows : NULL;
}

static void add_figure(table *grid, const char *unit, double value) {
    table_add(grid, isfinite(value) ? label_of("%.1f%s", value, unit).text : "");
}

static void add_columns(const section *part, bool layers, bool full, table *grid) {
    section_add_key_columns(part, grid);
    if (layers) {
        table_add_column(grid, "", "layer", ALIGN_LEFT);
    }
    table_add_column(grid, "", "provider", ALIGN_LEFT);
    table_add_column(grid, "", part->decode ? "memory" : "MFU", ALIGN_RIGHT);
    table_add_column(grid, "", "time", ALIGN_RIGHT);
    table_add_column(grid, "", "speed-up", ALIGN_RIGHT);
    if (full) {
        table_add_column(grid, "", "+/-", ALIGN_RIGHT);
        table_add_column(grid, "", "GFLOP/s", ALIGN_RIGHT);
        table_add_column(grid, "", part->decode ? "MFU" : "memory", ALIGN_RIGHT);
        table_add_column(grid, "", "fits", ALIGN_LEFT);
    }
}

static void add_row(const section *part, bool layers, bool full, record *row, record *base,
                    table *grid) {
    section_add_keys(part, grid, row);
    if (layers) {
        table_add(grid, record_text(row, "layer"));
    }
    table_add(grid, result_rival(row).text);
    result_add_percent(grid, row, part->decode ? "bandwidth_util" : "mfu", true);
    result_add_seconds(grid, row);
    result_add_speedup(grid, row, base);
    if (full) {
        const double seconds = record_number(row, "seconds");
        const double spread =
            record_number(row, "seconds_high") - record_number(row, "seconds_low");
        const double percent = 50 * spread / seconds;
        if (percent > 100) {
            table_add(grid, ">100%");
        } else {
            add_figure(grid, "%", percent);
        }
        add_figure(grid, "", record_number(row, "flops") / seconds / 1e9);
        result_add_percent(grid, row, part->decode ? "mfu" : "bandwidth_util", false);
        table_add(grid, record_text(row, "fits_in"));
    }
}

static table build(const section *part, bool full) {
    table grid = {0};
    const bool layers = section_varies(part, "layer");
    record *const *rows = part->rows;
    add_columns(part, layers, full, &grid);
    bool listed = false;
    for (size_t i = 0; i < part->count; i++) {
        listed |= *record_text(rows[i], "listed_as") != '\0';
    }
    if (listed) {
        table_add_column(&grid, "", "listed as", ALIGN_WRAP);
    }
    for (size_t first = 0, end = 0; first < part->count; first = end) {
        while (end < part->count && section_same_problem(part, rows[first], rows[end]) &&
               record_same(rows[first], rows[end], "layer")) {
            end++;
        }
        record *base = base_of(rows + first, end - first);
        for (size_t i = first; i < end; i++) {
            add_row(part, layers, full, rows[i], base, &grid);
            if (listed) {
                table_add(&grid, i == first ? record_text(rows[i], "listed_as") : "");
            }
        }
    }
    return grid;
}

table section_as_list(const section *part) {
    table grid = build(part, true);
    if (table_width(&grid) > PAGE_WIDTH) {
        table_free(&grid);
        grid = build(part, false);
    }
    return grid;
}

/* The self-test's count for each variant, and its verdict on each step. */
#include "tools/report/views.h"

#include <math.h>

static void show_kernels(page *out, record *const *rows, size_t count) {
    static const char *const keys[] = {"right", "failed", "compared", "identical"};
    bool compared = false;
    for (size_t i = 0; i < count; i++) {
        compared |= record_number(rows[i], "compared") > 0;
    }
    const size_t columns = compared ? COUNT_OF(keys) : 2;
    table grid = {0};
    table_add_column(&grid, "", "provider", ALIGN_LEFT);
    for (size_t key = 0; key < columns; key++) {
        table_add_column(&grid, key < 2 ? "" : "with the tile model", keys[key], ALIGN_RIGHT);
    }
    if (compared) {
        table_add_column(&grid, "with the tile model", "differs by", ALIGN_RIGHT);
    }
    for (size_t i = 0; i < count; i++) {
        table_add(&grid, record_text(rows[i], "label"));
        for (size_t key = 0; key < columns; key++) {
            const bool applies = key < 2 || record_number(rows[i], "compared") > 0;
            table_add(&grid, applies ? record_text(rows[i], keys[key]) : "");
        }
        const double difference = record_number(rows[i], "model_difference");
        if (compared) {
            table_add(&grid, isfinite(difference) ? label_of("%.2g", difference).text : "");
        }
    }
    page_heading(out, "Cases checked");
    page_table(out, &grid);
}

static void show_steps(page *out, record *const *rows, size_t count) {
    table grid = {0};
    table_add_column(&grid, "", "step", ALIGN_LEFT);
    table_add_column(&grid, "", "verdict", ALIGN_LEFT);
    table_add_column(&grid, "", "time", ALIGN_RIGHT);
    table_add_column(&grid, "", "note", ALIGN_WRAP);
    for (size_t i = 0; i < count; i++) {
        const double seconds = record_number(rows[i], "seconds");
        table_add(&grid, record_text(rows[i], "step"));
        table_add(&grid, record_is(rows[i], "status", "failed") ? "FAILED"
                                                                : record_text(rows[i], "status"));
        table_add(&grid, isfinite(seconds) ? label_of("%.0f s", seconds).text : "");
        table_add(&grid, record_text(rows[i], "note"));
    }
    page_heading(out, "Steps");
    page_table(out, &grid);
}

static void show_machine_file(page *out, record *const *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        page_line(out, "Calibrated",
                  "%s cores at %.2f GHz; L3 %.0f ns and %.0f GB/s; memory %.0f ns and %.0f GB/s",
                  record_text(rows[i], "cores"), record_number(rows[i], "clock_ghz"),
                  record_number(rows[i], "l3_latency_ns"), record_number(rows[i], "l3_socket_gbs"),
                  record_number(rows[i], "memory_latency_ns"),
                  record_number(rows[i], "memory_socket_gbs"));
    }
}

const view view_selftest_kernels = {"selftest_kernel", show_kernels};
const view view_selftest_steps = {"selftest_step", show_steps};
const view view_machine_file = {"machine_file", show_machine_file};

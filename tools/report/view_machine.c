/* The context record: in brief at the head of a run, and in full for `machine`. */
#include "tools/report/views.h"

#include <math.h>
#include <string.h>

static label counted(record *context, const char *key, const char *noun) {
    const double count = record_number(context, key);
    return fabs(count) < 1e18 ? label_count((long long)count, noun) : label_of("? %ss", noun);
}

static void show_unit(page *out, record *context) {
    text line = {0};
    text_add(&line, "%s", record_text(context, "isa"));
    if (record_is(context, "isa", "model")) {
        text_add(&line, ": the AMX source on the software tile model");
    } else if (!record_flag(context, "amx")) {
        text_add(&line, "; %s", record_text(context, "amx_reason"));
    } else if (!record_is(context, "isa", "amx")) {
        text_add(&line, "; AMX is usable, but --isa leaves it out");
    }
    page_line(out, "Unit", "%s", text_of(&line));
    text_free(&line);
}

static void show_placement(page *out, record *context) {
    text line = {0};
    text_add(&line, "%s on %s, %s CPU%s %s", counted(context, "threads", "thread").text,
             counted(context, "cores_used", "core").text,
             record_flag(context, "pinned") ? "pinned to" : "not pinned, on",
             strpbrk(record_text(context, "cpus"), ",-") ? "s" : "", record_text(context, "cpus"));
    if (*record_text(context, "memory_nodes")) {
        text_add(&line, "; memory on node %s", record_text(context, "memory_nodes"));
    }
    if (isfinite(record_number(context, "huge_pages"))) {
        text_add(&line, ", %.0f%% in huge pages", 100 * record_number(context, "huge_pages"));
    }
    page_line(out, "Threads", "%s", text_of(&line));
    text_free(&line);
}

static void show_source(page *out, record *context) {
    if (record_flag(context, "rehearsal")) {
        page_line(out, "Rehearsal", "the timing path runs, and its figures are thrown away");
    } else if (record_is(context, "source", "emulated")) {
        page_line(out, "Emulated", "results are checked, and nothing is timed");
    }
}

void view_head(page *out) {
    record *context = out->context;
    if (context && !out->started && record_is(context, "source", "predicted")) {
        view_predicted_head(out);
    } else if (context && !out->started) {
        page_line(out, "CPU", "%s", record_text(context, "cpu"));
        show_unit(out, context);
        show_placement(out, context);
        if (record_number(context, "tuned_shapes") > 0) {
            page_line(out, "Tuning", "%s, which has %s for this team",
                      record_text(context, "tuning"),
                      counted(context, "tuned_shapes", "shape").text);
        }
        show_source(out, context);
    }
}

static void show_hardware(page *out, record *context) {
    const char *design = record_text(context, "core_design");
    page_line(out, "CPU", "%s (%s%sfamily %s, model %s)%s", record_text(context, "cpu"), design,
              *design ? ", " : "", record_text(context, "cpu_family"),
              record_text(context, "cpu_model"),
              record_flag(context, "virtual_machine") ? ", in a virtual machine" : "");
    page_line(out, "Features", "%s", record_text(context, "features"));
    show_unit(out, context);
    page_line(out, "Topology", "%s, %s, %s, %s", counted(context, "sockets", "socket").text,
              counted(context, "numa_nodes", "NUMA node").text,
              counted(context, "cores", "core").text,
              counted(context, "hardware_threads", "hardware thread").text);
    text caches = {0};
    for (int level = 1; level <= 3; level++) {
        const double bytes = record_number(context, label_of("l%d_bytes", level).text);
        if (bytes > 0) {
            text_item(&caches, ", ", "L%d %s", level, label_bytes(bytes).text);
        }
    }
    page_line(out, "Caches", "%s", caches.length ? text_of(&caches) : "unknown");
    text_free(&caches);
}

static void show_limits(page *out, record *context) {
    if (record_is(context, "source", "measured")) {
        const char *reason = record_text(context, "counters_reason");
        page_line(out, "PMU", "%s", *reason ? reason : "--counters can read it");
    }
    if (isfinite(record_number(context, "cpu_quota"))) {
        page_line(out, "Quota", "%.3g CPUs", record_number(context, "cpu_quota"));
    }
    if (isfinite(record_number(context, "memory_bytes"))) {
        page_line(out, "Memory", "%s available (%s)",
                  label_bytes(record_number(context, "memory_bytes")).text,
                  record_text(context, "memory_limit"));
    }
    if (isfinite(record_number(context, "bandwidth_gbs"))) {
        const char *governor = record_text(context, "governor");
        page_line(out, "Bandwidth", "%.1f GB/s, reading flushed memory",
                  record_number(context, "bandwidth_gbs"));
        page_line(out, "Clock", "%.2f GHz nominal (from %s)%s%s",
                  record_number(context, "nominal_ghz"), record_text(context, "nominal_source"),
                  *governor ? ", governor " : "", governor);
        page_line(out, "Region", "%s to open and close",
                  label_seconds(record_number(context, "region_seconds")).text);
    }
}

static void show_peaks(page *out, record *const *peaks, size_t count) {
    static const struct {
        const char *key, *title;
        int decimals;
    } figures[] = {
        {"peak_gflops", "GFLOP/s", 1},
        {"clock_ghz", "GHz", 2},
        {"ops_per_cycle", "per cycle", 1},
        {"nominal_ops_per_cycle", "on paper", 0},
    };
    table grid = {0};
    table_add_column(&grid, "", "type", ALIGN_LEFT);
    table_add_column(&grid, "", "instruction", ALIGN_LEFT);
    table_add_column(&grid, "", "unit", ALIGN_LEFT);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        table_add_column(&grid, "", figures[i].title, ALIGN_RIGHT);
    }
    table_add_column(&grid, "", "", ALIGN_LEFT);
    for (record *const *peak = peaks; peak < peaks + count; peak++) {
        table_add(&grid, record_text(*peak, "compute"));
        table_add(&grid, record_text(*peak, "instruction"));
        table_add(&grid, record_text(*peak, "isa"));
        for (size_t i = 0; i < COUNT_OF(figures); i++) {
            const double value = record_number(*peak, figures[i].key);
            table_add(&grid, label_of("%.*f", figures[i].decimals, value).text);
        }
        text remarks = {0};
        text_items_once(&remarks, ", ", record_flag(*peak, "chosen") ? "the peak" : "");
        text_items_once(&remarks, ", ", record_flag(*peak, "contended") ? "contended" : "");
        text_items_once(&remarks, ", ",
                        record_flag(*peak, "nominal_assumed") ? "rate assumed" : "");
        table_add(&grid, text_of(&remarks));
        text_free(&remarks);
    }
    page_heading(out, "Peak loops: all threads together, and operations a cycle on each core");
    page_table(out, &grid);
}

static void show(page *out, record *const *records, size_t count) {
    record *context = out->context;
    if (!context) {
        return;
    }
    show_hardware(out, context);
    show_placement(out, context);
    show_limits(out, context);
    page_line(out, "Software", "amx-mfu %s (%s), %s, %s, %s", record_text(context, "version"),
              record_text(context, "commit"), record_text(context, "compiler"),
              record_text(context, "openmp"), record_text(context, "peers"));
    show_source(out, context);
    if (count) {
        show_peaks(out, records, count);
    }
}

const view view_machine = {"context", show};

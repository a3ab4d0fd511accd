#include "tools/calibrate/figures.h"

#include <math.h>
#include <stdio.h>

enum { TILE_BYTES = 1024, TILE_ROWS = 16, L1_WAY_KIB = 4 };

static bool is_silicon(const figures *found, fault *why) {
    const struct {
        const char *what;
        double value, lowest, highest;
    } checks[] = {
        {"the cycles of a product", found->product, 14, 19},
        {"the clock in GHz", found->clock_ghz, 0.5, 6},
        {"the cycles of a tile load from L1", found->l1_load, 2, 20},
        {"a tile load's time from L2, over that from L1", found->l2_load / found->l1_load, 1.1, 10},
        {"the nanoseconds of a load from memory", found->memory_ns, 30, 1000},
        {"a load's time from memory, over that from L3", found->memory_ns / found->l3_ns, 1.1, 20},
    };
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        if (!(checks[i].value >= checks[i].lowest && checks[i].value <= checks[i].highest)) {
            return refuse(why,
                          "these are not the figures of silicon: %s came to %.3g, not %g to %g. "
                          "Calibrate on an idle machine, and not under an emulator",
                          checks[i].what, checks[i].value, checks[i].lowest, checks[i].highest);
        }
    }
    return true;
}

static void set_core(const figures *found, timing_machine *out) {
    out->clock_ghz = found->clock_ghz;
    out->configure_cycles = found->configure;
    out->tile_load_cycles = found->l1_load;
    out->tile_stream_cycles = found->l1_stream;
    out->tile_store_cycles = found->l1_store;
    out->l2_bytes_per_cycle = TILE_BYTES / found->l2_load;
    out->l2_write_bytes_per_cycle = TILE_BYTES / found->l2_store;
    out->l2_conflict_cycles = fmax(0, found->l2_even_load - found->l2_load) / TILE_ROWS;
    if (found->l1_bytes != 0 && found->l2_bytes != 0) {
        out->l1_kib = (double)found->l1_bytes / 1024;
        out->l1_ways = out->l1_kib / L1_WAY_KIB;
        out->l2_kib = (double)found->l2_bytes / 1024;
    }
}

static void set_socket(const figures *found, timing_machine *out) {
    out->cores = found->cores;
    out->l3_mib = (double)found->l3_bytes / (1 << 20);
    out->l3_latency_ns = found->l3_ns;
    out->memory_latency_ns = found->memory_ns;
    out->l3_core_gbs = found->l3_core_gbs;
    out->memory_core_gbs = found->memory_core_gbs;
    out->l3_socket_gbs = fmax(found->l3_socket_gbs, found->l3_core_gbs);
    out->memory_socket_gbs = fmax(found->memory_socket_gbs, found->memory_core_gbs);
    if (found->cores == 1) {
        return;
    }
    out->other_core_ns = found->other_core_ns;
    out->region_us = found->region_us;
    out->barrier_us = found->barrier_us;
    /* The factor is for memory at its limit, and the other cores may not have brought it there. */
    out->memory_load_factor = 1 + fmax(0, found->loaded_memory_ns / found->memory_ns - 1) /
                                      timing_memory_load(out, found->cores);
}

bool figures_to_machine(const figures *found, timing_machine *out, fault *why) {
    if (!is_silicon(found, why)) {
        return false;
    }
    *out = timing_machine_usual();
    snprintf(out->name, sizeof out->name, "calibrated");
    snprintf(out->description, sizeof out->description, "%s, measured on %s", found->brand,
             label_count(found->cores, "core").text);
    set_core(found, out);
    set_socket(found, out);
    timing_fault cause;
    return timing_machine_check(out, &cause) ||
           refuse(why, "the figures give no usable machine: %s", cause.message);
}

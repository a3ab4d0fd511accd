/* What the microbenchmarks find, and the machine that follows from it. */
#pragma once

#include "tools/report/text.h"
#include "tools/timing/machine.h"

typedef struct {
    const char *brand;
    int cores;
    size_t l1_bytes, l2_bytes, l3_bytes; /* the first two are 0 if unknown */

    double clock_ghz; /* with products and vector work on every core */

    /* One core's cycles for one instruction, in a long run of them. */
    double product, configure;
    double l1_load, l1_stream, l1_store;
    double l2_load, l2_even_load, l2_store; /* rows are an odd number of lines apart, or an even */

    /* For one line, when nothing else is in flight. */
    double l3_ns, memory_ns;
    double l3_core_gbs, memory_core_gbs, l3_socket_gbs, memory_socket_gbs;

    /* Unused with one core. */
    double other_core_ns, loaded_memory_ns, region_us, barrier_us;
} figures;

/* Refuses figures that no undisturbed silicon gives. What they do not set keeps its usual value. */
bool figures_to_machine(const figures *found, timing_machine *out, fault *why);

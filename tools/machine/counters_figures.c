/* What follows from the counts. */
#include "tools/machine/counters.h"

#include <math.h>

static double ratio(double part, double whole) { return whole > 0 ? part / whole : NAN; }

/* Unlike fmax, it keeps a NaN. */
static double at_least_zero(double value) { return value < 0 ? 0 : value; }

counter_figures counters_figures(const counter_reading *reading) {
    const double *count = reading->counts;
    const double cycles = count[EVENT_CYCLES], slots = count[EVENT_SLOTS];
    /* Reference cycles stop in the kernel, as cycles do. The running time does not. */
    const double user_ns = count[EVENT_REFERENCE_CYCLES] / reading->tsc_ghz;
    counter_figures figures = {
        .cycles = cycles,
        .instructions = count[EVENT_INSTRUCTIONS],
        .ipc = ratio(count[EVENT_INSTRUCTIONS], cycles),
        .load_clock_ghz = ratio(cycles, isnan(user_ns) ? reading->running_ns : user_ns),
        .l1_misses = count[EVENT_L1_MISSES],
        .l2_misses = count[EVENT_L2_MISSES],
        .l3_misses = count[EVENT_L3_MISSES],
        .amx_busy_cycles = count[EVENT_AMX_BUSY],
        .amx_busy = ratio(count[EVENT_AMX_BUSY], cycles),
        .topdown_retiring = ratio(count[EVENT_RETIRING_SLOTS], slots),
        .topdown_frontend =
            ratio(at_least_zero(count[EVENT_EMPTY_SLOTS] - count[EVENT_DROPPED_SLOTS]), slots),
        .topdown_backend = ratio(count[EVENT_BACKEND_SLOTS], slots),
        .topdown_memory = ratio(count[EVENT_MEMORY_SLOTS], slots),
    };
    /* Intel's own definition is the remainder. */
    figures.topdown_bad_speculation = at_least_zero(
        1 - figures.topdown_retiring - figures.topdown_frontend - figures.topdown_backend);
    return figures;
}

void counters_record(const counter_reading *reading, record *out) {
    const counter_figures figures = counters_figures(reading);
#define SET(field) record_set_number(out, #field, figures.field)
    SET(cycles), SET(instructions), SET(ipc), SET(load_clock_ghz);
    SET(l1_misses), SET(l2_misses), SET(l3_misses), SET(amx_busy_cycles), SET(amx_busy);
    SET(topdown_retiring), SET(topdown_frontend), SET(topdown_bad_speculation);
    SET(topdown_backend), SET(topdown_memory);
#undef SET
    for (size_t i = 0; reading->extra && i < reading->extra->count; i++) {
        record_set_number(out, label_of("event_%s", reading->extra->events[i].name).text,
                          reading->counts[STANDARD_EVENTS + i]);
    }
    record_set_text(out, "counters_note", *reading->note ? reading->note : NULL);
}

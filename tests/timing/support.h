/* What the timing model's tests share. */
#pragma once

#include "tests/tools/check.h"
#include "tools/validate/emit.h"

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)

#define assert_between(actual, lowest, highest)                                                    \
    do {                                                                                           \
        const double actual_ = (actual), lowest_ = (lowest), highest_ = (highest);                 \
        if (!(actual_ >= lowest_ && actual_ <= highest_)) {                                        \
            fail_msg("%s is %.6g, not from %.6g to %.6g", #actual, actual_, lowest_, highest_);    \
        }                                                                                          \
    } while (0)

/* Within 3%. */
#define assert_about(actual, expected) assert_between(actual, 0.97 * (expected), 1.03 * (expected))

static inline timing_machine machine_named(const char *name) {
    timing_machine machine;
    timing_fault why;
    if (!timing_machine_load(name, &machine, &why)) {
        fail_msg("%s", why.message);
    }
    return machine;
}

static inline timing_machine xeon(void) { return machine_named("xeon-8480"); }

static inline timing_result since(const timing_core *core, timing_result before) {
    timing_result after = timing_read(core);
    timing_result_add(&after, &before, -1);
    return after;
}

/* Loads or stores dense tiles over a range. */
static inline timing_result sweep(timing_core *core, timing_kind kind, uint64_t start,
                                  uint64_t bytes) {
    const timing_result before = timing_read(core);
    for (uint64_t at = 0; at < bytes; at += TILE_BYTES) {
        transfer(core, kind, at / TILE_BYTES % 8, start + at, ROW, false);
    }
    return since(core, before);
}

/* For one of the active cores, reading what lies in `place`. */
static inline double read_gbs(const timing_machine *machine, int cores, int sharers,
                              timing_place place) {
    const uint64_t bytes = place == TIMING_IN_MEMORY ? 4 * MIB : MIB / 2;
    timing_core *core = must(timing_create(machine, cores));
    timing_share(core, buffer_at(0), bytes, sharers);
    timing_put(core, buffer_at(0), bytes, place);
    const double taken = sweep(core, TIMING_TILE_LOAD, buffer_at(0), bytes).cycles;
    timing_destroy(core);
    return (double)bytes / taken * machine->clock_ghz;
}

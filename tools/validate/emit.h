/* Short ways to write the experiments' instructions. */
#pragma once

#include "tools/report/text.h"
#include "tools/timing/timing.h"

#define EMIT(core, ...) timing_run(core, &(timing_event){__VA_ARGS__})

enum { TILE_BYTES = 1024, ROW = 64 };

/* Far apart, and each on a page of its own. */
static inline uint64_t buffer_at(unsigned number) { return (uint64_t)(number + 1) << 44; }

/* No experiment states huge pages unless it uses them. */
static inline timing_core *core_with_pages(const timing_machine *machine, int threads, int kib) {
    timing_machine paged = *machine;
    paged.page_kib = kib;
    return must(timing_create(&paged, threads));
}

static inline double cycles_so_far(const timing_core *core) { return timing_read(core).cycles; }

static inline void transfer(timing_core *core, timing_kind kind, int tile, uint64_t address,
                            uint64_t stride, bool streaming) {
    EMIT(core, .kind = kind, .tile = tile, .address = address, .stride = stride,
         .rows = AMX_TILE_ROWS, .bytes = ROW, .streaming = streaming);
}

static inline void load(timing_core *core, int tile, uint64_t address, uint64_t stride) {
    transfer(core, TIMING_TILE_LOAD, tile, address, stride, false);
}

static inline void load_t1(timing_core *core, int tile, uint64_t address, uint64_t stride) {
    transfer(core, TIMING_TILE_LOAD, tile, address, stride, true);
}

static inline void store(timing_core *core, int tile, uint64_t address, uint64_t stride) {
    transfer(core, TIMING_TILE_STORE, tile, address, stride, false);
}

static inline void zero(timing_core *core, int tile) {
    EMIT(core, .kind = TIMING_TILE_ZERO, .tile = tile);
}

static inline void product(timing_core *core, int sums, int a, int b) {
    EMIT(core, .kind = TIMING_TILE_DOT, .tile = sums, .a = a, .b = b);
}

/* t0 to t3 from t4 and t5 by t6 and t7. */
static inline void four_products(timing_core *core) {
    for (int sums = 0; sums < 4; sums++) {
        product(core, sums, 4 + sums / 2, 6 + sums % 2);
    }
}

static inline void scalars(timing_core *core, unsigned count) {
    EMIT(core, .kind = TIMING_SCALAR, .count = count);
}

/* The descriptions do not count these, so one guess serves every experiment. */
static inline void loop_turn(timing_core *core) { scalars(core, 5); }
static inline void call(timing_core *core) { scalars(core, 40); }

/* The cycles of one turn of a loop, once it has settled. */
static inline double steady_cycles(timing_core *core, const void *context,
                                   void (*body)(timing_core *, const void *, unsigned turn)) {
    enum { TURNS = 480 };
    double before = 0;
    for (unsigned turn = 0; turn < 2 * TURNS; turn++) {
        before = turn == TURNS ? cycles_so_far(core) : before;
        body(core, context, turn);
    }
    return (cycles_so_far(core) - before) / TURNS;
}

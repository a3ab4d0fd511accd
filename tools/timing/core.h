/* The state of one simulated core, and the steps that every instruction takes through it.
 *
 * Events are handled once each, in program order. Each works out when it enters the window, runs
 * and retires, from the moments at which its inputs and the resources that it needs are ready. */
#pragma once

#include "tools/timing/memory.h"
#include "tools/timing/window.h"

enum { PORT_WORDS = 256, RETIRE_WIDTH = 8 };

/* The cycles in which a vector port is taken, a bit for each, so that later work can fill gaps. */
typedef struct {
    struct {
        uint64_t number, taken;
    } words[PORT_WORDS];
} port;

typedef struct {
    moment begun;   /* when the load that fills it started */
    moment value;   /* when it can be an operand, or be stored */
    moment summand; /* when a product can add to it */
    moment stored;  /* when its latest store has read it */
} tile_state;

/* The machine's parameters for tile instructions, in the model's units. */
typedef struct {
    duration product, product_rest; /* the second is the latency beyond the first */
    duration load, stream, load_to_use, load_to_retire, decompress, conflict;
    duration store, store_row, store_rest, zero;
    unsigned slots;
} tile_costs;

struct timing_core {
    timing_machine machine;
    tile_costs costs;
    int active_cores;

    moment dispatched, retired;
    duration slot;
    window in_flight, scheduler, store_buffer;
    moment committed; /* the latest store has reached L1 */

    moment loads_free, streams_free, stores_free, decompressor_free;
    tile_state tiles[TIMING_TILES];

    port ports[3];
    moment load_ports_free;
    moment registers[TIMING_REGISTERS];
    moment last_load, last_result; /* stand in for registers, where a stream names none */
    unsigned turn;                 /* of the two ports */
    uint64_t second_fma_from;      /* the vector instruction from which port 5 multiplies again */
    unsigned widening, owed[TIMING_UNITS + 2];

    moment explained; /* the matrix unit's time is all accounted for up to here */
    duration busy, stalls[TIMING_STALLS], site_stalls[TIMING_SITES];
    uint64_t products, vector_instructions, instructions;

    timing_core *sibling;
    memory_system memory;
};

/* The matrix unit has nothing to do before `until`, for the reason that this carries. */
TIMING_INLINE void idle_until(timing_core *core, moment until) {
    const duration idle = bare(until) - core->explained;
    if (idle > 0) {
        core->stalls[cause_of(until)] += idle;
        core->site_stalls[site_of(until)] += idle;
        core->explained += idle;
    }
}

/* Nothing more enters the window before `until`. */
TIMING_INLINE void hold_dispatch(timing_core *core, moment until) {
    idle_until(core, until);
    core->dispatched = later(core->dispatched, until);
}

/* Returns when the instruction starts to enter the window, which is not before `room`. */
TIMING_INLINE moment dispatch(timing_core *core, unsigned slots, moment room, timing_stall cause,
                              unsigned site) {
    room = later(room, window_room(&core->in_flight, slots));
    const moment at = later(room, blame(core->dispatched, cause, site));
    core->dispatched = at + slots * core->slot;
    idle_until(core, core->dispatched);
    return at;
}

TIMING_INLINE void retire(timing_core *core, unsigned slots, moment done) {
    core->retired = later(core->retired + slots * (CYCLE / RETIRE_WIDTH), done);
    window_add(&core->in_flight, slots, core->retired);
}

TIMING_INLINE uint64_t first_line(uint64_t address) { return address >> LINE_BITS; }
TIMING_INLINE uint64_t end_line(uint64_t address, uint64_t bytes) {
    return first_line(address) + (address % LINE_BYTES + bytes + LINE_BYTES - 1) / LINE_BYTES;
}

/* In tiles.c. */
tile_costs tile_costs_of(const timing_machine *machine);
void run_tile_load(timing_core *core, const timing_event *event);
void run_tile_store(timing_core *core, const timing_event *event);
void run_tile_zero(timing_core *core, const timing_event *event);
void run_product(timing_core *core, const timing_event *event);

/* In vectors.c. */
void run_scalar(timing_core *core, const timing_event *event);
void run_vector(timing_core *core, const timing_event *event);
void run_load(timing_core *core, const timing_event *event);
void run_store(timing_core *core, const timing_event *event);
void run_prefetch(timing_core *core, const timing_event *event);

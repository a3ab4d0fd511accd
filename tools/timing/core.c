#include "tools/timing/core.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static timing_core *create_thread(const timing_machine *machine, int active_cores) {
    timing_core *core = aligned_alloc(_Alignof(timing_core), sizeof *core);
    if (core == NULL) {
        return NULL;
    }
    memset(core, 0, sizeof *core);
    const unsigned threads = machine->vector_sibling != 0 ? 2 : 1;
    core->machine = *machine;
    core->costs = tile_costs_of(machine);
    core->active_cores = active_cores < 1 ? 1 : active_cores;
    core->slot = cycles(1 / machine->dispatch_width);
    core->in_flight.size = machine->window_slots / threads;
    core->scheduler.size = machine->scheduler_slots;
    core->store_buffer.size = machine->store_buffer / threads;
    core->widening = machine->vector_bytes / LINE_BYTES;
    if (!memory_start(&core->memory, machine, core->active_cores)) {
        memory_free(&core->memory);
        free(core);
        return NULL;
    }
    return core;
}

timing_core *timing_create(const timing_machine *machine, int active_cores) {
    timing_core *core = create_thread(machine, active_cores);
    if (core != NULL && machine->vector_sibling != 0 &&
        (core->sibling = create_thread(machine, active_cores)) == NULL) {
        timing_destroy(core);
        return NULL;
    }
    return core;
}

void timing_destroy(timing_core *core) {
    while (core != NULL) {
        timing_core *sibling = core->sibling;
        memory_free(&core->memory);
        free(core);
        core = sibling;
    }
}

/* Waits for all earlier instructions, and for `after`, and then takes `length` cycles. */
static void drain(timing_core *core, moment after, double length, timing_stall cause,
                  unsigned site) {
    hold_dispatch(core, later(core->retired, after));
    hold_dispatch(core, blame(core->dispatched + cycles(length), cause, site % TIMING_SITES));
    core->retired = core->dispatched;
    core->instructions++;
}

/* Threads meet at one counter, so the cost grows with their number. */
static void meet(timing_core *core, double all_cores_us, unsigned site) {
    const timing_machine *machine = &core->machine;
    const double share = (core->active_cores - 1) / fmax(1, machine->cores - 1);
    timing_core *sibling = core->sibling;
    if (sibling != NULL) {
        hold_dispatch(core,
                      blame(sibling->retired, TIMING_STALL_VECTOR, site_of(sibling->retired)));
    }
    drain(core, core->committed, all_cores_us * share * 1000 * machine->clock_ghz,
          TIMING_STALL_THREADS, site);
    if (sibling != NULL) {
        drain(sibling, core->retired, 0, TIMING_STALL_THREADS, site);
    }
}

static void run_serialising(timing_core *core, const timing_event *event) {
    const timing_machine *machine = &core->machine;
    switch (event->kind) {
    case TIMING_TILE_CONFIGURE:
        drain(core, 0, machine->configure_cycles, TIMING_STALL_CONFIGURE, event->site);
        break;
    case TIMING_TILE_RELEASE:
        drain(core, 0, machine->release_cycles, TIMING_STALL_CONFIGURE, event->site);
        break;
    case TIMING_LOAD_FENCE:
        drain(core, 0, machine->load_fence_cycles, TIMING_STALL_THREADS, event->site);
        break;
    case TIMING_MEMORY_FENCE:
        drain(core, core->committed, machine->memory_fence_cycles, TIMING_STALL_THREADS,
              event->site);
        break;
    default:
        meet(core, event->kind == TIMING_REGION ? machine->region_us : machine->barrier_us,
             event->site);
    }
}

static void (*const runners[])(timing_core *, const timing_event *) = {
    [TIMING_SCALAR] = run_scalar,
    [TIMING_SCALAR_LOAD] = run_load,
    [TIMING_SCALAR_STORE] = run_store,
    [TIMING_VECTOR] = run_vector,
    [TIMING_VECTOR_LOAD] = run_load,
    [TIMING_VECTOR_STORE] = run_store,
    [TIMING_PREFETCH] = run_prefetch,
    [TIMING_TILE_LOAD] = run_tile_load,
    [TIMING_TILE_STORE] = run_tile_store,
    [TIMING_TILE_ZERO] = run_tile_zero,
    [TIMING_TILE_DOT] = run_product,
    [TIMING_TILE_CONFIGURE] = run_serialising,
    [TIMING_TILE_RELEASE] = run_serialising,
    [TIMING_TILE_DECOMPRESS] = run_tile_load,
    [TIMING_LOAD_FENCE] = run_serialising,
    [TIMING_MEMORY_FENCE] = run_serialising,
    [TIMING_BARRIER] = run_serialising,
    [TIMING_REGION] = run_serialising,
};

TIMING_INLINE void warm_lines(memory_system *memory, const timing_event *event, size_t rows,
                              bool write) {
    uint64_t address = event->address;
    for (size_t row = 0; row < rows; row++, address += event->stride) {
        const uint64_t end = end_line(address, event->bytes);
        if (event->streaming && event->kind == TIMING_VECTOR_STORE) {
            memory_put(memory, first_line(address), end, TIMING_IN_MEMORY);
            continue;
        }
        for (uint64_t line = first_line(address); line < end; line++) {
            memory_warm(memory, line, event->streaming && !write, write);
        }
    }
}

/* What this pushes out of L3 is not left for the timed events to write back. */
static void warm_thread(timing_core *core, const timing_event *event) {
    memory_system *memory = &core->memory;
    const double unwritten = memory->l2.l3.unwritten;
    switch (event->kind) {
    case TIMING_SCALAR_LOAD:
    case TIMING_VECTOR_LOAD:
    case TIMING_TILE_DECOMPRESS:
        warm_lines(memory, event, 1, false);
        break;
    case TIMING_SCALAR_STORE:
    case TIMING_VECTOR_STORE:
        warm_lines(memory, event, 1, true);
        break;
    case TIMING_TILE_LOAD:
    case TIMING_TILE_STORE:
        warm_lines(memory, event, event->rows, event->kind == TIMING_TILE_STORE);
        break;
    case TIMING_PREFETCH:
        if (event->hint == TIMING_T1 || event->hint == TIMING_T2) {
            l2_warm(&memory->l2, first_line(event->address));
        } else {
            memory_warm(memory, first_line(event->address), false, false);
        }
        break;
    default:
        return;
    }
    memory->l2.l3.unwritten = unwritten;
}

void timing_warm(timing_core *core, const timing_event *event) {
    for (; core != NULL; core = core->sibling) {
        warm_thread(core, event);
    }
}

void timing_run(timing_core *core, const timing_event *event) {
    if (event->kind > TIMING_REGION) {
        return;
    }
    if (core->sibling != NULL) {
        /* Each thread sees the other's data in its caches, but waits for it only at barriers. */
        const bool vector = event->kind >= TIMING_VECTOR && event->kind <= TIMING_VECTOR_STORE;
        warm_thread(vector ? core : core->sibling, event);
        core = vector ? core->sibling : core;
    }
    runners[event->kind](core, event);
}

void timing_put(timing_core *core, uint64_t address, uint64_t bytes, timing_place place) {
    for (; core != NULL && bytes != 0; core = core->sibling) {
        const double unwritten = core->memory.l2.l3.unwritten;
        memory_put(&core->memory, first_line(address), end_line(address, bytes), place);
        core->memory.l2.l3.unwritten = unwritten;
    }
}

void timing_share(timing_core *core, uint64_t address, uint64_t bytes, int sharers) {
    for (; core != NULL && bytes != 0; core = core->sibling) {
        l3_share(&core->memory.l2.l3, first_line(address), end_line(address, bytes), sharers);
    }
}

/* All that is not a tile instruction: vector work, plain loads and stores, and prefetches. */
#include "tools/timing/core.h"

enum { PORT_0, PORT_5, PORT_EXP2, EITHER, MULTIPLIER };
enum { LOAD_LATENCY = 7, FORWARD_LATENCY = 4, SCALAR_BURST = 16 };
enum { WIDE_LOADS = TIMING_UNITS, WIDE_STORES };

static const struct {
    uint8_t port, cycles, latency;
} units[TIMING_UNITS] = {
    [TIMING_LOGIC] = {EITHER, 1, 1},        [TIMING_SHIFT] = {PORT_0, 1, 1},
    [TIMING_SHUFFLE] = {PORT_5, 1, 3},      [TIMING_FLOAT] = {MULTIPLIER, 1, 4},
    [TIMING_DOT_BF16] = {MULTIPLIER, 2, 8}, [TIMING_DOT_INT8] = {MULTIPLIER, 1, 4},
    [TIMING_DIVIDE] = {PORT_0, 11, 18},     [TIMING_EXP2] = {PORT_EXP2, 1, 4},
};

/* Takes a port's first free cycle from `cycle` on. */
TIMING_INLINE uint64_t take_cycle(port *from, uint64_t cycle) {
    uint64_t wanted = UINT64_MAX << cycle % 64;
    for (uint64_t number = cycle / 64;; number++, wanted = UINT64_MAX) {
        const size_t at = number % PORT_WORDS;
        const uint64_t taken = from->words[at].number == number ? from->words[at].taken : 0;
        const uint64_t spare = wanted & ~taken;
        if (spare != 0) {
            from->words[at].number = number;
            from->words[at].taken = taken | (spare & -spare);
            return number * 64 + __builtin_ctzll(spare);
        }
    }
}

/* On a wider unit, one instruction does the work of several. True for all but one of them. */
TIMING_INLINE bool merged(timing_core *core, unsigned kind) {
    return core->widening > 1 && core->owed[kind]++ % core->widening != 0;
}

TIMING_INLINE bool names_registers(const timing_event *event) {
    return (event->to | event->from[0] | event->from[1] | event->from[2]) != 0;
}

TIMING_INLINE moment registers_ready(const timing_core *core, const timing_event *event) {
    return later(core->registers[event->from[0] % TIMING_REGISTERS],
                 later(core->registers[event->from[1] % TIMING_REGISTERS],
                       core->registers[event->from[2] % TIMING_REGISTERS]));
}

TIMING_INLINE void set_register(timing_core *core, const timing_event *event, moment ready) {
    core->registers[event->to % TIMING_REGISTERS] = ready;
    core->registers[0] = 0;
}

void run_scalar(timing_core *core, const timing_event *event) {
    core->instructions += event->count;
    set_register(core, event, registers_ready(core, event));
    for (uint32_t left = event->count; left > 0;) {
        const unsigned slots = left < SCALAR_BURST ? left : SCALAR_BURST;
        dispatch(core, slots, 0, TIMING_STALL_FRONT_END, event->site % TIMING_SITES);
        retire(core, slots, core->dispatched);
        left -= slots;
    }
}

/* An instruction gets its port on entering the window, before it is known which will be free. */
TIMING_INLINE port *port_for(timing_core *core, unsigned choice) {
    if (choice == MULTIPLIER) {
        choice = core->vector_instructions < core->second_fma_from ? PORT_0 : EITHER;
    }
    return &core->ports[choice == EITHER ? core->turn ^= 1 : choice];
}

void run_vector(timing_core *core, const timing_event *event) {
    const unsigned unit = event->unit % TIMING_UNITS, site = event->site % TIMING_SITES;
    const bool named = names_registers(event);
    const moment inputs = named ? registers_ready(core, event) : core->last_load;
    const unsigned length =
        unit == TIMING_EXP2 ? (unsigned)core->machine.exp2_cycles : units[unit].cycles;
    moment done = later(inputs, core->dispatched);
    for (uint32_t left = event->count; left > 0; left--) {
        if (merged(core, unit)) {
            continue;
        }
        const moment room = window_room(&core->scheduler, 1);
        const moment ready = later(inputs, dispatch(core, 1, room, TIMING_STALL_VECTOR, site));
        const uint64_t earliest = (uint64_t)ready / CYCLE;
        port *chosen = port_for(core, units[unit].port);
        const uint64_t cycle = take_cycle(chosen, earliest);
        for (unsigned more = 1; more < length; more++) {
            take_cycle(chosen, cycle);
        }
        const moment issued =
            cycle == earliest ? ready : blame((moment)cycle * CYCLE, TIMING_STALL_VECTOR, site);
        done = issued + units[unit].latency * CYCLE;
        window_add(&core->scheduler, 1, issued);
        retire(core, 1, done);
        core->vector_instructions++;
        core->instructions++;
    }
    if (named) {
        set_register(core, event, done);
    } else {
        core->last_result = later(core->last_result, done);
    }
}

/* Two loads a cycle. */
TIMING_INLINE request request_load(timing_core *core, moment at, unsigned site) {
    at = later(at, core->load_ports_free);
    core->load_ports_free = at + CYCLE / 2;
    return (request){.at = at, .site = site};
}

void run_load(timing_core *core, const timing_event *event) {
    const bool vector = event->kind == TIMING_VECTOR_LOAD;
    const timing_stall cause = vector ? TIMING_STALL_VECTOR : TIMING_STALL_FRONT_END;
    const unsigned site = event->site % TIMING_SITES;
    const bool spared = vector && merged(core, WIDE_LOADS), has_slot = !event->fused && !spared;
    const moment at = has_slot ? dispatch(core, 1, 0, cause, site) : core->dispatched;

    moment ready = at;
    const uint64_t end = end_line(event->address, event->bytes);
    for (uint64_t number = first_line(event->address); number < end; number++) {
        request asked =
            spared || !vector ? (request){.at = at, .site = site} : request_load(core, at, site);
        const l1_line line = memory_get(&core->memory, number, &asked);
        ready = later(ready, later(blame(asked.at + LOAD_LATENCY * CYCLE, cause, site),
                                   line.set->ready[line.way]));
    }
    if (event->to != 0) {
        set_register(core, event, ready);
    } else if (vector) {
        core->last_load = later(core->last_load, ready);
    }
    if (has_slot) {
        core->instructions++;
        retire(core, 1, ready);
    } else {
        core->retired = later(core->retired, ready);
    }
}

/* Returns when the store has reached L1, or for a non-temporal one has left the core. */
TIMING_INLINE moment commit(timing_core *core, const timing_event *event, moment at, moment data,
                            duration turn) {
    const unsigned site = event->site % TIMING_SITES;
    const uint64_t first = first_line(event->address), end = end_line(event->address, event->bytes);
    moment committed = later(core->committed, core->retired);
    if (event->streaming) {
        memory_put(&core->memory, first, end, TIMING_IN_MEMORY);
        return l2_write_through(&core->memory.l2, committed, (double)event->bytes / LINE_BYTES,
                                site);
    }
    for (uint64_t number = first; number < end; number++) {
        request asked = {.at = at, .site = site};
        const l1_line line = memory_get(&core->memory, number, &asked);
        committed = later(committed + turn, line.set->visible[line.way]);
        line.set->ready[line.way] = data + FORWARD_LATENCY * CYCLE;
        line.set->visible[line.way] = blame(committed, TIMING_STALL_FORWARDING, site);
        line.set->tags.dirty |= 1u << line.way;
    }
    return committed;
}

void run_store(timing_core *core, const timing_event *event) {
    const bool vector = event->kind == TIMING_VECTOR_STORE;
    const timing_stall cause = vector ? TIMING_STALL_VECTOR : TIMING_STALL_FRONT_END;
    const moment value = !vector                  ? 0
                         : names_registers(event) ? registers_ready(core, event)
                                                  : later(core->last_result, core->last_load);
    if (vector && merged(core, WIDE_STORES)) {
        core->committed = commit(core, event, core->dispatched, value, 0);
        return;
    }
    const moment room = window_room(&core->store_buffer, 1);
    const moment at = dispatch(core, 1, room, cause, event->site % TIMING_SITES);
    const moment data = later(at, value);
    core->instructions++;
    retire(core, 1, data + CYCLE);
    core->committed = commit(core, event, at, data, event->bytes > 32 ? CYCLE : CYCLE / 2);
    window_add(&core->store_buffer, 1, core->committed);
}

/* A prefetch retires once it has a fill buffer, without its data. */
void run_prefetch(timing_core *core, const timing_event *event) {
    const unsigned site = event->site % TIMING_SITES;
    request asked = request_load(core, dispatch(core, 1, 0, TIMING_STALL_FRONT_END, site), site);
    if (event->hint == TIMING_T1 || event->hint == TIMING_T2) {
        memory_prefetch_l2(&core->memory, first_line(event->address), &asked);
    } else {
        memory_get(&core->memory, first_line(event->address), &asked);
    }
    core->instructions++;
    retire(core, 1, asked.at);
}

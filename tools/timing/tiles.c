/* The tile instructions. Loads, stores and products each run in their own order. */
#include "tools/timing/core.h"

#include <math.h>

enum {
    PRODUCT_SLOTS = 4,
    ZERO_SLOTS = 2,
    MOST_LINES = 256,
    /* Vector instructions after a tile instruction, for which port 5 does not multiply. */
    SECOND_FMA_OFF = 300,
};

tile_costs tile_costs_of(const timing_machine *m) {
    return (tile_costs){
        .product = cycles(m->product_cycles),
        .product_rest = cycles(fmax(0, m->product_latency - m->product_cycles)),
        .load = cycles(m->tile_load_cycles),
        .stream = cycles(m->tile_stream_cycles),
        .load_to_use = cycles(fmax(0, m->tile_load_latency - m->tile_load_cycles)),
        .load_to_retire = cycles(fmax(0, m->tile_load_retire - m->tile_load_cycles)),
        .decompress = cycles(m->decompress_cycles),
        .conflict = cycles(m->l2_conflict_cycles),
        .store = cycles(m->tile_store_cycles),
        .store_row = cycles(m->tile_store_cycles / AMX_TILE_ROWS),
        .store_rest = cycles(fmax(0, m->tile_store_latency - m->tile_store_cycles)),
        .zero = cycles(m->tile_zero_latency),
        .slots = m->tile_slots,
    };
}

/* The lines that an instruction touches, in order. */
static size_t list_lines(const timing_event *event, uint64_t lines[MOST_LINES]) {
    const size_t rows = event->kind == TIMING_TILE_DECOMPRESS ? 1 : event->rows;
    size_t count = 0;
    uint64_t address = event->address;
    if ((address | event->stride) % LINE_BYTES == 0 && event->bytes == LINE_BYTES &&
        event->stride != 0) {
        for (; count < rows; address += event->stride) {
            lines[count++] = first_line(address);
        }
        return count;
    }
    for (size_t row = 0; row < rows; row++, address += event->stride) {
        const uint64_t end = end_line(address, event->bytes);
        for (uint64_t line = first_line(address); line < end && count < MOST_LINES; line++) {
            if (count == 0 || lines[count - 1] != line) {
                lines[count++] = line;
            }
        }
    }
    return count;
}

/* A cost grows with the lines, but a short tile is taken to cost as much as a full one. */
static duration for_lines(duration full, size_t lines) {
    return lines <= AMX_TILE_ROWS ? full : bare(full / AMX_TILE_ROWS * (duration)lines);
}

/* Rows an even number of lines apart queue for one bank, unless they are neighbouring pairs. */
static request request_for(const timing_core *core, const timing_event *event, moment at) {
    const int64_t pair = (int64_t)2 * LINE_BYTES;
    const bool one_bank =
        event->stride % pair == 0 && (event->stride > pair || event->stride < -pair);
    return (request){.at = at,
                     .conflict = one_bank ? core->costs.conflict : 0,
                     .site = event->site % TIMING_SITES,
                     .streaming = event->streaming && event->kind != TIMING_TILE_STORE};
}

static moment dispatch_transfer(timing_core *core, unsigned slots, timing_stall cause,
                                unsigned site) {
    core->instructions++;
    return dispatch(core, slots, window_room(&core->scheduler, slots), cause, site);
}

void run_tile_load(timing_core *core, const timing_event *event) {
    const tile_costs *costs = &core->costs;
    const unsigned slots = costs->slots, site = event->site % TIMING_SITES;
    tile_state *tile = &core->tiles[event->tile % TIMING_TILES];
    uint64_t lines[MOST_LINES];
    const size_t count = list_lines(event, lines);

    moment start = dispatch_transfer(core, slots, TIMING_STALL_L1, site);
    start = later(start, later(core->loads_free, tile->stored));
    if (event->streaming) {
        start = later(start, core->streams_free);
        core->streams_free = blame(start + for_lines(costs->stream, count), TIMING_STALL_L1, site);
    }
    core->loads_free = blame(start + for_lines(costs->load, count), TIMING_STALL_L1, site);

    /* Every row looks into L1 before the first miss has come back to evict anything. */
    moment visible = 0;
    size_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        const l1_line found = memory_find(&core->memory, lines[i], event->streaming);
        if (found.set != NULL) {
            visible = later(visible, found.set->visible[found.way]);
        } else {
            lines[missing++] = lines[i];
        }
    }
    request asked = request_for(core, event, start);
    moment read = later(core->loads_free, blame(visible, cause_of(visible), site));
    if (missing != 0) {
        read = later(read, memory_misses(&core->memory, lines, missing, &asked));
    }
    if (event->kind == TIMING_TILE_DECOMPRESS) {
        read = later(read, core->decompressor_free) + costs->decompress;
        core->decompressor_free = blame(read, TIMING_STALL_VECTOR, site);
    }

    tile->begun = start;
    tile->value = tile->summand = read + costs->load_to_use;
    window_add(&core->scheduler, slots, asked.at);
    retire(core, slots, read + costs->load_to_retire);
}

void run_tile_store(timing_core *core, const timing_event *event) {
    const tile_costs *costs = &core->costs;
    const unsigned slots = costs->slots, site = event->site % TIMING_SITES;
    tile_state *tile = &core->tiles[event->tile % TIMING_TILES];
    uint64_t lines[MOST_LINES];
    const size_t count = list_lines(event, lines);
    const unsigned entries = count ? count : 1;

    hold_dispatch(core, window_room(&core->store_buffer, entries));
    moment start = dispatch_transfer(core, slots, TIMING_STALL_STORE, site);
    start = blame(later(start, later(core->stores_free, tile->value)), TIMING_STALL_STORE, site);
    core->stores_free = start + for_lines(costs->store, count);
    tile->stored = core->stores_free;
    tile->summand = later(tile->summand, tile->stored);

    /* The rows reach L1 in order, each once its line is there. */
    moment committed = start + costs->store_rest;
    committed = later(committed, later(core->committed, core->retired));
    request asked = request_for(core, event, start);
    for (size_t i = 0; i < count; i++) {
        const l1_line line = memory_get(&core->memory, lines[i], &asked);
        committed = later(committed + costs->store_row, line.set->visible[line.way]);
        line.set->ready[line.way] = line.set->visible[line.way] =
            blame(committed, TIMING_STALL_FORWARDING, site);
        line.set->tags.dirty |= 1u << line.way;
    }
    core->committed = blame(committed, TIMING_STALL_STORE, site);
    window_add(&core->store_buffer, entries, core->committed);

    window_add(&core->scheduler, slots, start);
    retire(core, slots, core->stores_free);
}

void run_tile_zero(timing_core *core, const timing_event *event) {
    const unsigned site = event->site % TIMING_SITES;
    tile_state *tile = &core->tiles[event->tile % TIMING_TILES];
    const moment at = dispatch(core, ZERO_SLOTS, 0, TIMING_STALL_FRONT_END, site);
    tile->begun = later(at, tile->stored);
    tile->value = tile->summand =
        blame(tile->begun + core->costs.zero, TIMING_STALL_DEPENDENCE, site);
    core->second_fma_from = core->vector_instructions + SECOND_FMA_OFF;
    core->instructions++;
    retire(core, ZERO_SLOTS, at);
}

void run_product(timing_core *core, const timing_event *event) {
    const tile_costs *costs = &core->costs;
    const unsigned site = event->site % TIMING_SITES, work = event->count ? event->count : 1;
    tile_state *sums = &core->tiles[event->tile % TIMING_TILES];
    const tile_state *a = &core->tiles[event->a % TIMING_TILES];
    const tile_state *b = &core->tiles[event->b % TIMING_TILES];

    dispatch(core, PRODUCT_SLOTS, 0, TIMING_STALL_FRONT_END, site);
    /* The wait has two parts: for the last input's load to start, and for its data. */
    const tile_state *last = a->value > b->value ? a : b;
    idle_until(core, sums->summand > last->value ? sums->begun : last->begun);
    idle_until(core, later(sums->summand, last->value));

    const duration taken = costs->product * work;
    core->explained += taken;
    core->busy += taken;
    sums->begun = 0;
    sums->summand = core->explained;
    sums->value = blame(core->explained + costs->product_rest, TIMING_STALL_DEPENDENCE, site);
    core->second_fma_from = core->vector_instructions + SECOND_FMA_OFF;
    core->products += work;
    core->instructions++;
    retire(core, PRODUCT_SLOTS, sums->value);
}

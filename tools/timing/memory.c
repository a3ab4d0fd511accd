#include "tools/timing/memory.h"

#include <stdlib.h>

bool memory_start(memory_system *memory, const timing_machine *machine, int active_cores) {
    const size_t l1_sets = machine->l1_kib * 1024 / LINE_BYTES / machine->l1_ways;
    const size_t tlb_sets = machine->tlb_entries / WAYS;
    memory->l1_mask = l1_sets - 1;
    memory->l1_ways = machine->l1_ways;
    memory->fill_count = machine->l1_misses;
    memory->read_line = cycles(LINE_BYTES / machine->l2_bytes_per_cycle);
    /* A store that misses reads its line first, and the measured rate of stores includes that. */
    memory->write_line =
        later(0, cycles(LINE_BYTES / machine->l2_write_bytes_per_cycle) - memory->read_line);
    memory->l2_latency = cycles(machine->l2_latency);
    memory->walk = cycles(machine->walk_cycles);
    memory->tlb_mask = tlb_sets - 1;
    memory->translated = UINT64_MAX;
    memory->page_shift = __builtin_ctz((unsigned)machine->page_kib / 4);
    memory->l1 = aligned_alloc(_Alignof(l1_set), l1_sets * sizeof *memory->l1);
    memory->tlb = aligned_alloc(_Alignof(cache_set), tlb_sets * sizeof *memory->tlb);
    if (!l2_start(&memory->l2, machine, active_cores) || !memory->l1 || !memory->tlb) {
        return false;
    }
    for (size_t i = 0; i < l1_sets; i++) {
        memory->l1[i] = (l1_set){0};
        set_clear(&memory->l1[i].tags, memory->l1_ways);
    }
    for (size_t i = 0; i < tlb_sets; i++) {
        set_clear(&memory->tlb[i], WAYS);
    }
    return true;
}

void memory_free(memory_system *memory) {
    l2_free(&memory->l2);
    free(memory->l1);
    free(memory->tlb);
}

/* Whether the TLB had the page, which it has afterwards. It evicts at random. */
static bool translate(memory_system *memory, uint64_t small_page) {
    const uint64_t page = small_page >> memory->page_shift;
    if (page == memory->translated) {
        return true;
    }
    memory->translated = page;
    cache_set *set = &memory->tlb[(page ^ page >> 7) & memory->tlb_mask];
    if (set_find(set, page) >= 0) {
        return true;
    }
    set_fill(set, set_victim(set, shuffle(memory->tlb_draws++) % WAYS), page);
    return false;
}

/* The fill buffer that was free first is now taken until `until`. */
TIMING_INLINE void hold_fill_buffer(memory_system *memory, moment until) {
    moment *fills = memory->fills;
    const unsigned first = ++memory->first_fill;
    unsigned at = first + memory->fill_count - 1;
    for (; at != first && fills[(at - 1) % FILL_RING] > until; at--) {
        fills[at % FILL_RING] = fills[(at - 1) % FILL_RING];
    }
    fills[at % FILL_RING] = until;
}

/* Sends a request to L2, and returns when the line is there to be had. */
TIMING_INLINE moment ask_l2(memory_system *memory, uint64_t line, request *asked, bool prefetch) {
    l2_cache *l2 = &memory->l2;
    moment at =
        later(later(asked->at, memory->path_free), memory->fills[memory->first_fill % FILL_RING]);
    if (line >> PAGE_LINE_BITS != l2->page) {
        l2_turn_to(l2, line >> PAGE_LINE_BITS);
        if (!translate(memory, l2->page)) {
            at = blame(at + memory->walk, TIMING_STALL_TLB, asked->site);
        }
    }
    cache_set *set = l2->page_sets + line % PAGE_LINES;
    const int way = set_find(set, line);
    moment there = 0;
    duration taken = memory->read_line + asked->conflict;
    if (way >= 0 && !has_way(set->early, way)) {
        set_touch(set, way);
        memory->path_free = at;
    } else {
        /* A request that waits for L2's own queue holds its buffer, but not the path. */
        memory->path_free = at;
        there = l2_wait(l2, line, way, &at, asked->site, prefetch);
        taken += l2->fills * memory->read_line;
        l2->fills = 0;
    }
    memory->path_free = blame(memory->path_free + taken, TIMING_STALL_L2, asked->site);
    asked->at = at;
    return there;
}

/* Returns whether a dirty line had to go. */
TIMING_INLINE bool install(memory_system *memory, uint64_t line, bool streaming, moment ready,
                           l1_line *out) {
    l1_set *set = &memory->l1[line & memory->l1_mask];
    const unsigned way = set_victim(&set->tags, memory->l1_ways - 1);
    const bool dirty = has_way(set->tags.dirty, way);
    if (dirty) {
        l2_write_back(&memory->l2, set->tags.keys[way]);
    }
    set_fill(&set->tags, way, line);
    if (!streaming) {
        set_touch(&set->tags, way);
    }
    set->ready[way] = set->visible[way] = ready;
    *out = (l1_line){set, way};
    return dirty;
}

TIMING_INLINE moment miss(memory_system *memory, uint64_t line, request *asked, l1_line *out) {
    const moment there = ask_l2(memory, line, asked, false);
    const moment ready =
        later(there, blame(asked->at + memory->l2_latency, TIMING_STALL_L2, asked->site));
    hold_fill_buffer(memory, ready);
    if (install(memory, line, asked->streaming, ready, out)) {
        memory->path_free += memory->write_line;
        memory->l2.moved.l2_written++;
    }
    return ready;
}

l1_line memory_miss(memory_system *memory, uint64_t line, request *asked) {
    l1_line filled;
    miss(memory, line, asked, &filled);
    memory->l2.moved.l2_read++;
    return filled;
}

moment memory_misses(memory_system *memory, const uint64_t *lines, size_t count, request *asked) {
    request own = *asked;
    moment last = 0;
    for (size_t i = 0; i < count; i++) {
        l1_line filled;
        last = later(last, miss(memory, lines[i], &own, &filled));
    }
    memory->l2.moved.l2_read += count;
    asked->at = own.at;
    return last;
}

void memory_prefetch_l2(memory_system *memory, uint64_t line, request *asked) {
    if (memory_find(memory, line, true).set == NULL) {
        ask_l2(memory, line, asked, true);
        hold_fill_buffer(memory, asked->at + memory->l2_latency);
    }
}

l1_line memory_warm_miss(memory_system *memory, uint64_t line, bool streaming) {
    l1_line filled;
    translate(memory, line >> PAGE_LINE_BITS);
    l2_warm(&memory->l2, line);
    install(memory, line, streaming, 0, &filled);
    return filled;
}

static void drop_within(cache_set *set, uint64_t first, uint64_t end) {
    for (unsigned way = 0; way < WAYS; way++) {
        if (set->marks[way] != 0 && set->keys[way] - first < end - first) {
            set_drop(set, way);
        }
    }
}

/* Takes lines out of L1 and L2, by whichever way is the shorter. */
static void drop(memory_system *memory, uint64_t first, uint64_t end) {
    l2_cache *l2 = &memory->l2;
    if (end - first > 2 * l2_set_count(l2)) {
        for (size_t i = 0; i <= memory->l1_mask; i++) {
            drop_within(&memory->l1[i].tags, first, end);
        }
        for (size_t i = 0; i < l2_set_count(l2); i++) {
            drop_within(&l2->sets[i], first, end);
        }
        return;
    }
    for (uint64_t line = first; line < end; line++) {
        const l1_line found = memory_find(memory, line, true);
        if (found.set != NULL) {
            set_drop(&found.set->tags, found.way);
        }
        l2_drop(l2, line);
    }
}

void memory_put(memory_system *memory, uint64_t first, uint64_t end, timing_place place) {
    if (place == TIMING_IN_L2 && end - first <= (size_t)2 * WAYS * l2_set_count(&memory->l2)) {
        for (uint64_t line = first; line < end; line++) {
            memory_warm(memory, line, false, false);
        }
        return;
    }
    if (place == TIMING_IN_L2) { /* so large that it pushes everything out, itself too */
        l2_evict_all(&memory->l2);
        drop(memory, 0, UINT64_MAX);
    } else {
        drop(memory, first, end);
    }
    l3_put(&memory->l2.l3, first, end, place);
}

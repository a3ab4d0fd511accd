#include "tools/timing/l2.h"

#include <math.h>
#include <stdlib.h>

enum { HUGE_PAGE_BITS = 9, RISES_TO_STREAM = 2, RISES_TO_CROSS = 32, PREFETCHES_A_REQUEST = 2 };

static void set_rates(l2_cache *l2, const timing_machine *m, int active_cores) {
    const double slower = 1 + (m->memory_load_factor - 1) * timing_memory_load(m, active_cores);
    const double line = LINE_BYTES * m->clock_ghz; /* over GB/s, gives cycles */
    l2->latency[TIMING_IN_MEMORY] = cycles(m->memory_latency_ns * slower * m->clock_ghz);
    l2->latency[TIMING_IN_L3] = cycles(m->l3_latency_ns * m->clock_ghz);
    l2->latency[TIMING_IN_OTHER_CORE] = cycles(m->other_core_ns * m->clock_ghz);
    l2->link_line = cycles(line / fmin(m->l3_core_gbs, m->l3_socket_gbs / active_cores));
    l2->memory_line = cycles(line / m->memory_core_gbs * slower);
    l2->socket_line_cycles = line / m->memory_socket_gbs;
}

bool l2_start(l2_cache *l2, const timing_machine *machine, int active_cores) {
    l2->colours = machine->l2_kib * 1024 / (WAYS * PAGE_LINES * LINE_BYTES);
    l2->small_pages = machine->page_kib == 4;
    l2->stream_lines = machine->streamer_lines;
    l2->miss_count = machine->l2_misses;
    l2->page = UINT64_MAX;
    for (size_t i = 0; i < VICTIM_DRAWS; i++) {
        l2->victim_ranks[i] = WAYS * pow((i + 0.5) / VICTIM_DRAWS, 1 / machine->l2_victim_choices);
    }
    for (size_t i = 0; i < STREAM_SETS; i++) {
        set_clear(&l2->stream_pages[i], WAYS);
    }
    set_rates(l2, machine, active_cores);
    l3_start(&l2->l3, machine->l3_mib * 1024 * 1024, active_cores);

    l2->sets = aligned_alloc(_Alignof(cache_set), l2_set_count(l2) * sizeof *l2->sets);
    l2->arrival = calloc(l2_set_count(l2), sizeof *l2->arrival);
    for (size_t i = 0; l2->sets != NULL && i < l2_set_count(l2); i++) {
        set_clear(&l2->sets[i], WAYS);
    }
    return l2->sets != NULL && l2->arrival != NULL;
}

void l2_free(l2_cache *l2) {
    l3_free(&l2->l3);
    free(l2->sets);
    free(l2->arrival);
}

/* L2 is indexed by physical address, and each page lies at a random one. */
static cache_set *sets_of(const l2_cache *l2, uint64_t page) {
    const uint32_t colours = l2->colours;
    uint32_t colour;
    if (l2->small_pages) {
        colour = (uint64_t)shuffle(page) * colours >> 32;
    } else {
        const uint32_t frame =
            shuffle(page >> HUGE_PAGE_BITS) << HUGE_PAGE_BITS | page % (1 << HUGE_PAGE_BITS);
        colour = colours & (colours - 1) ? frame % colours : frame & (colours - 1);
    }
    return l2->sets + (size_t)colour * PAGE_LINES;
}

static cache_set *set_of(const l2_cache *l2, uint64_t line) {
    return sets_of(l2, line >> PAGE_LINE_BITS) + line % PAGE_LINES;
}

void l2_turn_to(l2_cache *l2, uint64_t page) {
    const size_t half = scatter(page) >> 40 & (STREAM_SETS - 1);
    cache_set *pages = &l2->stream_pages[half];
    int way = set_find(pages, page);
    if (way < 0) {
        way = set_victim(pages, WAYS - 1);
        set_fill(pages, way, page);
        l2->streams[half][way] = (stream){.last = PAGE_LINES};
    }
    set_touch(pages, way);
    l2->page = page;
    l2->page_sets = sets_of(l2, page);
    l2->page_stream = &l2->streams[half][way];
}

static void evict(l2_cache *l2, cache_set *set, unsigned way) {
    if (!has_way(set->empty, way)) {
        l3_give(&l2->l3, set->keys[way], has_way(set->dirty, way));
    }
}

static unsigned install(l2_cache *l2, cache_set *set, uint64_t line, bool dirty) {
    l2->draws = l2->draws * 6364136223846793005u + 1442695040888963407u;
    const unsigned way = set_victim(set, l2->victim_ranks[l2->draws >> 56]);
    evict(l2, set, way);
    set_fill(set, way, line);
    set_touch(set, way);
    set->dirty |= dirty << way;
    return way;
}

/* Memory's time for one line. What L3 has to write back goes out between the reads. */
static duration memory_turn(l2_cache *l2, double copies) {
    if (l2->l3.unwritten >= 1) {
        l2->l3.unwritten--;
        l2->moved.memory_written++;
        copies += l2->l3.active_cores;
    }
    return later(l2->memory_line, cycles(copies * l2->socket_line_cycles));
}

/* Brings an absent line in, and returns its way. */
static unsigned fetch(l2_cache *l2, cache_set *set, uint64_t line, moment *at, unsigned site) {
    const l3_answer found = l3_take(&l2->l3, line);
    *at = later(*at, l2->misses[l2->next_miss]);
    moment arrival = *at + l2->latency[found.place];
    if (found.place == TIMING_IN_MEMORY) {
        arrival = later(arrival, l2->memory_free + memory_turn(l2, found.copies));
        l2->memory_free = arrival = blame(arrival, TIMING_STALL_MEMORY, site);
        l2->link_free = later(l2->link_free, *at) + l2->link_line;
        l2->moved.memory_read++;
    } else {
        const moment sent = later(l2->link_free, *at);
        l2->link_free = sent + l2->link_line;
        arrival = blame(sent + l2->latency[found.place], TIMING_STALL_L3, site);
        l2->moved.l3_read++;
    }
    l2->misses[l2->next_miss] = arrival;
    l2->next_miss = l2->next_miss + 1 == l2->miss_count ? 0 : l2->next_miss + 1;
    l2->fills++;
    l2->moved.l3_written += set->empty == 0;
    const unsigned way = install(l2, set, line, found.dirty);
    l2->arrival[set - l2->sets][way] = arrival;
    return way;
}

/* The streamer follows rising requests within a 4 KiB page. Only a long stream runs on into the
 * next page, and no prefetch waits for a free entry. */
static void follow(l2_cache *l2, uint64_t line, moment at, unsigned site) {
    stream *seen = l2->page_stream;
    const unsigned index = line % PAGE_LINES;
    if (index <= seen->last) {
        *seen = (stream){.last = index};
        return;
    }
    seen->last = index;
    if (++seen->rises < RISES_TO_STREAM) {
        return;
    }
    unsigned next = seen->ahead > index ? seen->ahead : index + 1;
    const unsigned end = seen->rises < RISES_TO_CROSS ? PAGE_LINES : 2 * PAGE_LINES;
    for (unsigned left = PREFETCHES_A_REQUEST;
         left > 0 && next < end && next <= index + l2->stream_lines; next++) {
        const uint64_t wanted = line - index + next;
        cache_set *set = next < PAGE_LINES ? l2->page_sets + next : set_of(l2, wanted);
        if (set_find(set, wanted) < 0) {
            if (bare(l2->misses[l2->next_miss]) > at) {
                break;
            }
            const unsigned way = fetch(l2, set, wanted, &at, site);
            set->early |= 1u << way;
            left--;
        }
    }
    seen->ahead = next;
}

moment l2_wait(l2_cache *l2, uint64_t line, int way, moment *at, unsigned site, bool prefetch) {
    cache_set *set = l2->page_sets + line % PAGE_LINES;
    if (way < 0) {
        way = fetch(l2, set, line, at, site);
    }
    set_touch(set, way);
    set->early = (set->early & ~(1u << way)) | prefetch << way;
    const moment arrival = l2->arrival[set - l2->sets][way];
    if (!prefetch) {
        follow(l2, line, *at, site);
    }
    return blame(arrival, cause_of(arrival), site);
}

void l2_warm(l2_cache *l2, uint64_t line) {
    cache_set *set = set_of(l2, line);
    const int way = set_find(set, line);
    if (way >= 0) {
        set_touch(set, way);
        set->early &= ~(1u << way);
    } else {
        install(l2, set, line, l3_take(&l2->l3, line).dirty);
    }
}

void l2_write_back(l2_cache *l2, uint64_t line) {
    cache_set *set = set_of(l2, line);
    const int way = set_find(set, line);
    if (way >= 0) {
        set->dirty |= 1u << way;
    } else {
        l3_take(&l2->l3, line);
        install(l2, set, line, true);
    }
}

void l2_drop(l2_cache *l2, uint64_t line) {
    cache_set *set = set_of(l2, line);
    const int way = set_find(set, line);
    if (way >= 0) {
        set_drop(set, way);
    }
}

void l2_evict_all(l2_cache *l2) {
    for (cache_set *set = l2->sets; set < l2->sets + l2_set_count(l2); set++) {
        for (unsigned way = 0; way < WAYS; way++) {
            evict(l2, set, way);
        }
        set_clear(set, WAYS);
    }
}

moment l2_write_through(l2_cache *l2, moment at, double share, unsigned site) {
    const duration latency = l2->latency[TIMING_IN_MEMORY];
    const duration turn = cycles(share * in_cycles(memory_turn(l2, l2->l3.active_cores)));
    l2->memory_free = later(l2->memory_free, at + latency) + turn;
    l2->moved.memory_written += share;
    return blame(l2->memory_free - latency, TIMING_STALL_MEMORY, site);
}

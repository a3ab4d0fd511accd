/* Memory as a core sees it: L1, its fill buffers, the TLB, and the path to L2. */
#pragma once

#include "tools/timing/l2.h"

enum { FILL_RING = 64 };

typedef struct {
    cache_set tags;
    moment ready[WAYS];   /* for a plain load, which a store can forward to */
    moment visible[WAYS]; /* for a tile load, which must wait for the cache itself */
} l1_set;

typedef struct {
    l1_set *set; /* NULL for a line that is absent */
    unsigned way;
} l1_line;

typedef struct {
    l1_set *l1;
    uint64_t l1_mask;
    unsigned l1_ways;

    moment fills[FILL_RING]; /* when each fill buffer is free, the earliest first */
    unsigned first_fill, fill_count;
    moment path_free; /* between L1 and L2 */
    duration read_line, write_line, l2_latency, walk;

    cache_set *tlb;
    uint64_t tlb_mask, tlb_draws, translated; /* the last is the latest page */
    unsigned page_shift; /* from a 4 KiB page's number to that of the real page */

    l2_cache l2;
} memory_system;

/* One instruction's access to a line. */
typedef struct {
    moment at; /* moves on while it waits for a fill buffer or the path */
    duration conflict;
    unsigned site;
    bool streaming; /* the line enters L1 as the next to leave */
} request;

/* `memory` starts zeroed, and must be freed even if this fails. */
bool memory_start(memory_system *memory, const timing_machine *machine, int active_cores);
void memory_free(memory_system *memory);

TIMING_INLINE l1_line memory_find(memory_system *memory, uint64_t line, bool streaming) {
    l1_set *set = &memory->l1[line & memory->l1_mask];
    const int way = set_find(&set->tags, line);
    if (way < 0) {
        return (l1_line){NULL, 0};
    }
    if (!streaming) {
        set_touch(&set->tags, way);
    }
    return (l1_line){set, way};
}

/* Fetches a line that L1 lacks. */
l1_line memory_miss(memory_system *memory, uint64_t line, request *asked);
/* The same for several. Returns when the last of them has come. */
moment memory_misses(memory_system *memory, const uint64_t *lines, size_t count, request *asked);

TIMING_INLINE l1_line memory_get(memory_system *memory, uint64_t line, request *asked) {
    const l1_line found = memory_find(memory, line, asked->streaming);
    return found.set != NULL ? found : memory_miss(memory, line, asked);
}

void memory_prefetch_l2(memory_system *memory, uint64_t line, request *asked);

/* These take no time. */
l1_line memory_warm_miss(memory_system *memory, uint64_t line, bool streaming);
void memory_put(memory_system *memory, uint64_t first, uint64_t end, timing_place place);

TIMING_INLINE void memory_warm(memory_system *memory, uint64_t line, bool streaming, bool write) {
    l1_line found = memory_find(memory, line, streaming);
    if (found.set == NULL) {
        found = memory_warm_miss(memory, line, streaming);
    }
    found.set->tags.dirty |= write << found.way;
}

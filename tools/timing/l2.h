/* A core's L2, its streaming prefetcher, and the way from it to L3 and memory. */
#pragma once

#include "tools/timing/l3.h"

enum { STREAM_SETS = 2, MOST_L2_MISSES = 256, VICTIM_DRAWS = 256 };

/* What the streamer knows of one 4 KiB page. */
typedef struct {
    uint8_t last, ahead; /* the line last asked for, and the first one not yet prefetched */
    uint8_t rises;       /* requests in a row, each above the one before */
} stream;

/* In lines. */
typedef struct {
    double l2_read, l2_written, l3_read, l3_written, memory_read, memory_written;
} traffic;

typedef struct {
    cache_set *sets;
    moment (*arrival)[WAYS]; /* of the lines marked early */
    uint32_t colours;        /* how many 4 KiB pages make one way */
    bool small_pages;
    uint8_t victim_ranks[VICTIM_DRAWS];
    uint64_t draws;

    /* The page of the latest request. */
    uint64_t page;
    cache_set *page_sets;
    stream *page_stream;

    cache_set stream_pages[STREAM_SETS];
    stream streams[STREAM_SETS][WAYS];
    unsigned stream_lines;

    moment misses[MOST_L2_MISSES]; /* when each entry is free, used in turn */
    unsigned miss_count, next_miss;
    moment link_free, memory_free;
    duration latency[TIMING_IN_L2]; /* by place */
    duration link_line, memory_line;
    double socket_line_cycles;
    unsigned fills; /* lines that have come in, for the caller to take */

    traffic moved;
    l3_cache l3;
} l2_cache;

bool l2_start(l2_cache *l2, const timing_machine *machine, int active_cores);
void l2_free(l2_cache *l2);

/* Makes a page the current one, for the lines that follow. */
void l2_turn_to(l2_cache *l2, uint64_t page);

/* For a line of the current page that is absent (`way` is -1) or marked early. Returns when it is
 * in L2. A request that has to wait for a free entry moves `at` on. */
moment l2_wait(l2_cache *l2, uint64_t line, int way, moment *at, unsigned site, bool prefetch);

/* These take no time. */
void l2_warm(l2_cache *l2, uint64_t line);
void l2_write_back(l2_cache *l2, uint64_t line);
void l2_drop(l2_cache *l2, uint64_t line);
void l2_evict_all(l2_cache *l2);

/* A line that goes straight to memory. Returns when it has left the core. */
moment l2_write_through(l2_cache *l2, moment at, double share, unsigned site);

static inline size_t l2_set_count(const l2_cache *l2) { return (size_t)l2->colours * PAGE_LINES; }

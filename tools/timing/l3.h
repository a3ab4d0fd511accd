/* What the socket's L3 holds. It is not inclusive: a line enters when L2 evicts it, and leaves when
 * it is read again or has become the oldest.
 *
 * Its millions of lines are not kept in sets. Each has the number of the batch in which it entered,
 * and whole batches age out. Physical addresses load a real cache's sets unevenly, so pages fall
 * into groups, whose capacities spread as those loads do. */
#pragma once

#include "tools/timing/cache.h"

enum { L3_GROUPS = 16, L3_BATCHES = 1024, L3_SHARES = 32, L3_RECENT = 4096 };

typedef struct {
    double room[L3_BATCHES], dirty[L3_BATCHES]; /* in lines, by batch number modulo the size */
    double held, capacity, entered;             /* the last, into the newest batch */
    uint32_t oldest, newest;
} l3_group;

typedef struct l3_page l3_page;

typedef struct {
    l3_group groups[L3_GROUPS];
    struct {
        uint64_t first, last; /* pages */
        float copies;
    } shares[L3_SHARES];
    uint32_t share_count;
    struct l3_slot {
        uint64_t number;
        l3_page *page;
    } * slots;
    size_t slot_count, page_count;
    l3_page *recent[L3_RECENT]; /* spares most searches of the slots */
    double lines;
    int active_cores;
    double unwritten; /* this core's dirty lines that have aged out, for the caller to take */
} l3_cache;

typedef struct {
    timing_place place; /* where the line was */
    bool dirty;
    float copies; /* how many such lines the active cores move between them */
} l3_answer;

void l3_start(l3_cache *l3, double bytes, int active_cores);
void l3_free(l3_cache *l3);

l3_answer l3_take(l3_cache *l3, uint64_t line);
void l3_give(l3_cache *l3, uint64_t line, bool dirty);

/* For the lines from `first` up to `end`. All of them enter at once, so a range that is too large
 * is lost whole, as it is to a loop that reads it again and again. */
void l3_put(l3_cache *l3, uint64_t first, uint64_t end, timing_place place);
void l3_share(l3_cache *l3, uint64_t first, uint64_t end, int sharers);

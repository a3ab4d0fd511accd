/* Spreads a job's L2 prefetches evenly over a kernel's inner loop. A burst would fill the miss
 * buffers, and stall the loads that the products wait for. */
#pragma once

#include "isa/vec.h"
#include "kernels/job.h"

typedef struct {
    const char *at, *end;
    size_t stride; /* bytes for each turn of the loop; 0 once all is done */
    const amx_region *next, *last;
    size_t interval, wait; /* in turns, for prefetcher_turn */
    size_t b_ahead;        /* for prefetcher_keep_pace */
} prefetcher;

ALWAYS_INLINE size_t prefetch_bytes(const amx_job *job) {
    size_t bytes = 0;
    for (size_t i = 0; i < job->prefetch_count; i++) {
        bytes += job->prefetch[i].bytes;
    }
    return bytes;
}

/* For a loop of `turns` turns. With little to fetch, turns are skipped so that each one that does
 * prefetch has about `lines` lines. */
ALWAYS_INLINE prefetcher prefetcher_start(const amx_job *job, size_t turns, size_t lines) {
    size_t bytes = prefetch_bytes(job);
    if (bytes == 0) {
        return (prefetcher){.wait = SIZE_MAX};
    }
    size_t interval = max_size(min_size(turns * lines * LINE / bytes, turns), 1);
    return (prefetcher){.stride = divide_up(bytes, turns / interval * LINE) * LINE,
                        .next = job->prefetch,
                        .last = job->prefetch + job->prefetch_count,
                        .interval = interval,
                        .wait = 1};
}

/* Moves on to the next region if this one is done. */
ALWAYS_INLINE void prefetcher_refill(prefetcher *p) {
    if (__builtin_expect((uintptr_t)p->at < (uintptr_t)p->end, 1)) {
        return;
    }
    if (p->next == p->last) {
        p->stride = 0;
        return;
    }
    p->at = p->next->data;
    p->end = p->at + p->next->bytes;
    p->next++;
}

/* One turn's share. It may run a little past a region's end, which a prefetch is free to do. */
ALWAYS_INLINE const char *prefetch_turn(const char *at, size_t stride) {
    for (size_t left = stride; left > 0; left -= LINE) {
        prefetch_l2(at);
        at += LINE;
    }
    return at;
}

ALWAYS_INLINE void prefetcher_turn(prefetcher *p) {
    if (--p->wait == 0) {
        p->wait = p->interval;
        prefetcher_refill(p);
        p->at = prefetch_turn(p->at, p->stride);
    }
}

/* For a loop that fetches as much as it reads, where a loop over the lines would cost as much as
 * the work. Each turn prefetches a constant number of lines, and moves on by its exact share. */
ALWAYS_INLINE prefetcher prefetcher_start_paced(const amx_job *job, size_t turns) {
    return (prefetcher){.stride = divide_up(prefetch_bytes(job), turns),
                        .next = job->prefetch,
                        .last = job->prefetch + job->prefetch_count,
                        .b_ahead = job->b_ahead};
}

ALWAYS_INLINE void prefetch_lines(const char *at, size_t lines) {
    UNROLL_ALL
    for (size_t line = 0; line < lines; line++) {
        prefetch_l2(at + line * LINE);
    }
}

/* The turn reads `lines` lines of B, from `reading` on. */
ALWAYS_INLINE void prefetcher_keep_pace(prefetcher *p, const char *reading, size_t lines) {
    if (p->b_ahead != 0) {
        prefetch_lines(reading + p->b_ahead, lines);
    }
    if (p->stride != 0) {
        prefetcher_refill(p);
        if (p->stride != 0) {
            prefetch_lines(p->at, lines);
            p->at += p->stride;
        }
    }
}

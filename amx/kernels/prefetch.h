/* Spreads a job's L2 prefetches evenly over a kernel's inner loop. A burst would fill the miss
 * buffers, and stall the loads that the products wait for. */
#pragma once

#include "isa/vec.h"
#include "kernels/job.h"

typedef struct {
    const char *at, *end;
    size_t stride; /* bytes for each turn of the loop; 0 once all is done */
    const amx_region *next, *last;
} prefetcher;

ALWAYS_INLINE prefetcher prefetcher_start(const amx_job *job, size_t turns) {
    size_t bytes = 0;
    for (size_t i = 0; i < job->prefetch_count; i++) {
        bytes += job->prefetch[i].bytes;
    }
    return (prefetcher){.stride = bytes == 0 ? 0 : divide_up(bytes, turns * LINE) * LINE,
                        .next = job->prefetch,
                        .last = job->prefetch + job->prefetch_count};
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
    if (p->stride != 0) {
        prefetcher_refill(p);
        p->at = prefetch_turn(p->at, p->stride);
    }
}

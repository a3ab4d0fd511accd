/* Paces a tile kernel's L2 prefetches. Weights come from memory and activations from L3, so the two
 * are fetched side by side; and no line is fetched that the job did not name. */
#pragma once

#include "kernels/prefetch.h"

typedef struct {
    const char *at, *end;
    size_t stride; /* bytes for each turn */
    size_t later;  /* bytes in the regions after this one */
    const amx_region *next;
} paced_stream;

ALWAYS_INLINE paced_stream pace_weights(const amx_job *job) {
    return (paced_stream){.later = prefetch_bytes(job), .next = job->prefetch};
}

ALWAYS_INLINE paced_stream pace_rows(const amx_job *job) {
    return (paced_stream){.later = job->next_rows.bytes, .next = &job->next_rows};
}

ALWAYS_INLINE bool pace_is_done(const paced_stream *s) {
    return (uintptr_t)s->at >= (uintptr_t)s->end;
}

/* Spreads what is left over `turns` turns, in whole lines. */
ALWAYS_INLINE void pace_spread(paced_stream *s, size_t turns) {
    size_t left = s->later + (pace_is_done(s) ? 0 : (size_t)(s->end - s->at));
    s->stride = left != 0 ? divide_up(left, turns * LINE) * LINE : 0;
}

/* Moves on to the next region if this one is done. */
ALWAYS_INLINE void pace_refill(paced_stream *s) {
    if (__builtin_expect(pace_is_done(s) && s->later != 0, 0)) {
        s->at = s->next->data;
        s->end = s->at + s->next->bytes;
        s->later -= s->next++->bytes;
    }
}

/* Prefetches up to `bytes` from `at` on, and returns where it stopped. */
ALWAYS_INLINE const char *pace_fetch(const char *at, const char *end, size_t bytes) {
    const uintptr_t stop = min_size((uintptr_t)at + bytes, (uintptr_t)end);
    for (; (uintptr_t)at < stop; at += LINE) {
        prefetch_l2(at);
    }
    return at;
}

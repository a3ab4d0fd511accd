/* Paces a tile kernel's L2 prefetches. Weights come from memory and activations from L3, so the two
 * are fetched side by side; and no line is fetched that the job did not name. */
#pragma once

#include "kernels/prefetch.h"

typedef struct {
    const char *at, *end;
    size_t stride; /* bytes for each turn: whole lines, that lie within the region */
    size_t wanted; /* what it would be if no region ended */
    size_t later;  /* bytes in the regions after this one */
    const amx_region *next;
} paced_stream;

ALWAYS_INLINE paced_stream pace_weights(const amx_job *job) {
    return (paced_stream){.later = prefetch_bytes(job), .next = job->prefetch};
}

ALWAYS_INLINE paced_stream pace_rows(const amx_job *job) {
    return (paced_stream){.later = job->next_rows.bytes, .next = &job->next_rows};
}

/* Prefetches `bytes`, which are whole lines, and returns their end. */
ALWAYS_INLINE const char *pace_fetch(const char *at, size_t bytes) {
    uintptr_t end = (uintptr_t)at + bytes;
    __asm__("" : "+r"(end)); /* or the compiler keeps a count too */
    UNROLL(1)
    for (; (uintptr_t)at != end; at += LINE) {
        prefetch_l2(at);
    }
    return at;
}

ALWAYS_INLINE size_t pace_left(const paced_stream *s) {
    return (uintptr_t)s->end - (uintptr_t)s->at;
}

/* Spreads all that is left over `turns` turns. */
ALWAYS_INLINE void pace_spread(paced_stream *s, size_t turns) {
    const size_t left = pace_left(s) + s->later;
    s->wanted = left != 0 ? divide_up(left, turns * LINE) * LINE : 0;
}

/* At a region's end, the turns get equal shares of what it has left, and the odd lines go now. */
__attribute__((noinline, unused)) static void pace_past_region(paced_stream *s, size_t turns) {
    if (s->at == s->end && s->later != 0) {
        s->at = s->next->data;
        s->end = s->at + round_up(s->next->bytes, LINE);
        s->later -= s->next++->bytes;
    }
    s->stride = s->wanted;
    if (s->stride * turns > pace_left(s)) {
        s->stride = pace_left(s) / (turns * LINE) * LINE;
        s->at = pace_fetch(s->at, pace_left(s) - s->stride * turns);
    }
}

/* Sets a stride that holds for up to `turns` turns. */
ALWAYS_INLINE void pace_plan(paced_stream *s, size_t turns) {
    s->stride = s->wanted;
    if (__builtin_expect(s->stride * turns > pace_left(s), 0)) {
        pace_past_region(s, turns);
    }
}

/* One set of an associative cache, of up to 16 ways. It holds keys (line or page numbers) and their
 * order of use. Every access of the model comes through here, hence the bit tricks. */
#pragma once

#include "tools/timing/moment.h"

#include <emmintrin.h>

enum { WAYS = 16, LINE_BITS = 6, LINE_BYTES = 64, PAGE_LINE_BITS = 6, PAGE_LINES = 64 };

typedef struct {
    _Alignas(32) uint8_t marks[WAYS]; /* a few bits of each key's hash; 0 for an empty way */
    uint64_t order;                   /* the ways, four bits each, the latest used lowest */
    uint16_t empty, dirty;
    uint16_t early; /* prefetched, and not yet asked for */
    uint64_t keys[WAYS];
} cache_set;

TIMING_INLINE uint64_t scatter(uint64_t key) { return key * 0x9e3779b97f4a7c15u; }

/* Unlike scatter's, its results for neighbouring keys are as uneven as random ones. */
TIMING_INLINE uint32_t shuffle(uint64_t key) {
    key = scatter(key);
    return scatter(key ^ key >> 29) >> 32;
}

TIMING_INLINE uint8_t mark_of(uint64_t key) { return (uint32_t)key * 0x9e3779b1u >> 24 | 1; }

static inline void set_clear(cache_set *set, unsigned ways) {
    *set = (cache_set){.order = 0xfedcba9876543210u, .empty = (1u << ways) - 1};
}

/* The way that holds the key, or -1. */
TIMING_INLINE int set_find(const cache_set *set, uint64_t key) {
    const __m128i wanted = _mm_set1_epi32((int)(mark_of(key) * 0x01010101u));
    unsigned alike = _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_load_si128((void *)set->marks), wanted));
    for (; alike != 0; alike &= alike - 1) {
        const int way = __builtin_ctz(alike);
        if (set->keys[way] == key) {
            return way;
        }
    }
    return -1;
}

/* Makes a way the latest used. */
TIMING_INLINE void set_touch(cache_set *set, unsigned way) {
    const uint64_t ones = 0x1111111111111111u;
    const uint64_t differs = set->order ^ way * ones;
    const uint64_t found = (differs - ones) & ~differs & ones << 3;
    const uint64_t through = found ^ (found - 1); /* the bits up to the way's own */
    set->order = (set->order & ~through) | (set->order << 4 & through) | way;
}

/* An empty way, or else the one that has `rank` more recently used before it. */
TIMING_INLINE unsigned set_victim(const cache_set *set, unsigned rank) {
    return set->empty != 0 ? (unsigned)__builtin_ctz(set->empty) : set->order >> 4 * rank & 15;
}

TIMING_INLINE void set_fill(cache_set *set, unsigned way, uint64_t key) {
    const uint16_t others = ~(1u << way);
    set->marks[way] = mark_of(key);
    set->keys[way] = key;
    set->empty &= others;
    set->dirty &= others;
    set->early &= others;
}

TIMING_INLINE void set_drop(cache_set *set, unsigned way) {
    set->marks[way] = 0;
    set->empty |= 1u << way;
    set->dirty &= ~(1u << way);
}

TIMING_INLINE bool has_way(uint16_t ways, unsigned way) { return ways >> way & 1; }

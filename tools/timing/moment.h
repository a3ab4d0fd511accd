/* Simulated time. A moment's low bits say what was being waited for, and at which site, so taking
 * the later of two moments also finds the one to blame. */
#pragma once

#include "tools/timing/timing.h"

#define TIMING_INLINE static inline __attribute__((always_inline))

typedef int64_t moment;
typedef int64_t duration; /* its low bits are zero */

enum { SITE_BITS = 12, BLAME_BITS = 16, BLAME_MASK = (1 << BLAME_BITS) - 1, TICKS = 240 };
#define CYCLE ((duration)TICKS << BLAME_BITS)

_Static_assert(TIMING_SITES == 1 << SITE_BITS, "sites fill their bits");
_Static_assert(TIMING_STALLS <= 1 << (BLAME_BITS - SITE_BITS), "causes fit in their bits");

TIMING_INLINE duration cycles(double count) {
    return (duration)(count * TICKS + 0.5) << BLAME_BITS;
}

TIMING_INLINE moment later(moment a, moment b) { return a > b ? a : b; }
TIMING_INLINE moment bare(moment at) { return at & ~(moment)BLAME_MASK; }
TIMING_INLINE double in_cycles(moment at) { return (double)(at >> BLAME_BITS) / TICKS; }

TIMING_INLINE moment blame(moment at, timing_stall cause, unsigned site) {
    return bare(at) | (moment)cause << SITE_BITS | site;
}

TIMING_INLINE timing_stall cause_of(moment at) { return (at & BLAME_MASK) >> SITE_BITS; }
TIMING_INLINE unsigned site_of(moment at) { return at & (TIMING_SITES - 1); }

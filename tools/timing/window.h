/* A queue of bounded size inside the core. Instructions take its slots in order, and give them back
 * in order. */
#pragma once

#include "tools/timing/moment.h"

enum { WINDOW_RING = 1024 };

typedef struct {
    uint32_t taken, size;
    moment latest;
    moment leaves[WINDOW_RING]; /* by slot number, modulo the ring */
} window;

/* When there is room for an instruction, which must then be added. */
TIMING_INLINE moment window_room(const window *queue, unsigned slots) {
    const unsigned needed = slots < queue->size ? slots : queue->size;
    return queue->leaves[(queue->taken + needed - 1 - queue->size) % WINDOW_RING];
}

TIMING_INLINE void window_add(window *queue, unsigned slots, moment leaves) {
    const uint32_t first = queue->taken % WINDOW_RING;
    queue->taken += slots;
    queue->latest = leaves = later(leaves, queue->latest);
    if (slots == 1 || first + slots + 8 > WINDOW_RING) {
        for (unsigned i = 0; i < slots; i++) {
            queue->leaves[(first + i) % WINDOW_RING] = leaves;
        }
        return;
    }
    /* Eight at a time. What is written past the end is too old to be read again. */
    for (moment *at = queue->leaves + first; at < queue->leaves + first + slots; at += 8) {
        at[0] = at[1] = at[2] = at[3] = at[4] = at[5] = at[6] = at[7] = leaves;
    }
}

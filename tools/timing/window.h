/* A queue of bounded size inside the core: instructions enter in order, and each leaves at a known
 * moment. */
#pragma once

#include "tools/timing/moment.h"

enum { WINDOW_RING = 1024 };

typedef struct {
    struct {
        moment leaves;
        uint64_t start; /* slots taken before it */
    } entries[WINDOW_RING];
    uint64_t taken, size;
    unsigned oldest, next;
} window;

/* When there is room for an instruction, which must then be added. */
TIMING_INLINE moment window_room(window *queue, unsigned slots) {
    const uint64_t end = queue->taken + slots;
    moment room = 0;
    unsigned oldest = queue->oldest;
    for (; oldest != queue->next && end - queue->entries[oldest].start > queue->size;
         oldest = (oldest + 1) % WINDOW_RING) {
        room = later(room, queue->entries[oldest].leaves);
    }
    queue->oldest = oldest;
    return room;
}

TIMING_INLINE void window_add(window *queue, unsigned slots, moment leaves) {
    queue->entries[queue->next].leaves = leaves;
    queue->entries[queue->next].start = queue->taken;
    queue->next = (queue->next + 1) % WINDOW_RING;
    queue->taken += slots;
}

#include "tools/predict/sample.h"

#include "tools/report/text.h"

#include <stdlib.h>

typedef struct {
    uint64_t likeness;
    double count, seen, timed;
    double effort, timed_effort;
} kind;

typedef struct {
    kind *items;
    size_t count;
} kinds;

static kind *kind_of(kinds *all, const slice *one) {
    for (size_t i = all->count; i-- > 0;) {
        if (all->items[i].likeness == one->likeness) {
            return &all->items[i];
        }
    }
    all->items = must_grow(all->items, all->count, sizeof *all->items);
    all->items[all->count] = (kind){.likeness = one->likeness};
    return &all->items[all->count++];
}

static void lead_up_to(slice *slices, size_t first) {
    for (size_t back = 1; back <= SAMPLE_WARMING && back <= first; back++) {
        if (slices[first - back].role != SLICE_TIMED) {
            slices[first - back].role = back == 1 ? SLICE_STARTING : SLICE_WARMING;
        }
    }
}

void sample_choose(slice *slices, size_t count, size_t enough) {
    kinds all = {0};
    for (size_t i = 0; i < count; i++) {
        kind_of(&all, &slices[i])->count++;
    }
    /* Warming costs about as much as timing, so a stream a little too long is timed whole. */
    const double rate = count / 2 <= enough ? 1 : (double)enough / (double)count;
    for (size_t i = 0, window_end = 0; i < count; i++) {
        kind *like = kind_of(&all, &slices[i]);
        like->seen++;
        /* A window opens when a kind has fallen half a window behind its share, or at its last. */
        const bool behind = like->timed + SAMPLE_WINDOW / 2.0 <= rate * like->seen;
        const bool last_chance = like->timed == 0 && like->seen == like->count;
        if (i >= window_end && (i == 0 || rate == 1 || behind || last_chance)) {
            window_end = i + (behind || i == 0 ? SAMPLE_WINDOW : 1);
            lead_up_to(slices, i);
        }
        slices[i].role = i < window_end ? SLICE_TIMED : SLICE_SKIPPED;
        like->effort += slices[i].effort;
        if (i < window_end) {
            like->timed++;
            like->timed_effort += slices[i].effort;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const kind *like = kind_of(&all, &slices[i]);
        slices[i].weight = slices[i].role == SLICE_TIMED ? like->effort / like->timed_effort : 0;
    }
    free(all.items);
}

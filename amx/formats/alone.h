/* What pairs.h asks of a format whose values stand alone, in VALUE_BYTES each, with no header: a
 * group is two pieces. The format adds read_pairs or read_row. */
#pragma once

#include "formats/format.h"
#include "formats/scaling.h"

#define SCALED 0
#define STEP_LINES ((size_t)16 * VALUE_BYTES)
#define PIECE_BYTES (PIECE_DEPTH * HALF_WIDTH * VALUE_BYTES)

typedef int reader;

ALWAYS_INLINE reader reader_start(const amx_panel_layout *layout) {
    (void)layout;
    return 0;
}

ALWAYS_INLINE const char *piece_at(reader r, const char *group, size_t index) {
    (void)r;
    return group + index * PIECE_BYTES;
}

ALWAYS_INLINE scaling read_scaling(reader r, const char *group, size_t half) {
    (void)r, (void)group, (void)half;
    return (scaling){vf_set(1.0F), vf_zero()};
}

static inline amx_panel_layout layout_alone(const amx_plain_weights *plain) {
    (void)plain;
    return (amx_panel_layout){.group = 2 * PIECE_BYTES,
                              .half = PIECE_BYTES,
                              .row = STEP_BYTES,
                              .group_steps = HAS_BF16 ? 1 : 2};
}

/* A piece as 32 rows of 16 columns. */
static inline size_t place_in_rows(size_t depth, size_t column) {
    return depth * HALF_WIDTH + column;
}

/* Or as 16 rows, with each column's two depths side by side. */
static inline size_t place_in_pairs(size_t depth, size_t column) {
    return (depth / 2 * HALF_WIDTH + column) * 2 + depth % 2;
}

/* `place` gives a value's index within its piece. */
static inline __attribute__((always_inline)) void
pack_alone(const amx_channels *channels, char *panel, size_t half,
           size_t (*place)(size_t depth, size_t column)) {
    const amx_plain_weights plain = *channels->plain;
    const size_t count = channels->count, next = amx_plain_index(&plain, 0, 1) * VALUE_BYTES;
    for (size_t first = 0; first < plain.k; first += PIECE_DEPTH) {
        char *piece = panel + (first / PIECE_DEPTH * 2 + half) * PIECE_BYTES;
        const size_t depths = min_size(PIECE_DEPTH, plain.k - first);
        for (size_t column = 0; column < count; column++) {
            const char *from =
                (const char *)plain.values +
                amx_plain_index(&plain, channels->first + column, first) * VALUE_BYTES;
            for (size_t depth = 0; depth < depths; depth++) {
                memcpy(piece + place(depth, column) * VALUE_BYTES, from + depth * next,
                       VALUE_BYTES);
            }
        }
    }
}

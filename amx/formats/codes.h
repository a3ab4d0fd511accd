/* What the 4-bit formats share: plain rows of codes, and their packed pieces. */
#pragma once

#include "formats/format.h"
#include "formats/scaling.h"

#define CODE_PIECE_BYTES ((size_t)256)

static inline unsigned code_at(const uint8_t *row, size_t depth) {
    return row[depth / 2] >> (depth % 2 * 4) & 15U;
}

/* Depths are written in order. */
static inline void put_code(uint8_t *row, size_t depth, unsigned code) {
    row[depth / 2] = (uint8_t)(depth % 2 == 0 ? code : row[depth / 2] | code << 4);
}

/* Packs `depths` codes of one channel from `first` on into the pieces of a group, as column
 * `column` of the panel. Past k it puts `zero`, the code that stands for 0. `as_bytes` orders them
 * for byte products. */
static inline void pack_codes(const uint8_t *row, size_t first, size_t depths, size_t k,
                              unsigned zero, size_t column, bool as_bytes, char *pieces) {
    for (size_t offset = 0; offset < depths; offset += 8) {
        size_t depth = first + offset;
        uint32_t codes = 0;
        if (depth + 8 <= k) {
            memcpy(&codes, row + depth / 2, sizeof codes);
        } else {
            for (size_t i = 0; i < 8; i++) {
                codes |= (depth + i < k ? code_at(row, depth + i) : zero) << (4 * i);
            }
        }
        size_t piece = offset / PIECE_DEPTH * 2 + column / HALF_WIDTH;
        uint8_t *line = (uint8_t *)pieces + piece * CODE_PIECE_BYTES + offset / 8 % 4 * LINE;
        if (as_bytes) {
            place_codes_as_bytes(line, column % HALF_WIDTH, codes);
        } else {
            vec_place_codes(line, column % HALF_WIDTH, codes);
        }
    }
}

/* The reader that pairs.h asks for. */
typedef struct {
    vec_code_table table;
    size_t header; /* bytes */
    bool tame_scales;
} reader;

ALWAYS_INLINE const char *piece_at(reader r, const char *group, size_t index) {
    return group + r.header + index * CODE_PIECE_BYTES;
}

ALWAYS_INLINE void read_pairs(reader r, const char *piece, size_t eight, vi out[4]) {
    vi line = vi_load(piece + eight * LINE);
    out[0] = vi_expand_codes(line, 0, r.table);
    out[1] = vi_expand_codes(line, 1, r.table);
    out[2] = vi_expand_codes(line, 2, r.table);
    out[3] = vi_expand_codes(line, 3, r.table);
}

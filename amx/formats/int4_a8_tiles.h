/* The tile kernel of int4_a8.vec.c, which includes this.
 *
 * A panel's codes become signed bytes once, for all the strips. The tiles then hold a 2x2 block of
 * one group's sums; while they work on the next group, vectors scale those and add them up. Tiles
 * are a whole step deep, so a group of half a step is padded with zeros. */
#pragma once

#include "kernels/tile_code.h"

enum { C00, C01, C10, C11, A0, A1, B0, B1 };

#define BLOCK_ROWS (2 * TILE_ROWS)
#define LOWER_SUMS (TILE_ROWS * SUM_ROW_BYTES)

/* Each group starts a new step at `out`. */
ALWAYS_INLINE void decode_groups(const depths *d, const char *group, char *out) {
    const vi top_bits = vi_set(~0x7f7f7f7f);
    const bool padded = d->group_pieces == 1;
    for (size_t first = 0; first < d->pieces; first += d->group_pieces, group += d->group_bytes) {
        for (size_t half = 0; half < 2; half++) {
            /* With 128 added, no byte borrows from its neighbour. */
            vi shift = vi_set(0x01010101 * (128 - MIDDLE));
            if (d->zero_points) {
                const vi offset = vf_to_int(read_header(group, half, true).offset);
                shift = vi_add(shift, vi_mul(offset, vi_set(0x01010101)));
            }
            for (size_t piece = first; piece < min_size(first + d->group_pieces, d->pieces);
                 piece++) {
                const char *codes =
                    group + d->header + (2 * (piece - first) + half) * CODE_PIECE_BYTES;
                char *tile =
                    out + (padded ? piece : piece / 2) * PANEL_STEP_BYTES + half * HALF_BYTES;
                UNROLL_ALL
                for (size_t four = 0; four < 8; four += 2) {
                    const vi line = vi_load(codes + four / 2 * LINE);
                    char *to = tile + (piece % 2 * 8 + four) * LINE;
                    vi_store(to, vi_xor(vi_add(codes_of(line, 0), shift), top_bits));
                    vi_store(to + LINE, vi_xor(vi_add(codes_of(line, 1), shift), top_bits));
                }
                for (size_t four = 0; padded && four < 8; four++) {
                    vi_store(tile + ((1 - piece % 2) * 8 + four) * LINE, vi_set(0));
                }
            }
        }
    }
}

/* A group's sums that have left the tiles, and wait to be scaled. */
typedef struct {
    const char *sums, *group;
    const amx_group_terms *terms;
    char *out;
    size_t rows; /* 0 if there are none */
    bool adds;
} waiting;

ALWAYS_INLINE void scale_rows(const waiting *w, size_t first, size_t end, bool adds) {
    const vf scales[2] = {read_header(w->group, 0, false).scale,
                          read_header(w->group, 1, false).scale};
    const char *sums = w->sums;
    const amx_group_terms *terms = w->terms;
    char *out = w->out;
    UNROLL(4)
    for (size_t row = first; row < end; row++) {
        const vf row_scale = vf_from_bits(vi_broadcast(&terms[row].scale));
        UNROLL_ALL
        for (size_t h = 0; h < 2; h++) {
            const size_t at = row * SUM_ROW_BYTES + h * LINE;
            const vf sum = vf_from_int(vi_load(sums + at)), both = vf_mul(scales[h], row_scale);
            vf_store(out + at, adds ? vf_fma(sum, both, vf_load(out + at)) : vf_mul(sum, both));
        }
    }
}

/* Rows from `first` up to `end`, as far as there are any. */
ALWAYS_INLINE void scale_waiting(const waiting *w, size_t first, size_t end) {
    end = min_size(end, w->rows);
    if (first < end && w->adds) {
        scale_rows(w, first, end, true);
    } else if (first < end) {
        scale_rows(w, first, end, false);
    }
}

/* One group of one strip, into `to`. The group before is scaled between its products. */
ALWAYS_INLINE void multiply_group(const char *a, const char *b, size_t steps, bool lower, char *to,
                                  const waiting *before) {
    const size_t share = BLOCK_ROWS / 2 / steps;
    tile_zero(C00);
    tile_zero(C01);
    if (lower) {
        tile_zero(C10);
        tile_zero(C11);
    }
    UNROLL_ALL
    for (size_t step = 0; step < steps; step++) {
        tile_load_stream(A0, a + step * BLOCK_ROWS * STEP_BYTES, STEP_BYTES);
        tile_load(B0, b + step * PANEL_STEP_BYTES, STEP_BYTES);
        tile_dot_s8s8(C00, A0, B0);
        tile_load(B1, b + step * PANEL_STEP_BYTES + HALF_BYTES, STEP_BYTES);
        tile_dot_s8s8(C01, A0, B1);
        if (lower) {
            tile_load_stream(A1, a + (step * BLOCK_ROWS + TILE_ROWS) * STEP_BYTES, STEP_BYTES);
        }
        scale_waiting(before, 2 * step * share, (2 * step + 1) * share);
        if (lower) {
            tile_dot_s8s8(C10, A1, B0);
            tile_dot_s8s8(C11, A1, B1);
        }
        if (step + 1 == steps) {
            tile_store(C00, to, SUM_ROW_BYTES);
            tile_store(C01, to + LINE, SUM_ROW_BYTES);
        }
        scale_waiting(before, (2 * step + 1) * share, (2 * step + 2) * share);
    }
    if (lower) {
        tile_store(C10, to + LOWER_SUMS, SUM_ROW_BYTES);
        tile_store(C11, to + LOWER_SUMS + LINE, SUM_ROW_BYTES);
    }
}

/* Takes one panel. */
static void multiply_on_tiles(const amx_job *job) {
    const depths d = depths_of(job);
    const size_t strips = divide_up(job->rows, BLOCK_ROWS);
    prefetcher ahead = prefetcher_start(job, strips * divide_up(d.pieces, d.group_pieces), 4);
    decode_groups(&d, job->batch->b, job->decoded);
    waiting before = {0};
    for (size_t strip = 0; strip < strips; strip++) {
        const size_t rows = min_size(BLOCK_ROWS, job->rows - strip * BLOCK_ROWS);
        const char *a = (const char *)job->batch->a + strip * job->a_strip, *b = job->decoded;
        waiting now = {.group = job->batch->b,
                       .terms = job->a_terms + strip * job->a_groups * BLOCK_ROWS,
                       .out = job->sums + strip * BLOCK_ROWS * SUM_ROW_BYTES,
                       .rows = rows,
                       .adds = job->accumulate};
        for (size_t first = 0; first < d.pieces; first += d.group_pieces) {
            char *to = job->spare + (before.sums == job->spare ? BLOCK_ROWS * SUM_ROW_BYTES : 0);
            const char *from = a + first / 2 * d.a_step;
            prefetcher_turn(&ahead);
            if (min_size(d.group_pieces, d.pieces - first) > 2) {
                multiply_group(from, b, 2, rows > TILE_ROWS, to, &before);
                b += 2 * PANEL_STEP_BYTES;
            } else {
                multiply_group(from, b, 1, rows > TILE_ROWS, to, &before);
                b += PANEL_STEP_BYTES;
            }
            now.sums = to;
            before = now;
            now.group += d.group_bytes;
            now.terms += BLOCK_ROWS;
            now.adds = true;
        }
    }
    scale_waiting(&before, 0, BLOCK_ROWS);
}

static const amx_microkernel tile_kernel = {.types = TYPE_BIT(AMX_S8),
                                            .instruction = "tdpbssd",
                                            .run = multiply_on_tiles,
                                            .height = BLOCK_ROWS,
                                            .halves = 2,
                                            .step_cycles = 128,
                                            .tiles = true};

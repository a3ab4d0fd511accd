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
} waiting;

/* Beside tile products there is but one port for floats, so a sum is not converted: added to the
 * bits of RAISED it becomes that much more, and scaling takes RAISED's share off again exactly. */
#define RAISED 0x1.8p23F

/* Rows from `first` up to `end`, as far as there are any. */
ALWAYS_INLINE void scale_waiting(const waiting *w, size_t first, size_t end) {
    end = min_size(end, w->rows);
    if (first >= end) {
        return;
    }
    const vf scales[2] = {read_header(w->group, 0, false).scale,
                          read_header(w->group, 1, false).scale};
    const vf shares[2] = {vf_mul(scales[0], vf_set(-RAISED)), vf_mul(scales[1], vf_set(-RAISED))};
    const char *sums = w->sums;
    const amx_group_terms *terms = w->terms;
    char *out = w->out;
    UNROLL(4)
    for (size_t row = first; row < end; row++) {
        const vf row_scale = vf_from_bits(vi_broadcast(&terms[row].scale));
        UNROLL_ALL
        for (size_t h = 0; h < 2; h++) {
            const size_t at = row * SUM_ROW_BYTES + h * LINE;
            const vf raised = vf_from_bits(vi_add(vi_load(sums + at), vf_bits(vf_set(RAISED))));
            const vf sum = vf_fma(raised, scales[h], shares[h]);
            vf_store(out + at, vf_fma(sum, row_scale, vf_load(out + at)));
        }
    }
}

/* Where the operands of the next step to be loaded are. */
typedef struct {
    const char *a, *b;
    size_t piece; /* of the strip: a padded group has a step of B to itself, but half a step of A */
    size_t rows;  /* from this strip on */
} operands;

ALWAYS_INLINE void next_operands(const amx_job *job, const depths *d, operands *x) {
    x->piece += d->group_pieces == 1 ? 1 : 2;
    x->b += PANEL_STEP_BYTES;
    x->a += x->piece % 2 == 0 ? d->a_step : 0;
    if (x->piece == d->pieces) {
        x->a += job->a_strip - d->pieces / 2 * d->a_step;
        *x = (operands){x->a, job->decoded, 0, x->rows - min_size(x->rows, BLOCK_ROWS)};
    }
}

ALWAYS_INLINE void load_upper(const operands *x) {
    if (x->rows > 0 && x->piece % 2 == 0) {
        tile_load_stream(A0, x->a, STEP_BYTES);
    }
}

ALWAYS_INLINE void load_others(const operands *x) {
    if (x->rows > 0) {
        tile_load(B0, x->b, STEP_BYTES);
        tile_load(B1, x->b + HALF_BYTES, STEP_BYTES);
    }
    if (x->rows > TILE_ROWS && x->piece % 2 == 0) {
        tile_load_stream(A1, x->a + TILE_ROWS * STEP_BYTES, STEP_BYTES);
    }
}

/* One group of one strip, into `to`. The group before is scaled while its products run. That leaves
 * the window no room to look ahead, so each tile is reloaded as soon as its last product issues. */
ALWAYS_INLINE void multiply_group(const amx_job *job, const depths *d, operands *x, size_t steps,
                                  char *to, const waiting *before) {
    const bool lower = x->rows > TILE_ROWS;
    for (size_t step = 0; step < steps; step++) {
        if (step == 0) {
            tile_zero(C00);
            tile_zero(C01);
        }
        tile_dot_s8s8(C00, A0, B0);
        tile_dot_s8s8(C01, A0, B1);
        next_operands(job, d, x);
        load_upper(x);
        if (lower && step == 0) {
            tile_zero(C10);
            tile_zero(C11);
        }
        if (lower) {
            tile_dot_s8s8(C10, A1, B0);
            tile_dot_s8s8(C11, A1, B1);
        }
        load_others(x);
        scale_waiting(before, step * TILE_ROWS, (step + 1) * TILE_ROWS);
    }
    tile_store(C00, to, SUM_ROW_BYTES);
    tile_store(C01, to + LINE, SUM_ROW_BYTES);
    scale_waiting(before, steps * TILE_ROWS, BLOCK_ROWS);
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
    /* The sums are made ready only now, so that those stores land meanwhile. */
    clear_sums(job->sums, job->accumulate ? 0 : strips * BLOCK_ROWS);
    for (size_t line = 0; job->accumulate && line < 2 * BLOCK_ROWS; line++) {
        prefetch_l1(job->sums + line * LINE);
    }
    operands x = {job->batch->a, job->decoded, 0, job->rows};
    load_upper(&x);
    load_others(&x);
    waiting before = {0};
    for (size_t strip = 0; strip < strips; strip++) {
        waiting now = {.group = job->batch->b,
                       .terms = job->a_terms + strip * job->a_groups * BLOCK_ROWS,
                       .out = job->sums + strip * BLOCK_ROWS * SUM_ROW_BYTES,
                       .rows = min_size(BLOCK_ROWS, x.rows)};
        for (size_t first = 0; first < d.pieces; first += d.group_pieces) {
            char *to = job->spare + (before.sums == job->spare ? BLOCK_ROWS * SUM_ROW_BYTES : 0);
            prefetcher_turn(&ahead);
            multiply_group(job, &d, &x, divide_up(min_size(d.group_pieces, d.pieces - first), 2),
                           to, &before);
            now.sums = to;
            before = now;
            now.group += d.group_bytes;
            now.terms += BLOCK_ROWS;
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

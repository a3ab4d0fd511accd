/* The decoder and the thin kernel, written once for every format that can be read as pairs of BF16
 * values with a scale and an offset for each group of depths.
 *
 * A group holds its header, then its pieces: [32 depths][2 halves]. Before including this, a
 * format defines, as inline functions:
 *
 *   reader reader_start(layout)                       whatever the two below need
 *   const char *piece_at(reader, group, index)        a piece, by its index in the group
 *   void read_pairs(reader, piece, eight, vi out[4])  depths 8 * eight to 8 * eight + 7
 *   scaling read_scaling(reader, group, half)         the group's header
 *
 * and the constants SCALED, which is 0 if there is no header, and STEP_LINES: the most cache lines
 * that 32 depths of a panel take. */
#pragma once

#include "formats/scaling.h"
#include "kernels/prefetch.h"

enum { THIN_HEIGHT = 4 };

/* A piece of 32 depths takes this many steps of the compute type. */
#define PIECE_STEPS ((size_t)(HAS_BF16 ? 1 : 2))

ALWAYS_INLINE void decode_pairs(vi pairs, scaling by, bool offsets, char *to) {
    vf even = vf_even(pairs);
    vf odd = vf_odd(pairs);
    if (offsets) {
        even = vf_add(even, by.offset);
        odd = vf_add(odd, by.offset);
    }
    if (SCALED) {
        even = vf_mul(even, by.scale);
        odd = vf_mul(odd, by.scale);
    }
#if HAS_BF16
    vi_store(to, vf_pair_bf16(even, odd));
#else
    vf_store(to, even);
    vf_store(to + LINE, odd);
#endif
}

/* How a format's pieces are decoded. */
typedef enum {
    BY_SCALE,
    BY_OFFSET_AND_SCALE,
    BY_EXPONENT, /* the scale is a tame power of two: add it to the BF16 exponents */
} decoding;

ALWAYS_INLINE void decode_pieces(const amx_panel_layout *layout, const char *stored, size_t first,
                                 size_t end, char *out, decoding how) {
    const reader r = reader_start(layout);
    const size_t group_pieces = 2 * layout->group_steps / PIECE_STEPS;
    const int group_shift = __builtin_ctzl(group_pieces);
    const size_t group_bytes = layout->group;
    for (size_t part = first; part < end; part++) {
        const size_t index = part / PIECE_PARTS;
        const char *group = stored + (index >> group_shift) * group_bytes;
        const char *piece = piece_at(r, group, index & (group_pieces - 1));
        const scaling by = read_scaling(r, group, index % 2);
        char *to = out + index / 2 * PIECE_STEPS * PANEL_STEP_BYTES + index % 2 * HALF_BYTES;
#if HAS_BF16
        vi exponents = how == BY_EXPONENT ? scaling_exponents(by) : vi_set(0);
#endif
        UNROLL_ALL
        for (size_t count = 0; count < 4 / PIECE_PARTS; count++) {
            const size_t eight = part % PIECE_PARTS * (4 / PIECE_PARTS) + count;
            vi pairs[4];
            read_pairs(r, piece, eight, pairs);
            UNROLL_ALL
            for (size_t i = 0; i < 4; i++) {
                size_t row = (4 * eight + i) * PIECE_STEPS;
                char *line = to + row / 16 * PANEL_STEP_BYTES + row % 16 * LINE;
#if HAS_BF16
                if (how == BY_EXPONENT) {
                    vi_store(line, vi_add_to_nonzero(pairs[i], exponents));
                    continue;
                }
#endif
                decode_pairs(pairs[i], by, how == BY_OFFSET_AND_SCALE, line);
            }
        }
    }
}

/* Where the registers allow, both halves share each broadcast of A. Separate chains of sums for the
 * same row hide the products' latency. */
#if defined(AMX_BACKEND_AVX2) || defined(AMX_BACKEND_GENERIC)
#define THIN_HALVES 1
#define MOST_THIN_ROWS 8 /* decoding to memory first takes twice the stores here */
#define CHAINS(rows) ((rows) <= 2 ? 2 : 1)
#else
#define THIN_HALVES (SCALED ? 2 : 1) /* the halves of plain BF16 are too far apart */
#define MOST_THIN_ROWS THIN_HEIGHT
#define CHAINS(rows) ((size_t)8 / THIN_HALVES / (rows))
#endif

typedef struct {
    vf sum[2][THIN_HEIGHT][8];
} thin_sums;

/* One pair of depths. `x` is where the first row of A has them. */
ALWAYS_INLINE void add_pairs(vi pairs[2][4], size_t index, const char *x, size_t rows,
                             thin_sums *s) {
    const size_t halves = THIN_HALVES;
    const size_t chains = CHAINS(rows);
    UNROLL_ALL
    for (size_t odd = 0; odd < PIECE_STEPS; odd++) {
        UNROLL_ALL
        for (size_t row = 0; row < rows; row++) {
            vi value = vi_broadcast(x + row * STEP_BYTES + 4 * odd);
            UNROLL_ALL
            for (size_t h = 0; h < halves; h++) {
                vf *sum = &s->sum[h][row][(PIECE_STEPS * index + odd) % chains];
#if HAS_BF16
                *sum = vf_dot_bf16(*sum, value, pairs[h][index]);
#else
                *sum = vf_fma(vf_from_bits(value),
                              odd ? vf_odd(pairs[h][index]) : vf_even(pairs[h][index]), *sum);
#endif
            }
        }
    }
}

/* 32 depths, from piece `index` of the group on. */
ALWAYS_INLINE void add_pieces(reader r, const char *group, size_t index, const char *a, size_t rows,
                              thin_sums *s) {
    const size_t halves = THIN_HALVES;
    UNROLL_ALL
    for (size_t eight = 0; eight < 4; eight++) {
        vi pairs[2][4];
        UNROLL_ALL
        for (size_t h = 0; h < halves; h++) {
            read_pairs(r, piece_at(r, group, index + h), eight, pairs[h]);
        }
        UNROLL_ALL
        for (size_t i = 0; i < 4; i++) {
            size_t depth = (4 * eight + i) * PIECE_STEPS; /* in groups of four bytes */
            add_pairs(pairs, i, a + depth / 16 * THIN_HEIGHT * STEP_BYTES + depth % 16 * 4, rows,
                      s);
        }
    }
}

/* The sum of one row of A over `steps`: what an offset is multiplied by. */
ALWAYS_INLINE float row_total(const char *a, size_t steps) {
    vf total = vf_zero();
    for (size_t step = 0; step < steps; step++) {
        vi line = vi_load(a + step * THIN_HEIGHT * STEP_BYTES);
        total = vf_add(total, HAS_BF16 ? vf_add(vf_even(line), vf_odd(line)) : vf_from_bits(line));
    }
    return vf_sum(total);
}

/* The sums are scaled, which is exact and cheaper than scaling the weights. */
ALWAYS_INLINE void add_scaled(vf sum, scaling by, const float *totals, size_t row, char *out) {
    if (SCALED && totals != NULL) {
        sum = vf_fma(by.offset, vf_set(totals[row]), sum);
    }
    char *at = out + row * SUM_ROW_BYTES;
    vf_store(at, SCALED ? vf_fma(sum, by.scale, vf_load(at)) : vf_add(sum, vf_load(at)));
}

/* Adds one group to `out`, from half `half` on. */
ALWAYS_INLINE void add_group(reader r, const char *group, size_t half, const char *a, size_t steps,
                             size_t rows, const float *totals, char *out, prefetcher *ahead) {
    const size_t halves = THIN_HALVES;
    const size_t chains = CHAINS(rows);
    thin_sums s;
    UNROLL_ALL
    for (size_t i = 0; i < halves * rows * chains; i++) {
        s.sum[i / chains / rows][i / chains % rows][i % chains] = vf_zero();
    }
    for (size_t step = 0; step < steps; step += PIECE_STEPS) {
        const size_t index = 2 * step / PIECE_STEPS + half;
        prefetcher_keep_pace(ahead, piece_at(r, group, index), (STEP_LINES * halves + 1) / 2);
        add_pieces(r, group, index, a + step * THIN_HEIGHT * STEP_BYTES, rows, &s);
    }
    UNROLL_ALL
    for (size_t h = 0; h < halves; h++) {
        const scaling by = read_scaling(r, group, half + h);
        UNROLL_ALL
        for (size_t row = 0; row < rows; row++) {
            vf sum = s.sum[h][row][0];
            UNROLL_ALL
            for (size_t chain = 1; chain < chains; chain++) {
                sum = vf_add(sum, s.sum[h][row][chain]);
            }
            add_scaled(sum, by, totals, row, out + (half + h) * LINE);
        }
    }
}

/* Adds one group of each panel by digits_avx2.h, if the activations allow. */
ALWAYS_INLINE bool add_groups_by_digits(const amx_job *job, reader r, const char *group,
                                        size_t panels, const char *a, size_t steps, size_t rows,
                                        const float *totals, char *out, prefetcher *ahead) {
#if defined(WHOLE_UNIT)
    if (rows > MOST_DIGIT_ROWS) {
        return false;
    }
    const size_t pieces = steps / PIECE_STEPS;
    digit_piece x[MOST_DIGIT_ROWS][MOST_GROUP_PIECES];
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < pieces; i++) {
            const char *from = a + (i * PIECE_STEPS * THIN_HEIGHT + row) * STEP_BYTES;
            if (!split_into_digits(vf_load(from), vf_load(from + THIN_HEIGHT * STEP_BYTES),
                                   &x[row][i])) {
                return false;
            }
        }
    }
    for (; panels > 0; panels--, group += job->b->panel, out += job->sums_panel) {
        UNROLL(1)
        for (size_t half = 0; half < 2; half++) {
            UNROLL(1)
            for (size_t row = 0; row < rows; row++) {
                vf sum = vf_zero();
                for (size_t i = 0; i < pieces; i++) {
                    if (row == 0) {
                        prefetcher_keep_pace(ahead, piece_at(r, group, half * pieces + i),
                                             (STEP_LINES + 1) / 2);
                    }
                    sum = add_digit_piece(sum, piece_at(r, group, 2 * i + half), &x[row][i]);
                }
                add_scaled(sum, read_scaling(r, group, half), totals, row, out + half * LINE);
            }
        }
    }
    return true;
#else
    (void)job, (void)r, (void)group, (void)panels, (void)a, (void)steps, (void)rows;
    (void)totals, (void)out, (void)ahead;
    return false;
#endif
}

/* `panels` panels in turns, a group of each. */
ALWAYS_INLINE void thin_block(const amx_job *job, size_t rows, size_t panels, const char *a,
                              const char *b, char *out, prefetcher *ahead) {
    const amx_panel_layout layout = *job->b;
    const size_t sums_panel = job->sums_panel;
    const reader r = reader_start(&layout);
    for (size_t line = 0; !job->accumulate && line < panels * 2 * rows; line++) {
        vf_store(out + line / (2 * rows) * sums_panel + line % (2 * rows) * LINE, vf_zero());
    }
    for (size_t left = job->steps; left > 0;) {
        size_t steps = min_size(left, layout.group_steps);
        float totals[THIN_HEIGHT];
        for (size_t row = 0; SCALED && layout.zero_points && row < rows; row++) {
            totals[row] = row_total(a + row * STEP_BYTES, steps);
        }
        const float *offsets = layout.zero_points ? totals : NULL;
        const bool done =
            add_groups_by_digits(job, r, b, panels, a, steps, rows, offsets, out, ahead);
        for (size_t half = 0; !done && half < 2; half += THIN_HALVES) {
            for (size_t i = 0; i < panels; i++) {
                add_group(r, b + i * layout.panel, half, a, steps, rows, offsets,
                          out + i * sums_panel, ahead);
            }
        }
        a += steps * THIN_HEIGHT * STEP_BYTES;
        b += layout.group;
        left -= steps;
    }
}

/* Takes a batch of one, with no offsets. */
static void thin_multiply(const amx_job *job) {
    const size_t together = job->in_turns ? job->panels : 1;
    const size_t blocks = job->panels * divide_up(job->rows, THIN_HEIGHT);
    prefetcher ahead =
        prefetcher_start_paced(job, blocks * (2 / THIN_HALVES) * job->steps / PIECE_STEPS);
    for (size_t panel = 0; panel < job->panels; panel += together) {
        const char *b = (const char *)job->batch->b + panel * job->b->panel;
        for (size_t row = 0; row < job->rows; row += THIN_HEIGHT) {
            const char *a = (const char *)job->batch->a + row / THIN_HEIGHT * job->a_strip;
            char *out = job->sums + panel * job->sums_panel + row * SUM_ROW_BYTES;
            if (job->rows - row == 1) {
                thin_block(job, 1, together, a, b, out, &ahead);
            } else if (job->rows - row == 2) {
                thin_block(job, 2, together, a, b, out, &ahead);
            } else {
                thin_block(job, THIN_HEIGHT, together, a, b, out, &ahead);
            }
        }
    }
}

static const amx_microkernel thin_kernel = {.instruction = HAS_BF16 ? "vdpbf16ps" : "f32",
                                            .run = thin_multiply,
                                            .height = THIN_HEIGHT,
                                            .halves = 2,
                                            .step_cycles = 48,
                                            .thin_rows = MOST_THIN_ROWS};

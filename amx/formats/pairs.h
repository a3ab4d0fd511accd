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
 * and the constants SCALED, the scales that a column has in a piece: 0, 1 or 2, and STEP_LINES: the
 * most cache lines that 32 depths of a panel take. With two scales, a group is one piece deep, and
 * the second's `half` is 2 or 3. A group's depth is a power of two.
 *
 * Where floats are multiplied as FP32, a format may define READS_ROWS, and in place of read_pairs
 *
 *   vf read_row(reader, piece, depth) */
#pragma once

#include "formats/scaling.h"
#include "kernels/prefetch.h"

enum { THIN_HEIGHT = 4, MOST_CHAINS = 8 };

/* A piece of 32 depths takes this many steps of the compute type. */
#define PIECE_STEPS ((size_t)(HAS_BF16 ? 1 : 2))

ALWAYS_INLINE void decode_pairs(vi pairs, scaling by, bool offsets, char *to) {
    if (HAS_BF16 && !SCALED) {
        vi_store(to, pairs);
        return;
    }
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

#if !defined(READS_ROWS)
#define READS_ROWS 0
ALWAYS_INLINE vf read_row(reader r, const char *piece, size_t depth) {
    (void)r, (void)piece, (void)depth;
    return vf_zero();
}
#else
ALWAYS_INLINE void read_pairs(reader r, const char *piece, size_t eight, vi out[4]) {
    (void)r, (void)piece, (void)eight;
    out[0] = out[1] = out[2] = out[3] = vi_set(0);
}
#endif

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
        scaling by = read_scaling(r, group, index % 2 + (SCALED == 2 ? part % PIECE_PARTS * 2 : 0));
        char *to = out + index / 2 * PIECE_STEPS * PANEL_STEP_BYTES + index % 2 * HALF_BYTES;
#if HAS_BF16
        vi exponents = how == BY_EXPONENT ? scaling_exponents(by) : vi_set(0);
#endif
        UNROLL_ALL
        for (size_t count = 0; count < 4 / PIECE_PARTS; count++) {
            const size_t eight = part % PIECE_PARTS * (4 / PIECE_PARTS) + count;
            if (SCALED == 2 && count == 2) {
                by = read_scaling(r, group, index % 2 + 2);
            }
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
                if (READS_ROWS) {
                    vf_store(line, read_row(r, piece, row));
                    vf_store(line + LINE, read_row(r, piece, row + 1));
                } else {
                    decode_pairs(pairs[i], by, how == BY_OFFSET_AND_SCALE, line);
                }
            }
        }
    }
}

#if SCALED != 1 /* where there is but one way */
static void decode(const amx_panel_layout *layout, const char *stored, size_t first, size_t end,
                   char *out) {
    decode_pieces(layout, stored, first, end, out, BY_SCALE);
}
#endif

/* Where the registers allow, both halves share each broadcast of A. Separate chains of sums for the
 * same row hide the products' latency. */
#if defined(AMX_BACKEND_AVX2) || defined(AMX_BACKEND_GENERIC)
#define THIN_HALVES 1
#define MOST_THIN_ROWS 8 /* decoding to memory first takes twice the stores here */
#define CHAINS(rows) (READS_ROWS && (rows) == 1 ? 4 : (rows) <= 2 ? 2 : 1)
#else
#define THIN_HALVES (STEP_LINES < 32 ? 2 : 1) /* the halves of 16-bit values are too far apart */
#define MOST_THIN_ROWS (SCALED ? 8 : THIN_HEIGHT)
#define CHAINS(rows) (SCALED == 2 && (rows) == 1 ? 2 : (size_t)8 / THIN_HALVES / (rows))
#endif

typedef struct {
    vf sum[2][THIN_HEIGHT][MOST_CHAINS];
} thin_sums;

/* Counts `index` up to `end`. With a bound that only inlining makes constant, Clang would unroll
 * too late to keep the sums in registers. */
#define UNROLL_BELOW(index, end, most)                                                             \
    UNROLL_ALL for (size_t index = 0; (index) < (most); (index)++) if ((index) < (end))

/* One pair of depths. `x` is where the first row of A has them. */
ALWAYS_INLINE void add_pairs(vi pairs[2][4], size_t index, const char *x, size_t rows,
                             thin_sums *s) {
    const size_t halves = THIN_HALVES;
    const size_t chains = CHAINS(rows);
    UNROLL_ALL
    for (size_t odd = 0; odd < PIECE_STEPS; odd++) {
        UNROLL_BELOW(row, rows, THIN_HEIGHT) {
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

/* Eight depths of a format that is read as rows of floats. */
ALWAYS_INLINE void add_rows(reader r, const char *group, size_t index, size_t eight, const char *a,
                            size_t rows, thin_sums *s) {
    UNROLL_ALL
    for (size_t i = 0; i < 8 * (size_t)THIN_HALVES; i++) {
        const size_t depth = 8 * eight + i / THIN_HALVES, h = i % THIN_HALVES;
        const vf weights = read_row(r, piece_at(r, group, index + h), depth);
        const char *x = a + depth / 16 * THIN_HEIGHT * STEP_BYTES + depth % 16 * 4;
        UNROLL_ALL
        for (size_t row = 0; row < rows; row++) {
            vf *sum = &s->sum[h][row][depth % CHAINS(rows)];
            *sum = vf_fma(vf_from_bits(vi_broadcast(x + row * STEP_BYTES)), weights, *sum);
        }
    }
}

/* The depths of scale `part` in the pieces from `index` of the group on. */
ALWAYS_INLINE void add_pieces(reader r, const char *group, size_t index, size_t part, const char *a,
                              size_t rows, thin_sums *s) {
    const size_t halves = THIN_HALVES, eights = SCALED == 2 ? 2 : 4;
    UNROLL_ALL
    for (size_t count = 0; count < eights; count++) {
        const size_t eight = part * eights + count;
        if (READS_ROWS) {
            add_rows(r, group, index, eight, a, rows, s);
            continue;
        }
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

/* Adds what one scale covers of a group to `out`, from half `half` on. */
ALWAYS_INLINE void add_part(reader r, const char *group, size_t half, size_t part, const char *a,
                            size_t steps, size_t rows, const float *totals, char *out,
                            prefetcher *ahead) {
    const size_t halves = THIN_HALVES;
    const size_t chains = CHAINS(rows);
    thin_sums s;
    UNROLL_ALL
    for (size_t i = 0; i < halves * rows * chains; i++) {
        s.sum[i / chains / rows][i / chains % rows][i % chains] = vf_zero();
    }
    for (size_t step = 0; step < steps; step += PIECE_STEPS) {
        const size_t index = 2 * step / PIECE_STEPS + half;
        if (part == 0) {
            prefetcher_keep_pace(ahead, piece_at(r, group, index), (STEP_LINES * halves + 1) / 2);
        }
        const char *x = a + step * THIN_HEIGHT * STEP_BYTES;
        __asm__ volatile("" : "+r"(x)); /* or GCC keeps each depth's address, on the stack */
        add_pieces(r, group, index, part, x, rows, &s);
    }
    UNROLL_ALL
    for (size_t h = 0; h < halves; h++) {
        const scaling by = read_scaling(r, group, 2 * part + half + h);
        UNROLL_BELOW(row, rows, THIN_HEIGHT) {
            vf sum = s.sum[h][row][0];
            UNROLL_BELOW(chain, chains - 1, MOST_CHAINS - 1) {
                sum = vf_add(sum, s.sum[h][row][chain + 1]);
            }
            add_scaled(sum, by, totals, row, out + (half + h) * LINE);
        }
    }
}

ALWAYS_INLINE void add_group(reader r, const char *group, size_t half, const char *a, size_t steps,
                             size_t rows, const float *totals, char *out, prefetcher *ahead) {
    steps = SCALED == 1 ? steps : PIECE_STEPS;
    add_part(r, group, half, 0, a, steps, rows, totals, out, ahead);
    if (SCALED == 2) {
        add_part(r, group, half, 1, a, steps, rows, totals, out, ahead);
    }
}

ALWAYS_INLINE void clear_sums(const amx_job *job, size_t rows, size_t panels, char *out) {
    for (size_t panel = 0; !job->accumulate && panel < panels; panel++) {
        for (size_t line = 0; line < 2 * rows; line++) {
            vf_store(out + panel * job->sums_panel + line * LINE, vf_zero());
        }
    }
}

#if defined(WHOLE_UNIT)
#include "formats/digits_avx2.h"
#endif

/* `panels` panels in turns, a group of each. */
ALWAYS_INLINE void thin_block(const amx_job *job, size_t rows, size_t panels, const char *a,
                              const char *b, char *out, prefetcher *ahead) {
    const amx_panel_layout layout = *job->b;
    const size_t sums_panel = job->sums_panel;
    const reader r = reader_start(&layout);
    clear_sums(job, rows, panels, out);
    for (size_t left = job->steps; left > 0;) {
        size_t steps = min_size(left, layout.group_steps);
        float totals[THIN_HEIGHT];
        for (size_t row = 0; SCALED && layout.zero_points && row < rows; row++) {
            totals[row] = row_total(a + row * STEP_BYTES, steps);
        }
        const float *offsets = layout.zero_points ? totals : NULL;
        for (size_t half = 0; half < 2; half += THIN_HALVES) {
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
#if defined(WHOLE_UNIT)
    if (job->prepared != NULL) {
        multiply_by_digits(job);
        return;
    }
#endif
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

static const amx_microkernel thin_kernels[] = {
    {
        .types = TYPE_BIT(HAS_BF16 ? AMX_BF16 : AMX_F32),
        .instruction = HAS_BF16 ? "vdpbf16ps" : "f32",
        .run = thin_multiply,
        .height = THIN_HEIGHT,
        .halves = 2,
        .step_cycles = 48,
        .thin_rows = MOST_THIN_ROWS,
#if defined(WHOLE_UNIT)
        .prepare = prepare_digits,
        .prepared_rows = MOST_DIGIT_ROWS,
        .prepared_bytes = MOST_DIGIT_ROWS * DIGIT_STEP_BYTES,
#endif
    },
    {0},
};

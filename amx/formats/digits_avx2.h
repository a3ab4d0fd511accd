/* A quicker thin kernel on AVX2, where turning each weight into a float costs more than fetching
 * it. The weights are small whole numbers, and 32 BF16 activations are nearly all 16-bit multiples
 * of one power of two. Integer products give their exact sum; what is left of the few smallest
 * activations is then multiplied as floats.
 *
 * A 4-bit format defines `whole_values`, for which value = (whole - WHOLE_ZERO) * WHOLE_UNIT, and
 * WHOLE_IS_CODE if that table maps each code to itself. A format of signed bytes, with each
 * column's two depths side by side, defines WHOLE_UNIT alone. pairs.h then includes this. */
#pragma once

enum {
    MOST_DIGIT_ROWS = 4 /* more rows share the cost of the floats, and are quicker with them */
};

/* 32 activations. */
typedef struct {
    /* For bytes, in order. For codes, as two signed bytes each: [digit][nibble][eight depths]. */
    int32_t whole[16];
    int32_t start[2][2]; /* [scale][digit]: two 16-bit sums that cancel what WHOLE_ZERO adds */
    float unit;
    uint32_t rests; /* in a row's first piece: how many follow its last */
} digit_piece;

typedef struct {
    uint32_t depth;
    float value;
} digit_rest;

#define DIGIT_STEP_BYTES ((sizeof(digit_piece) + PIECE_DEPTH * sizeof(digit_rest)) / PIECE_STEPS)

ALWAYS_INLINE digit_piece *digits_of(const amx_job *job, size_t row) {
    return (digit_piece *)(job->prepared + row * job->steps * DIGIT_STEP_BYTES);
}

ALWAYS_INLINE void store_digits(const __m256i whole[4], digit_piece *out) {
    const __m256i words[2] = {_mm256_packs_epi32(whole[0], whole[1]),
                              _mm256_packs_epi32(whole[2], whole[3])};
    UNROLL_ALL
    for (size_t i = 0; i < 2; i++) {
#if SCALED
        const __m256i low = _mm256_slli_epi16(words[0], 8), high = _mm256_slli_epi16(words[1], 8);
        const __m256i digits = _mm256_packs_epi16(
            _mm256_srai_epi16(i == 0 ? low : _mm256_add_epi16(words[0], _mm256_set1_epi16(128)), 8),
            _mm256_srai_epi16(i == 0 ? high : _mm256_add_epi16(words[1], _mm256_set1_epi16(128)),
                              8));
        _mm256_storeu_si256((void *)&out->whole[8 * i], digits);
        const __m256i shares = _mm256_maddubs_epi16(_mm256_set1_epi8(WHOLE_ZERO), digits);
        __m128i start = _mm_sub_epi16(_mm_setzero_si128(), _mm256_castsi256_si128(shares));
        start = _mm_sub_epi16(start, _mm256_extracti128_si256(shares, 1));
        start = _mm_add_epi16(start, _mm_shuffle_epi32(start, 0xb1));
        if (SCALED == 1) {
            start = _mm_add_epi16(start, _mm_shuffle_epi32(start, 0x4e));
        }
        out->start[0][i] = _mm_cvtsi128_si32(start);
        out->start[1][i] = _mm_extract_epi32(start, 2);
#else
        _mm256_storeu_si256((void *)&out->whole[8 * i], _mm256_permute4x64_epi64(words[i], 0xd8));
#endif
    }
}

/* Returns the end of the rests, which it adds to. */
ALWAYS_INLINE digit_rest *split_into_digits(vf first, vf second, size_t depth, digit_piece *out,
                                            digit_rest *rest) {
    enum { TOP_BIT = 14, LOWEST_FIELD = 32, MOST = 127 * 256 + 127 };
    const vf largest = vf_set(vf_largest(vf_max(vf_abs(first), vf_abs(second))));
    __m256i field = _mm256_max_epi32(_mm256_srli_epi32(vf_bits(largest).low, 23),
                                     _mm256_set1_epi32(LOWEST_FIELD));
    field = _mm256_sub_epi32(field, _mm256_set1_epi32(TOP_BIT));
    const __m256 unit = _mm256_castsi256_ps(_mm256_slli_epi32(field, 23));
    const __m256 per_unit =
        _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_sub_epi32(_mm256_set1_epi32(254), field), 23));

    const __m256 x[4] = {first.low, first.high, second.low, second.high};
    __m256i whole[4];
    float left[PIECE_DEPTH];
    uint32_t inexact = 0;
    UNROLL_ALL
    for (size_t i = 0; i < 4; i++) {
        const __m256 scaled = _mm256_mul_ps(x[i], per_unit);
        const __m256 fits = _mm256_cmp_ps(_mm256_andnot_ps(_mm256_set1_ps(-0.0F), scaled),
                                          _mm256_set1_ps(MOST), _CMP_LE_OQ);
        whole[i] = _mm256_cvttps_epi32(_mm256_and_ps(scaled, fits));
        const __m256 lost = _mm256_fnmadd_ps(_mm256_cvtepi32_ps(whole[i]), unit, x[i]);
        _mm256_storeu_ps(left + 8 * i, lost);
        inexact |=
            (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(lost, _mm256_setzero_ps(), _CMP_NEQ_UQ))
            << 8 * i;
    }
    store_digits(whole, out);
    out->unit = _mm256_cvtss_f32(unit) * WHOLE_UNIT;
    for (; inexact != 0; inexact &= inexact - 1) {
        const uint32_t at = (uint32_t)__builtin_ctz(inexact);
        *rest++ = (digit_rest){(uint32_t)depth + at, left[at] * WHOLE_UNIT};
    }
    return rest;
}

static void prepare_digits(const amx_job *job) {
    const size_t pieces = job->steps / PIECE_STEPS;
    for (size_t row = 0; row < job->rows; row++) {
        digit_piece *out = digits_of(job, row);
        digit_rest *const rests = (digit_rest *)(out + pieces), *end = rests;
        const char *from = (const char *)job->batch->a + row * job->a_row;
        for (size_t i = 0; i < pieces; i++, from += PIECE_STEPS * job->a_step) {
            end = split_into_digits(vf_load(from), vf_load(from + job->a_step), i * PIECE_DEPTH,
                                    &out[i], end);
        }
        out->rests = (uint32_t)(end - rests);
    }
}

#if SCALED
/* From the low half of each byte. */
ALWAYS_INLINE vi whole_weights(vi line) {
    const vi codes = vi_and(line, vi_set(0x0f0f0f0f));
    const __m256i table = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)whole_values));
    return WHOLE_IS_CODE ? codes : VEC_BINARY(vi, _mm256_shuffle_epi8, ((vi){table, table}), codes);
}

/* The products of what scale `part` covers of a piece. The 16-bit sums may wrap on their way. */
ALWAYS_INLINE vi whole_products(const char *piece, size_t part, const digit_piece *x,
                                size_t ahead) {
    vi sums[2] = {vi_broadcast(&x->start[part][0]), vi_broadcast(&x->start[part][1])};
    UNROLL_ALL
    for (size_t count = 0; count < 4 / SCALED; count++) {
        const size_t eight = part * 2 + count;
        vi line = vi_load(piece + eight * LINE);
        prefetch_l2(piece + eight * LINE + ahead);
        UNROLL_ALL
        for (size_t nibble = 0; nibble < 2; nibble++) {
            const vi weights = whole_weights(nibble == 0 ? line : vi_shr(line, 4));
            UNROLL_ALL
            for (size_t digit = 0; digit < 2; digit++) {
                const vi by = vi_broadcast(&x->whole[8 * digit + 4 * nibble + eight]);
                sums[digit] = vi_dot_narrow(sums[digit], weights, by, false);
            }
        }
    }
    return vi_add(vi_widen(sums[0], 1), vi_widen(sums[1], 256));
}

ALWAYS_INLINE vf whole_at(reader r, const char *piece, size_t depth) {
    (void)r;
    const vi line = vi_load(piece + depth / 8 * LINE);
    const __m256i by = _mm256_set1_epi32((int)(depth % 4 * 8 + depth / 4 % 2 * 4));
    const vi whole = whole_weights(VEC_BINARY(vi, _mm256_srlv_epi32, line, ((vi){by, by})));
    return vf_from_int(vi_sub(vi_and(whole, vi_set(255)), vi_set(WHOLE_ZERO)));
}
#else
ALWAYS_INLINE vi whole_products(const char *piece, size_t part, const digit_piece *x,
                                size_t ahead) {
    (void)part;
    vi sums[2];
    UNROLL_ALL
    for (size_t pair = 0; pair < PIECE_DEPTH / 2; pair++) {
        if (pair % 2 == 0) {
            prefetch_l2(piece + pair / 2 * LINE + ahead);
        }
        const vi by = vi_broadcast(&x->whole[pair]);
        const vi products = VEC_BINARY(vi, _mm256_madd_epi16, whole_pairs(piece, pair), by);
        sums[pair % 2] = pair < 2 ? products : vi_add(sums[pair % 2], products);
        __asm__ volatile("" : "+x"(sums[pair % 2].low), "+x"(sums[pair % 2].high)); /* in order */
    }
    return vi_add(sums[0], sums[1]);
}

#define whole_at read_row
#endif

/* Adds one group of a panel, for one row. `total` is that row's, if there are zero points. */
ALWAYS_INLINE void add_digit_group(reader r, const char *group, size_t pieces, const digit_piece *x,
                                   const float *total, char *out, prefetcher *next, size_t ahead) {
    if (SCALED) {
        prefetch_l2(group + ahead);
    }
    vf sums[2] = {vf_zero(), vf_zero()};
    size_t i = 0;
    do {
        if (next != NULL) {
            prefetcher_keep_pace(next, group, SCALED ? 9 : STEP_LINES);
        }
        UNROLL_ALL
        for (size_t h = 0; h < 2; h++) {
            const char *piece = piece_at(r, group, 2 * i + h);
            vf sum = vf_from_int(whole_products(piece, 0, &x[i], ahead));
            if (SCALED == 2) {
                sum = vf_mul(sum, read_scaling(r, group, h).scale);
                sum = vf_fma(vf_from_int(whole_products(piece, 1, &x[i], ahead)),
                             read_scaling(r, group, 2 + h).scale, sum);
            }
            const vf unit = vf_from_bits(vi_broadcast(&x[i].unit));
            if (SCALED != 1) {
                vf_store(out + h * LINE, vf_fma(sum, unit, vf_load(out + h * LINE)));
            } else if (WHOLE_IS_CODE) {
                sums[h] = vf_fma(sum, unit, sums[h]);
            } else {
                add_scaled(vf_mul(sum, unit), read_scaling(r, group, h), NULL, 0, out + h * LINE);
            }
            __asm__ volatile("" ::: "memory"); /* or GCC keeps the broadcasts, on the stack */
        }
    } while (++i < pieces);
    if (WHOLE_IS_CODE) {
        add_scaled(sums[0], read_scaling(r, group, 0), total, 0, out);
        add_scaled(sums[1], read_scaling(r, group, 1), total, 0, out + LINE);
    }
}

/* The panel has only just been read, so it is near. */
ALWAYS_INLINE void add_rests(const amx_job *job, reader r, const char *panel, const digit_piece *x,
                             char *out) {
    const size_t group_bytes = job->b->group, group_depth = job->b->group_steps * LANES;
    const int shift = __builtin_ctzl(group_depth);
    const digit_rest *rest = (const digit_rest *)(x + job->steps / PIECE_STEPS);
    vf sums[2] = {vf_load(out), vf_load(out + LINE)};
    for (const digit_rest *end = rest + x->rests; rest < end; rest++) {
        const char *group = panel + (rest->depth >> shift) * group_bytes;
        const size_t piece = (rest->depth & (group_depth - 1)) / PIECE_DEPTH;
        const size_t depth = rest->depth % PIECE_DEPTH;
        UNROLL_ALL
        for (size_t h = 0; h < 2; h++) {
            vf by = vf_from_bits(vi_broadcast(&rest->value));
            if (SCALED) {
                by = vf_mul(by,
                            read_scaling(r, group, (SCALED == 2 ? depth / 16 * 2 : 0) + h).scale);
            }
            sums[h] = vf_fma(whole_at(r, piece_at(r, group, 2 * piece + h), depth), by, sums[h]);
        }
    }
    vf_store(out, sums[0]);
    vf_store(out + LINE, sums[1]);
}

/* The panels in turns, a group of each. */
ALWAYS_INLINE void digits_block(const amx_job *job, size_t rows, size_t panels) {
    const amx_panel_layout layout = *job->b;
    const size_t sums_panel = job->sums_panel, all_steps = job->steps;
    const reader r = reader_start(&layout);
    prefetcher ahead = prefetcher_start_paced(job, panels * all_steps / PIECE_STEPS);
    ahead.b_ahead = 0; /* B is prefetched a line at a time: bursts cost Zen 5 a fifth */
    char *const out = job->sums;
    clear_sums(job, rows, panels, out);
    const char *group = job->batch->b, *digits = job->prepared;
    for (size_t step = 0; step < all_steps; step += layout.group_steps, group += layout.group) {
        const size_t steps =
            WHOLE_IS_CODE ? min_size(all_steps - step, layout.group_steps) : PIECE_STEPS;
        for (size_t row = 0; row < rows; row++) {
            const digit_piece *x =
                (const digit_piece *)(digits + row * all_steps * DIGIT_STEP_BYTES) +
                step / PIECE_STEPS;
            const bool offsets = WHOLE_IS_CODE && layout.zero_points;
            const char *a = (const char *)job->batch->a + (step * THIN_HEIGHT + row) * STEP_BYTES;
            const float total = offsets ? row_total(a, steps) : 0;
            for (size_t i = 0; i < panels; i++) {
                add_digit_group(r, group + i * layout.panel, steps / PIECE_STEPS, x,
                                offsets ? &total : NULL, out + i * sums_panel + row * SUM_ROW_BYTES,
                                row == 0 ? &ahead : NULL, job->b_ahead);
            }
        }
    }
    for (size_t i = 0; i < panels * rows; i++) {
        add_rests(job, r, (const char *)job->batch->b + i / rows * layout.panel,
                  digits_of(job, i % rows), out + i / rows * sums_panel + i % rows * SUM_ROW_BYTES);
    }
}

static __attribute__((noinline)) void multiply_by_digits(const amx_job *job) {
    if (job->rows == 1 && job->panels == 1) {
        digits_block(job, 1, 1);
    } else if (job->rows == 1) {
        digits_block(job, 1, job->panels);
    } else {
        digits_block(job, job->rows, job->panels);
    }
}

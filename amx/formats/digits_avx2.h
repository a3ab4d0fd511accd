/* A quicker thin kernel for 4-bit weights on AVX2, where turning each weight into a float costs
 * more than fetching it. Every code stands for a small whole number, and 32 BF16 activations are
 * nearly always whole multiples of one power of two, with three digits in base 128. Byte products
 * then give the exact sum. Where the activations do not fit, pairs.h multiplies floats instead.
 *
 * The format defines `whole_values`, for which value = (whole - WHOLE_ZERO) * WHOLE_UNIT, and
 * WHOLE_IS_CODE if that table maps each code to itself. pairs.h then includes this. */
#pragma once

#include "formats/codes.h"

enum {
    DIGITS = 3,
    MOST_DIGIT_ROWS = 2 /* more rows share the cost of the floats, and are quicker with them */
};

/* 32 activations. */
typedef struct {
    int32_t digits[DIGITS][2][4]; /* four bytes for each half of each eight depths */
    int32_t start[2]; /* for each of the piece's scales: cancels what WHOLE_ZERO adds to a sum */
    float unit;
    int32_t exact;
} digit_piece;

ALWAYS_INLINE __m256i digits_as_bytes(const __m256i whole[4], int digit) {
    __m256i v[4];
    UNROLL_ALL
    for (size_t i = 0; i < 4; i++) {
        v[i] = _mm256_srai_epi32(whole[i], 7 * digit);
        v[i] = digit < DIGITS - 1 ? _mm256_and_si256(v[i], _mm256_set1_epi32(127)) : v[i];
    }
    __m256i bytes =
        _mm256_packs_epi16(_mm256_packs_epi32(v[0], v[1]), _mm256_packs_epi32(v[2], v[3]));
    return digit < DIGITS - 1 ? _mm256_sub_epi8(bytes, _mm256_set1_epi8(64)) : bytes;
}

/* Whether the digits are exact. They run from -64 to 64, so 16 products fit in 16 bits. */
ALWAYS_INLINE bool split_into_digits(vf first, vf second, digit_piece *out) {
    enum { TOP_BIT = 19, LOWEST_FIELD = 32 };
    const vf largest = vf_set(vf_largest(vf_max(vf_abs(first), vf_abs(second))));
    __m256i field = _mm256_max_epi32(_mm256_srli_epi32(vf_bits(largest).low, 23),
                                     _mm256_set1_epi32(LOWEST_FIELD));
    field = _mm256_sub_epi32(field, _mm256_set1_epi32(TOP_BIT));
    const __m256 unit = _mm256_castsi256_ps(_mm256_slli_epi32(field, 23));
    const __m256 per_unit =
        _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_sub_epi32(_mm256_set1_epi32(254), field), 23));

    const __m256 x[4] = {first.low, first.high, second.low, second.high};
    __m256i whole[4];
    __m256i totals[2] = {_mm256_setzero_si256(), _mm256_setzero_si256()};
    __m256 lost = _mm256_setzero_ps();
    UNROLL_ALL
    for (size_t i = 0; i < 4; i++) {
        whole[i] = _mm256_cvtps_epi32(_mm256_mul_ps(x[i], per_unit));
        lost = _mm256_or_ps(lost, _mm256_fmsub_ps(_mm256_cvtepi32_ps(whole[i]), unit, x[i]));
        totals[SCALED == 2 ? i / 2 : 0] =
            _mm256_add_epi32(totals[SCALED == 2 ? i / 2 : 0], whole[i]);
        whole[i] = _mm256_add_epi32(whole[i], _mm256_set1_epi32(64 + 64 * 128));
    }
    UNROLL_ALL
    for (int digit = 0; digit < DIGITS; digit++) {
        _mm256_storeu_si256((void *)out->digits[digit], digits_as_bytes(whole, digit));
    }
    const __m256i both = _mm256_hadd_epi32(totals[0], totals[1]);
    __m128i sums = _mm_add_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1));
    sums = _mm_mullo_epi32(_mm_hadd_epi32(sums, sums), _mm_set1_epi32(-WHOLE_ZERO));
    _mm_storel_epi64((void *)out->start, sums);
    out->unit = _mm256_cvtss_f32(unit) * WHOLE_UNIT;
    return _mm256_testz_si256(_mm256_castps_si256(lost), _mm256_set1_epi32(INT32_MAX));
}

ALWAYS_INLINE __m256i whole_weights(__m256i line, size_t nibble) {
    __m256i codes =
        _mm256_and_si256(nibble == 0 ? line : _mm256_srli_epi16(line, 4), _mm256_set1_epi8(15));
    if (WHOLE_IS_CODE) {
        return codes;
    }
    __m256i table = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)whole_values));
    return _mm256_shuffle_epi8(table, codes);
}

static void prepare_digits(const amx_job *job) {
    digit_piece *out = (digit_piece *)job->prepared;
    for (size_t step = 0; step < job->steps; step += PIECE_STEPS, out += MOST_DIGIT_ROWS) {
        for (size_t row = 0; row < job->rows; row++) {
            const char *from = (const char *)job->batch->a + step * job->a_step + row * job->a_row;
            out[row].exact =
                split_into_digits(vf_load(from), vf_load(from + job->a_step), &out[row]);
        }
    }
}

/* The products of what scale `part` covers of one piece, in x's units. */
ALWAYS_INLINE vf digit_products(const char *piece, size_t part, const digit_piece *x) {
    const size_t fours = 8 / SCALED;
    vi sums[DIGITS] = {vi_set(0), vi_set(0), vi_set(0)};
    UNROLL_ALL
    for (size_t count = 0; count < fours; count++) {
        const size_t four = part * fours + count;
        const vi line = vi_load(piece + four / 2 * LINE);
        const vi weights = {whole_weights(line.low, four % 2), whole_weights(line.high, four % 2)};
        UNROLL_ALL
        for (size_t digit = 0; digit < DIGITS; digit++) {
            sums[digit] =
                vi_dot_narrow(sums[digit], weights,
                              vi_broadcast(&x->digits[digit][four % 2][four / 2]), count == 0);
        }
    }
    vi whole = vi_broadcast(&x->start[part]);
    UNROLL_ALL
    for (size_t digit = 0; digit < DIGITS; digit++) {
        whole = vi_add(whole, vi_widen(sums[digit], (int16_t)(1 << (7 * digit))));
    }
    return vf_from_int(whole);
}

/* Adds one half of a group, for one row. */
ALWAYS_INLINE void add_digit_half(reader r, const char *group, size_t half, size_t pieces,
                                  const digit_piece *x, const float *totals, size_t row, char *out,
                                  prefetcher *ahead) {
    UNROLL_ALL
    for (size_t part = 0; part < SCALED; part++) {
        vf sum = vf_zero();
        for (size_t i = 0; i < pieces; i++) {
            if (row == 0 && part == 0) {
                prefetcher_keep_pace(ahead, piece_at(r, group, half * pieces + i),
                                     (STEP_LINES + 1) / 2);
            }
            const digit_piece *digits = &x[i * MOST_DIGIT_ROWS + row];
            sum = vf_fma(digit_products(piece_at(r, group, 2 * i + half), part, digits),
                         vf_from_bits(vi_broadcast(&digits->unit)), sum);
        }
        add_scaled(sum, read_scaling(r, group, 2 * part + half), totals, row, out + half * LINE);
    }
}

/* Adds the group that starts at `step` of each panel, if the activations allow. */
ALWAYS_INLINE bool add_groups_by_digits(const amx_job *job, reader r, const char *group,
                                        size_t panels, size_t step, size_t steps, size_t rows,
                                        const float *totals, char *out, prefetcher *ahead) {
    const size_t pieces = WHOLE_IS_CODE ? steps / PIECE_STEPS : 1;
    const digit_piece *x =
        (const digit_piece *)job->prepared + step / PIECE_STEPS * MOST_DIGIT_ROWS;
    for (size_t i = 0; i < pieces * rows; i++) {
        if (!x[i / rows * MOST_DIGIT_ROWS + i % rows].exact) {
            return false;
        }
    }
    const size_t panel_bytes = job->b->panel, sums_panel = job->sums_panel;
    for (; panels > 0; panels--, group += panel_bytes, out += sums_panel) {
        UNROLL(1)
        for (size_t half = 0; half < 2; half++) {
            UNROLL(1)
            for (size_t row = 0; row < rows; row++) {
                add_digit_half(r, group, half, pieces, x, totals, row, out, ahead);
            }
        }
    }
    return true;
}

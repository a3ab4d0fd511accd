/* A quicker thin kernel for 4-bit weights on AVX2, where turning each weight into a float costs
 * more than fetching it. Every code stands for a small whole number, and 32 BF16 activations are
 * nearly always whole multiples of one power of two, with three digits in base 128. Byte products
 * then give the exact sum. Where the activations do not fit, pairs.h multiplies floats instead.
 *
 * The format defines `whole_values`, for which value = (whole - WHOLE_ZERO) * WHOLE_UNIT, and
 * WHOLE_IS_CODE if that table maps each code to itself. */
#pragma once

#include "formats/codes.h"

enum {
    DIGITS = 3,
    MOST_GROUP_PIECES = 4,
    MOST_DIGIT_ROWS = 2 /* more rows share the cost of the floats, and are quicker with them */
};

/* 32 activations. */
typedef struct {
    int32_t digits[DIGITS][2][4]; /* four bytes for each half of each eight depths */
    int32_t excess;               /* what WHOLE_ZERO adds to a sum */
    float unit;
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
    __m256i total = _mm256_setzero_si256();
    __m256 lost = _mm256_setzero_ps();
    UNROLL_ALL
    for (size_t i = 0; i < 4; i++) {
        whole[i] = _mm256_cvtps_epi32(_mm256_mul_ps(x[i], per_unit));
        lost = _mm256_or_ps(lost, _mm256_fmsub_ps(_mm256_cvtepi32_ps(whole[i]), unit, x[i]));
        total = _mm256_add_epi32(total, whole[i]);
        whole[i] = _mm256_add_epi32(whole[i], _mm256_set1_epi32(64 + 64 * 128));
    }
    UNROLL_ALL
    for (int digit = 0; digit < DIGITS; digit++) {
        _mm256_storeu_si256((void *)out->digits[digit], digits_as_bytes(whole, digit));
    }
    __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(total), _mm256_extracti128_si256(total, 1));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4e));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xb1));
    out->excess = (int32_t)((uint32_t)_mm_cvtsi128_si32(sum) * WHOLE_ZERO);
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

ALWAYS_INLINE __m256i add_byte_products(__m256i sum, __m256i weights, __m256i digits, bool first) {
    __m256i products = _mm256_maddubs_epi16(weights, digits);
    if (first) {
        return products;
    }
    /* Assembly, or GCC reorders the sums and spills. */
    __asm__ volatile("vpaddw %1, %0, %0" : "+x"(sum) : "x"(products));
    return sum;
}

/* Adds one piece of 16 columns to `sum`. */
ALWAYS_INLINE vf add_digit_piece(vf sum, const char *piece, const digit_piece *x) {
    vi sums[DIGITS] = {vi_set(0), vi_set(0), vi_set(0)};
    UNROLL_ALL
    for (size_t four = 0; four < 8; four++) {
        const vi line = vi_load(piece + four / 2 * LINE);
        const vi weights = {whole_weights(line.low, four % 2), whole_weights(line.high, four % 2)};
        UNROLL_ALL
        for (size_t digit = 0; digit < DIGITS; digit++) {
            __m256i by = vi_broadcast(&x->digits[digit][four % 2][four / 2]).low;
            sums[digit] = (vi){add_byte_products(sums[digit].low, weights.low, by, four == 0),
                               add_byte_products(sums[digit].high, weights.high, by, four == 0)};
        }
    }
    vi whole = vi_sub(vi_set(0), vi_broadcast(&x->excess));
    UNROLL_ALL
    for (size_t digit = 0; digit < DIGITS; digit++) {
        const vi place = vi_set(0x10001 << (7 * digit));
        whole = vi_add(whole, VEC_BINARY(vi, _mm256_madd_epi16, sums[digit], place));
    }
    return vf_fma(vf_from_int(whole), vf_from_bits(vi_broadcast(&x->unit)), sum);
}

/* The vector wrappers on AVX2, two registers to a vector. vec_portable.h says what they mean.
 * Include vec.h, not this. */
#pragma once

#include "isa/vec_tables.h"

#include <immintrin.h>

typedef struct {
    __m256 low, high;
} vf;
typedef struct {
    __m256i low, high;
} vi;

#define VEC_UNARY(type, op, a) ((type){op((a).low), op((a).high)})
#define VEC_BINARY(type, op, a, b) ((type){op((a).low, (b).low), op((a).high, (b).high)})

/* AVX2 cannot mask bytes, so a short access goes through a buffer. */
ALWAYS_INLINE const void *vec_padded(const void *from, size_t bytes, size_t whole, void *buffer) {
    if (__builtin_expect(bytes >= whole, 1)) {
        return from;
    }
    memset(buffer, 0, whole);
    return memcpy(buffer, from, bytes);
}

ALWAYS_INLINE vi vi_load_bytes(const void *from, size_t bytes) {
    __m256i buffer[2];
    const __m256i_u *at = vec_padded(from, bytes, sizeof buffer, buffer);
    return (vi){_mm256_loadu_si256(at), _mm256_loadu_si256(at + 1)};
}
ALWAYS_INLINE void vi_store_bytes(void *to, vi v, size_t bytes) {
    if (__builtin_expect(bytes >= LINE, 1)) {
        _mm256_storeu_si256(to, v.low);
        _mm256_storeu_si256((__m256i_u *)to + 1, v.high);
    } else {
        __m256i buffer[2] = {v.low, v.high};
        memcpy(to, buffer, bytes);
    }
}
ALWAYS_INLINE vi vi_load_u16(const uint16_t *from, size_t n) {
    __m128i buffer[2];
    const __m128i_u *at = vec_padded(from, 2 * n, sizeof buffer, buffer);
    return (vi){_mm256_cvtepu16_epi32(_mm_loadu_si128(at)),
                _mm256_cvtepu16_epi32(_mm_loadu_si128(at + 1))};
}
ALWAYS_INLINE vi vi_load_u8(const uint8_t *from, size_t n) {
    __m128i buffer;
    __m128i bytes = _mm_loadu_si128(vec_padded(from, n, sizeof buffer, &buffer));
    return (vi){_mm256_cvtepu8_epi32(bytes), _mm256_cvtepu8_epi32(_mm_srli_si128(bytes, 8))};
}
ALWAYS_INLINE vi vi_load_u4(const uint8_t *from, size_t n) {
    int32_t buffer[2];
    int32_t codes[2];
    memcpy(codes, vec_padded(from, (n + 1) / 2, sizeof buffer, buffer), sizeof codes);
    __m256i shifts = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
    return (vi){_mm256_srlv_epi32(_mm256_set1_epi32(codes[0]), shifts),
                _mm256_srlv_epi32(_mm256_set1_epi32(codes[1]), shifts)};
}
ALWAYS_INLINE __m256i vec_narrow(vi v) {
    return _mm256_permute4x64_epi64(_mm256_packus_epi32(v.low, v.high), 0xd8);
}
ALWAYS_INLINE void vi_store_u8(uint8_t *to, vi v, size_t n) {
    __m256i words = vec_narrow(v);
    __m128i bytes =
        _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    if (__builtin_expect(n >= LANES, 1)) {
        _mm_storeu_si128((void *)to, bytes);
    } else {
        __m128i buffer = bytes;
        memcpy(to, &buffer, n);
    }
}
ALWAYS_INLINE vi vi_set(int32_t value) {
    return (vi){_mm256_set1_epi32(value), _mm256_set1_epi32(value)};
}
ALWAYS_INLINE vf vf_set(float value) { return (vf){_mm256_set1_ps(value), _mm256_set1_ps(value)}; }
ALWAYS_INLINE vi vi_broadcast(const void *from) {
    __m256i lanes = _mm256_castps_si256(_mm256_broadcast_ss(from));
    return (vi){lanes, lanes};
}

ALWAYS_INLINE vi vf_bits(vf v) { return VEC_UNARY(vi, _mm256_castps_si256, v); }
ALWAYS_INLINE vf vf_from_bits(vi v) { return VEC_UNARY(vf, _mm256_castsi256_ps, v); }
ALWAYS_INLINE vi vi_and(vi a, vi b) { return VEC_BINARY(vi, _mm256_and_si256, a, b); }
ALWAYS_INLINE vi vi_or(vi a, vi b) { return VEC_BINARY(vi, _mm256_or_si256, a, b); }
ALWAYS_INLINE vi vi_xor(vi a, vi b) { return VEC_BINARY(vi, _mm256_xor_si256, a, b); }
ALWAYS_INLINE vi vi_add(vi a, vi b) { return VEC_BINARY(vi, _mm256_add_epi32, a, b); }
ALWAYS_INLINE vi vi_sub(vi a, vi b) { return VEC_BINARY(vi, _mm256_sub_epi32, a, b); }
ALWAYS_INLINE vi vi_mul(vi a, vi b) { return VEC_BINARY(vi, _mm256_mullo_epi32, a, b); }
ALWAYS_INLINE vi vi_shl(vi a, int bits) {
    return (vi){_mm256_slli_epi32(a.low, bits), _mm256_slli_epi32(a.high, bits)};
}
ALWAYS_INLINE vi vi_shr(vi a, int bits) {
    return (vi){_mm256_srli_epi32(a.low, bits), _mm256_srli_epi32(a.high, bits)};
}
ALWAYS_INLINE vf vf_from_int(vi a) { return VEC_UNARY(vf, _mm256_cvtepi32_ps, a); }
ALWAYS_INLINE vi vf_to_int(vf a) { return VEC_UNARY(vi, _mm256_cvtps_epi32, a); }

ALWAYS_INLINE vf vf_add(vf a, vf b) { return VEC_BINARY(vf, _mm256_add_ps, a, b); }
ALWAYS_INLINE vf vf_sub(vf a, vf b) { return VEC_BINARY(vf, _mm256_sub_ps, a, b); }
ALWAYS_INLINE vf vf_mul(vf a, vf b) { return VEC_BINARY(vf, _mm256_mul_ps, a, b); }
ALWAYS_INLINE vf vf_max(vf a, vf b) { return VEC_BINARY(vf, _mm256_max_ps, a, b); }
ALWAYS_INLINE vf vf_min(vf a, vf b) { return VEC_BINARY(vf, _mm256_min_ps, a, b); }
ALWAYS_INLINE vf vf_fma(vf a, vf b, vf c) {
    return (vf){_mm256_fmadd_ps(a.low, b.low, c.low), _mm256_fmadd_ps(a.high, b.high, c.high)};
}
ALWAYS_INLINE vf vf_reciprocal(vf a) { return VEC_BINARY(vf, _mm256_div_ps, vf_set(1.0F), a); }
ALWAYS_INLINE vf vec_blend(vf mask, vf then, vf otherwise) {
    return (vf){_mm256_blendv_ps(otherwise.low, then.low, mask.low),
                _mm256_blendv_ps(otherwise.high, then.high, mask.high)};
}
ALWAYS_INLINE vf vf_if_less(vf a, vf b, vf then, vf otherwise) {
    vf less = {_mm256_cmp_ps(a.low, b.low, _CMP_LT_OQ), _mm256_cmp_ps(a.high, b.high, _CMP_LT_OQ)};
    return vec_blend(less, then, otherwise);
}
ALWAYS_INLINE bool vf_all_less(vf a, vf b) {
    return _mm256_movemask_ps(_mm256_and_ps(_mm256_cmp_ps(a.low, b.low, _CMP_LT_OQ),
                                            _mm256_cmp_ps(a.high, b.high, _CMP_LT_OQ))) == 0xff;
}
ALWAYS_INLINE vf vf_keep(vf v, size_t first, size_t end, vf fill) {
    vi lanes = {_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                _mm256_setr_epi32(8, 9, 10, 11, 12, 13, 14, 15)};
    /* Blends go by the sign bit. */
    vi inside =
        vi_and(vi_sub(vi_set((int32_t)first - 1), lanes), vi_sub(lanes, vi_set((int32_t)end)));
    return vec_blend(vf_from_bits(inside), v, fill);
}
ALWAYS_INLINE vf vf_lookup(vf table, vi index) {
    vf first = {table.low, table.low};
    vf second = {table.high, table.high};
    return vec_blend(vf_from_bits(vi_shl(index, 28)),
                     VEC_BINARY(vf, _mm256_permutevar8x32_ps, second, index),
                     VEC_BINARY(vf, _mm256_permutevar8x32_ps, first, index));
}
/* At -127 the exponent field is zero, and so is the power; at 128 it is infinite. */
ALWAYS_INLINE vf vec_exponent(vf x) { return vf_min(vf_set(128.0F), vf_max(vf_set(-127.0F), x)); }
ALWAYS_INLINE vf vec_floor(vf x) { return VEC_UNARY(vf, _mm256_floor_ps, x); }
ALWAYS_INLINE vf vf_fraction(vf x) { return vf_sub(vec_exponent(x), vec_floor(vec_exponent(x))); }
ALWAYS_INLINE vf vf_scale(vf p, vf x) {
    vi field = vi_add(vf_to_int(vec_floor(vec_exponent(x))), vi_set(127));
    return vf_mul(p, vf_from_bits(vi_shl(field, 23)));
}
ALWAYS_INLINE float vf_first(vf v) { return _mm256_cvtss_f32(v.low); }

#define VEC_REDUCE(op, v)                                                                          \
    __m256 eight = _mm256_##op##_ps((v).low, (v).high);                                            \
    __m128 four = _mm_##op##_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));   \
    __m128 two = _mm_##op##_ps(four, _mm_movehl_ps(four, four));                                   \
    return _mm_cvtss_f32(_mm_##op##_ss(two, _mm_movehdup_ps(two)))
ALWAYS_INLINE float vf_sum(vf v) { VEC_REDUCE(add, v); }
ALWAYS_INLINE float vf_largest(vf v) { VEC_REDUCE(max, v); }

ALWAYS_INLINE vf vf_round_bf16(vf v) {
    vi bits = vf_bits(v);
    vi rounded = vi_add(vi_add(bits, vi_set(0x7fff)), vi_and(vi_shr(bits, 16), vi_set(1)));
    vf is_nan = {_mm256_cmp_ps(v.low, v.low, _CMP_UNORD_Q),
                 _mm256_cmp_ps(v.high, v.high, _CMP_UNORD_Q)};
    return vf_from_bits(vi_and(vi_or(rounded, vf_bits(is_nan)), vi_set(~0xffff)));
}
ALWAYS_INLINE void vf_store_bf16(amx_bf16 *to, vf v, size_t n) {
    __m256i words = vec_narrow(vi_shr(vf_bits(vf_round_bf16(v)), 16));
    if (__builtin_expect(n >= LANES, 1)) {
        _mm256_storeu_si256((void *)to, words);
    } else {
        __m256i buffer = words;
        memcpy(to, &buffer, 2 * n);
    }
}
ALWAYS_INLINE void vf_store_bf16_spaced(amx_bf16 *to, vf v) {
    amx_bf16 values[LANES];
    vf_store_bf16(values, v, LANES);
    UNROLL_ALL
    for (size_t i = 0; i < LANES; i++) {
        to[2 * i] = values[i];
    }
}
ALWAYS_INLINE void vf_store_bf16_down(amx_bf16 *to, vf v) {
    amx_bf16 values[LANES];
    vf_store_bf16(values, v, LANES);
    UNROLL_ALL
    for (size_t i = 0; i < LANES; i += 2) {
        memcpy(to + i * (LINE / 4), &values[i], 2 * sizeof *values);
    }
}

/* Needs AVX-VNNI, which the caller has checked. */
ALWAYS_INLINE __m256i vec_dot_u8(__m256i sum, __m256i a, __m256i b) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}
ALWAYS_INLINE vi vi_dot_u8(vi sum, vi a, vi b) {
    return (vi){vec_dot_u8(sum.low, a.low, b.low), vec_dot_u8(sum.high, a.high, b.high)};
}
/* Without VNNI. Exact while two of a's bytes, side by side, add up to 256 or less. */
ALWAYS_INLINE __m256i vec_dot_u7(__m256i sum, __m256i a, __m256i b) {
    __m256i quads = _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1));
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(quads)); /* or GCC reorders the sums and spills */
    return sum;
}
ALWAYS_INLINE vi vi_dot_u7(vi sum, vi a, vi b) {
    return (vi){vec_dot_u7(sum.low, a.low, b.low), vec_dot_u7(sum.high, a.high, b.high)};
}

/* The same in 16-bit sums, for products so small that several fit, and then widened. */
ALWAYS_INLINE __m256i vec_dot_narrow(__m256i sum, __m256i a, __m256i b, bool first) {
    __m256i products = _mm256_maddubs_epi16(a, b);
    if (first) {
        return products;
    }
    __asm__ volatile("vpaddw %1, %0, %0" : "+x"(sum) : "x"(products)); /* as above */
    return sum;
}
ALWAYS_INLINE vi vi_dot_narrow(vi sum, vi a, vi b, bool first) {
    return (vi){vec_dot_narrow(sum.low, a.low, b.low, first),
                vec_dot_narrow(sum.high, a.high, b.high, first)};
}
ALWAYS_INLINE vi vi_widen(vi sums, int16_t factor) {
    const vi by = vi_set(0x10001 * factor);
    return VEC_BINARY(vi, _mm256_madd_epi16, sums, by);
}

/* VPSHUFB looks up each byte of a value, and unpacking joins the two. */
typedef struct {
    __m256i low_bytes, high_bytes;
} vec_code_table;

ALWAYS_INLINE vec_code_table vec_code_table_load(const amx_bf16 values[16]) {
    __m128i split = _mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
    __m256i halves = _mm256_shuffle_epi8(_mm256_loadu_si256((const void *)values),
                                         _mm256_broadcastsi128_si256(split));
    return (vec_code_table){_mm256_permute4x64_epi64(halves, 0x88),
                            _mm256_permute4x64_epi64(halves, 0xdd)};
}
#define vec_place_codes place_codes_as_bytes
ALWAYS_INLINE __m256i vec_expand_codes(__m256i line, int pair, vec_code_table table) {
    __m128i by_pairs = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    line = _mm256_shuffle_epi8(line, _mm256_broadcastsi128_si256(by_pairs));
    __m256i codes =
        _mm256_and_si256(pair < 2 ? line : _mm256_srli_epi16(line, 4), _mm256_set1_epi8(15));
    __m256i low = _mm256_shuffle_epi8(table.low_bytes, codes);
    __m256i high = _mm256_shuffle_epi8(table.high_bytes, codes);
    return pair % 2 == 0 ? _mm256_unpacklo_epi8(low, high) : _mm256_unpackhi_epi8(low, high);
}
ALWAYS_INLINE vi vi_expand_codes(vi line, int pair, vec_code_table table) {
    return (vi){vec_expand_codes(line.low, pair, table), vec_expand_codes(line.high, pair, table)};
}

ALWAYS_INLINE vi vi_load_s8(const void *from, size_t n) {
    __m128i buffer;
    const char *at = vec_padded(from, n, sizeof buffer, &buffer);
    return (vi){_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)at)),
                _mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)(at + 8)))};
}
ALWAYS_INLINE vf vf_load_f16(const uint16_t *from, size_t n) {
    __m128i buffer[2];
    const __m128i_u *at = vec_padded(from, 2 * n, sizeof buffer, buffer);
    return (vf){_mm256_cvtph_ps(_mm_loadu_si128(at)), _mm256_cvtph_ps(_mm_loadu_si128(at + 1))};
}
ALWAYS_INLINE vf vf_load_e4m3(const uint8_t *from, size_t n) {
    __m128i buffer;
    const __m256i halves =
        vec_e4m3_halves(_mm_loadu_si128(vec_padded(from, n, sizeof buffer, &buffer)));
    return (vf){_mm256_cvtph_ps(_mm256_castsi256_si128(halves)),
                _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1))};
}

ALWAYS_INLINE vi vi_load_sparse_u8(const char *from, uint64_t mask) {
    const __m256i low = vec_spread_32_bytes(&from, (unsigned)mask);
    return (vi){low, vec_spread_32_bytes(&from, (unsigned)(mask >> 32))};
}
ALWAYS_INLINE __m256i vec_spread_words(const char *from, unsigned mask) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)from)),
                               _mm256_load_si256((const void *)amx_spread_words[mask]));
}
ALWAYS_INLINE vi vi_load_sparse_bf16(const char *from, uint32_t mask) {
    return (vi){vec_spread_words(from, mask & 255),
                vec_spread_words(from + 2 * (size_t)__builtin_popcount(mask & 255), mask >> 8)};
}

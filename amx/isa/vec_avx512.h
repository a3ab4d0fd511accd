/* The vector wrappers on AVX-512. vec_portable.h says what they mean. Include vec.h, not this. */
#pragma once

#include "isa/vec_tables.h"

#include <immintrin.h>

typedef __m512 vf;
typedef __m512i vi;

ALWAYS_INLINE __mmask16 vec_mask(size_t n) { return (__mmask16)((1U << n) - 1); }

ALWAYS_INLINE vi vi_load_bytes(const void *from, size_t bytes) {
    return bytes >= LINE ? _mm512_loadu_si512(from)
                         : _mm512_maskz_loadu_epi8((1ULL << bytes) - 1, from);
}
ALWAYS_INLINE void vi_store_bytes(void *to, vi v, size_t bytes) {
    if (bytes >= LINE) {
        _mm512_storeu_si512(to, v);
    } else {
        _mm512_mask_storeu_epi8(to, (1ULL << bytes) - 1, v);
    }
}
ALWAYS_INLINE vi vi_load_u16(const uint16_t *from, size_t n) {
    return _mm512_cvtepu16_epi32(n >= LANES ? _mm256_loadu_si256((const void *)from)
                                            : _mm256_maskz_loadu_epi16(vec_mask(n), from));
}
ALWAYS_INLINE __m128i vec_load_16(const uint8_t *from, size_t n) {
    return n >= 16 ? _mm_loadu_si128((const void *)from) : _mm_maskz_loadu_epi8(vec_mask(n), from);
}
ALWAYS_INLINE vi vi_load_u8(const uint8_t *from, size_t n) {
    return _mm512_cvtepu8_epi32(vec_load_16(from, n));
}
ALWAYS_INLINE vi vi_load_u4(const uint8_t *from, size_t n) {
    vi bytes = _mm512_cvtepu8_epi64(n >= LANES ? _mm_loadl_epi64((const void *)from)
                                               : vec_load_16(from, (n + 1) / 2));
    return _mm512_or_si512(bytes, _mm512_slli_epi64(bytes, 28));
}
ALWAYS_INLINE void vi_store_u8(uint8_t *to, vi v, size_t n) {
    if (n >= LANES) {
        _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8(v));
    } else {
        _mm_mask_storeu_epi8(to, vec_mask(n), _mm512_cvtepi32_epi8(v));
    }
}
ALWAYS_INLINE vi vi_set(int32_t value) { return _mm512_set1_epi32(value); }
ALWAYS_INLINE vf vf_set(float value) { return _mm512_set1_ps(value); }
ALWAYS_INLINE vi vi_broadcast(const void *from) {
    int32_t value;
    memcpy(&value, from, sizeof value);
    return vi_set(value);
}

ALWAYS_INLINE vi vf_bits(vf v) { return _mm512_castps_si512(v); }
ALWAYS_INLINE vf vf_from_bits(vi v) { return _mm512_castsi512_ps(v); }
ALWAYS_INLINE vi vi_and(vi a, vi b) { return _mm512_and_si512(a, b); }
ALWAYS_INLINE vi vi_or(vi a, vi b) { return _mm512_or_si512(a, b); }
ALWAYS_INLINE vi vi_xor(vi a, vi b) { return _mm512_xor_si512(a, b); }
ALWAYS_INLINE vi vi_add(vi a, vi b) { return _mm512_add_epi32(a, b); }
ALWAYS_INLINE vi vi_sub(vi a, vi b) { return _mm512_sub_epi32(a, b); }
ALWAYS_INLINE vi vi_mul(vi a, vi b) { return _mm512_mullo_epi32(a, b); }
ALWAYS_INLINE vi vi_shl(vi a, int bits) { return _mm512_slli_epi32(a, bits); }
ALWAYS_INLINE vi vi_shr(vi a, int bits) { return _mm512_srli_epi32(a, bits); }
ALWAYS_INLINE vf vf_from_int(vi a) { return _mm512_cvtepi32_ps(a); }
ALWAYS_INLINE vi vf_to_int(vf a) { return _mm512_cvtps_epi32(a); }

ALWAYS_INLINE vf vf_add(vf a, vf b) { return _mm512_add_ps(a, b); }
ALWAYS_INLINE vf vf_sub(vf a, vf b) { return _mm512_sub_ps(a, b); }
ALWAYS_INLINE vf vf_mul(vf a, vf b) { return _mm512_mul_ps(a, b); }
ALWAYS_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
ALWAYS_INLINE vf vf_max(vf a, vf b) { return _mm512_max_ps(a, b); }
ALWAYS_INLINE vf vf_min(vf a, vf b) { return _mm512_min_ps(a, b); }
/* One Newton step on the 14-bit estimate: a division would hold its port for 11 to 16 cycles. */
ALWAYS_INLINE vf vf_reciprocal(vf a) {
    vf estimate = _mm512_rcp14_ps(a);
    return vf_fma(estimate, _mm512_fnmadd_ps(a, estimate, vf_set(1.0F)), estimate);
}
ALWAYS_INLINE vf vf_if_less(vf a, vf b, vf then, vf otherwise) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, then);
}
ALWAYS_INLINE bool vf_all_less(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_NLT_UQ) == 0; }
ALWAYS_INLINE vf vf_keep(vf v, size_t first, size_t end, vf fill) {
    return _mm512_mask_blend_ps(vec_mask(end) & ~vec_mask(first), fill, v);
}
ALWAYS_INLINE vf vf_lookup(vf table, vi index) { return _mm512_permutexvar_ps(index, table); }
ALWAYS_INLINE vf vf_fraction(vf x) {
    return _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}
ALWAYS_INLINE vf vf_scale(vf p, vf x) { return _mm512_scalef_ps(p, x); }
ALWAYS_INLINE float vf_first(vf v) { return _mm512_cvtss_f32(v); }
ALWAYS_INLINE float vf_sum(vf v) { return _mm512_reduce_add_ps(v); }
ALWAYS_INLINE float vf_largest(vf v) { return _mm512_reduce_max_ps(v); }

#if HAS_BF16
ALWAYS_INLINE __m256i vec_bf16(vf v) { return (__m256i)_mm512_cvtneps_pbh(v); }
ALWAYS_INLINE vf vf_round_bf16(vf v) {
    return vf_from_bits(vi_shl(_mm512_cvtepu16_epi32(vec_bf16(v)), 16));
}
ALWAYS_INLINE vi vf_join_bf16(vf low, vf high) { return (vi)_mm512_cvtne2ps_pbh(high, low); }
ALWAYS_INLINE vi vf_pair_bf16(vf even, vf odd) {
    static const uint16_t order[32] __attribute__((aligned(64))) = {
        0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
        8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
    return _mm512_permutexvar_epi16(_mm512_load_si512(order), vf_join_bf16(even, odd));
}
ALWAYS_INLINE vi vi_add_to_nonzero(vi a, vi b) {
    return _mm512_mask_add_epi16(a, _mm512_test_epi16_mask(a, _mm512_set1_epi16(0x7fff)), a, b);
}
/* In assembly, like vi_dot_u8: with the intrinsic, GCC copies the accumulator at every use. */
ALWAYS_INLINE vf vf_dot_bf16(vf sum, vi a, vi b) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
#else
ALWAYS_INLINE vf vf_round_bf16(vf v) {
    vi bits = vf_bits(v);
    vi rounded = vi_add(vi_add(bits, vi_set(0x7fff)), vi_and(vi_shr(bits, 16), vi_set(1)));
    rounded = _mm512_mask_or_epi32(rounded, _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q), bits,
                                   vi_set(0x400000));
    return vf_from_bits(vi_and(rounded, vi_set(~0xffff)));
}
ALWAYS_INLINE __m256i vec_bf16(vf v) {
    return _mm512_cvtepi32_epi16(vi_shr(vf_bits(vf_round_bf16(v)), 16));
}
#endif

ALWAYS_INLINE void vf_store_bf16(amx_bf16 *to, vf v, size_t n) {
    if (n >= LANES) {
        _mm256_storeu_si256((void *)to, vec_bf16(v));
    } else {
        _mm256_mask_storeu_epi16(to, vec_mask(n), vec_bf16(v));
    }
}
ALWAYS_INLINE void vf_store_bf16_spaced(amx_bf16 *to, vf v) {
    /* From the start of the pair, so that the store does not straddle two lines. */
    int odd = (int)((uintptr_t)to / sizeof *to % 2);
    vi spread = _mm512_cvtepu16_epi32(vec_bf16(v));
    _mm512_mask_storeu_epi16(to - odd, 0x55555555U << odd, vi_or(spread, vi_shl(spread, 16)));
}
ALWAYS_INLINE void vf_store_bf16_down(amx_bf16 *to, vf v) {
    uint32_t pairs[LANES / 2];
    _mm256_storeu_si256((void *)pairs, vec_bf16(v));
    UNROLL_ALL
    for (size_t i = 0; i < LANES / 2; i++) {
        memcpy(to + i * (LINE / 2), &pairs[i], sizeof pairs[i]);
    }
}

/* Needs VNNI, which the caller has checked. */
ALWAYS_INLINE vi vi_dot_u8(vi sum, vi a, vi b) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
/* Without VNNI. Exact while two of a's bytes, side by side, add up to 256 or less. */
ALWAYS_INLINE vi vi_dot_u7(vi sum, vi a, vi b) {
    vi quads = _mm512_madd_epi16(_mm512_maddubs_epi16(a, b), _mm512_set1_epi16(1));
    __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(quads)); /* or GCC reorders the sums and spills */
    return sum;
}

/* The same in 16-bit sums, for products so small that several fit, and then widened. */
ALWAYS_INLINE vi vi_dot_narrow(vi sum, vi a, vi b, bool first) {
    vi products = _mm512_maddubs_epi16(a, b);
    if (first) {
        return products;
    }
    __asm__ volatile("vpaddw %1, %0, %0" : "+v"(sum) : "v"(products)); /* as above */
    return sum;
}
ALWAYS_INLINE vi vi_widen(vi sums, int16_t factor) {
    return _mm512_madd_epi16(sums, _mm512_set1_epi16(factor));
}

/* VPERMW reads five bits of each index, so the table is there twice and nothing is masked. */
typedef vi vec_code_table;

ALWAYS_INLINE vec_code_table vec_code_table_load(const amx_bf16 values[16]) {
    return _mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)values));
}
/* The even depths go in a column's low 16 bits, and the odd ones in its high 16. */
static inline void vec_place_codes(uint8_t *line, size_t column, uint32_t codes) {
    uint32_t swap = (codes ^ codes >> 4) & 0x00f000f0U;
    codes ^= swap | swap << 4;
    swap = (codes ^ codes >> 8) & 0x0000ff00U;
    codes ^= swap | swap << 8;
    memcpy(line + 4 * column, &codes, sizeof codes);
}
ALWAYS_INLINE vi vi_expand_codes(vi line, int pair, vec_code_table table) {
    return _mm512_permutexvar_epi16(pair == 0 ? line : vi_shr(line, 4 * pair), table);
}

ALWAYS_INLINE vi vi_load_s8(const void *from, size_t n) {
    return _mm512_cvtepi8_epi32(vec_load_16(from, n));
}
ALWAYS_INLINE vf vf_load_f16(const uint16_t *from, size_t n) {
    return _mm512_cvtph_ps(n >= LANES ? _mm256_loadu_si256((const void *)from)
                                      : _mm256_maskz_loadu_epi16(vec_mask(n), from));
}
ALWAYS_INLINE vf vf_load_e4m3(const uint8_t *from, size_t n) {
    return _mm512_cvtph_ps(vec_e4m3_halves(vec_load_16(from, n)));
}

#if HAS_BF16
ALWAYS_INLINE vi vf_join_f16(vf low, vf high) {
    return _mm512_inserti64x4(_mm512_castsi256_si512(_mm512_cvtps_ph(low, _MM_FROUND_NO_EXC)),
                              _mm512_cvtps_ph(high, _MM_FROUND_NO_EXC), 1);
}
/* VPERMI2B looks at the seven bits of each magnitude. The two calls for a line share that work. */
ALWAYS_INLINE vi vi_expand_e4m3(vi line, int second) {
    const vi *table = (const vi *)amx_e4m3_bytes;
    const vi low = _mm512_permutex2var_epi8(table[0], line, table[1]);
    const vi high = vi_or(_mm512_permutex2var_epi8(table[2], line, table[3]),
                          vi_and(line, vi_set(~0x7f7f7f7f)));
    return second ? _mm512_unpackhi_epi8(low, high) : _mm512_unpacklo_epi8(low, high);
}
/* Or the compiler expands from memory, which Zen does in microcode. */
ALWAYS_INLINE vi vec_load_apart(const char *from) {
    vi line = _mm512_loadu_si512(from);
    __asm__("" : "+v"(line));
    return line;
}
ALWAYS_INLINE vi vi_load_sparse_u8(const char *from, uint64_t mask) {
    return _mm512_maskz_expand_epi8(mask, vec_load_apart(from));
}
ALWAYS_INLINE vi vi_load_sparse_bf16(const char *from, uint32_t mask) {
    return _mm512_maskz_expand_epi16(mask, vec_load_apart(from));
}
#else
ALWAYS_INLINE vi vi_load_sparse_u8(const char *from, uint64_t mask) {
    const __m256i low = vec_spread_32_bytes(&from, (unsigned)mask);
    return _mm512_inserti64x4(_mm512_castsi256_si512(low),
                              vec_spread_32_bytes(&from, (unsigned)(mask >> 32)), 1);
}
ALWAYS_INLINE vi vi_load_sparse_bf16(const char *from, uint32_t mask) {
    return _mm512_maskz_expand_epi32((__mmask16)mask,
                                     vi_shl(vi_load_u16((const uint16_t *)from, LANES), 16));
}
#endif

/* Tables for the vector wrappers, and what AVX2 and AVX-512 share. Include vec.h, not this. */
#pragma once

#include <stdint.h>

/* Controls for VPSHUFB, by eight bits of a mask: they spread bytes over bytes, and 16-bit values
 * over the tops of 32-bit lanes. */
extern const uint64_t amx_spread_bytes[256];
extern const uint32_t amx_spread_words[256][8];

/* The low and the high byte of the BF16 for each E4M3 magnitude, as vf_load_e4m3 scales it. */
extern const uint8_t amx_e4m3_bytes[2][128];

#if defined(ALWAYS_INLINE) /* in a back end, and not where the tables are defined */
#include <immintrin.h>

/* As e4m3_as_half. */
ALWAYS_INLINE __m256i vec_e4m3_halves(__m128i bytes) {
    return _mm256_and_si256(_mm256_slli_epi16(_mm256_cvtepi8_epi16(bytes), 7),
                            _mm256_set1_epi16(~0x4000));
}

/* 16 bytes of vi_load_sparse_u8, on a unit that has no instruction for it. Moves `from` on. */
ALWAYS_INLINE __m128i vec_spread_bytes(const char **from, unsigned mask) {
    const uint64_t before = 0x0101010101010101U * (unsigned)__builtin_popcount(mask & 255);
    const __m128i control = _mm_set_epi64x((int64_t)(amx_spread_bytes[mask >> 8 & 255] + before),
                                           (int64_t)amx_spread_bytes[mask & 255]);
    const __m128i values = _mm_loadu_si128((const void *)*from);
    *from += __builtin_popcount(mask & 0xffff);
    return _mm_shuffle_epi8(values, control);
}

ALWAYS_INLINE __m256i vec_spread_32_bytes(const char **from, unsigned mask) {
    const __m128i low = vec_spread_bytes(from, mask);
    return _mm256_set_m128i(vec_spread_bytes(from, mask >> 16), low);
}
#endif

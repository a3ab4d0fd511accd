/* Signed 8-bit weights, multiplied by floats. BF16 holds each exactly, and the epilogue scales. */
#include "formats/s8.h"

#define VALUE_BYTES 1
#include "formats/alone.h"

#if defined(AMX_BACKEND_AVX2)
#define WHOLE_UNIT 1.0F
#define WHOLE_IS_CODE 0

#define place place_in_pairs

/* Two depths of each column, in 16 bits each. */
ALWAYS_INLINE vi whole_pairs(const char *piece, size_t pair) {
    const __m128i_u *at = (const __m128i_u *)piece + 2 * pair;
    return (vi){_mm256_cvtepi8_epi16(_mm_loadu_si128(at)),
                _mm256_cvtepi8_epi16(_mm_loadu_si128(at + 1))};
}

ALWAYS_INLINE vf whole_row(const char *piece, size_t depth) {
    const vi pairs = whole_pairs(piece, depth / 2), pick = vi_set(1 << depth % 2 * 16);
    return vf_from_int(VEC_BINARY(vi, _mm256_madd_epi16, pairs, pick));
}
#else
#define place place_in_rows

ALWAYS_INLINE vf whole_row(const char *piece, size_t depth) {
    return vf_from_int(vi_load_s8(piece + depth * HALF_WIDTH, LANES));
}
#endif

#if HAS_BF16
/* The low half of each float is zero, so nothing needs rounding or masking. */
ALWAYS_INLINE void read_pairs(reader r, const char *piece, size_t eight, vi out[4]) {
    (void)r;
    UNROLL_ALL
    for (size_t i = 0; i < 4; i++) {
        const vi even = vi_shr(vf_bits(whole_row(piece, 8 * eight + 2 * i)), 16);
        out[i] = vi_or(even, vf_bits(whole_row(piece, 8 * eight + 2 * i + 1)));
    }
}
#else
#define READS_ROWS 1
ALWAYS_INLINE vf read_row(reader r, const char *piece, size_t depth) {
    (void)r;
    return whole_row(piece, depth);
}
#endif

#include "formats/pairs.h"

static void pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half) {
    (void)layout;
    pack_alone(channels, panel, half, place);
}

const amx_format_def BACKEND(amx_format_int8) = {
    .name = "int8",
    .bits = 8,
    .scale_bytes = sizeof(float),
    .largest = FLT_MAX,
    .quantize = quantize,
    .expand = expand,
    .channel_scale = amx_plain_scale,
    .layout = layout_alone,
    .pack = pack,
    .decode = decode,
    .thin = thin_kernels,
};

/* OCP E4M3, with a scale for each output channel. The kernels multiply each value over 256, which
 * BF16 holds exactly, and the epilogue's scale makes up for that. */
#define VALUE_BYTES 1
#include "formats/alone.h"

static void quantize(const float *source, const amx_plain_weights *plain, size_t channel) {
    if (plain->scales != NULL) {
        ((float *)plain->scales)[channel] = amx_largest_size(source, plain->k) / E4M3_LARGEST;
    }
    const float scale = amx_plain_scale(plain, channel);
    for (size_t depth = 0; depth < plain->k; depth++) {
        ((uint8_t *)plain->values)[amx_plain_index(plain, channel, depth)] =
            e4m3_from_float(scale > 0.0F ? source[depth] / scale : 0.0F);
    }
}

static void expand(const amx_plain_weights *plain, size_t channel, amx_type type, void *row) {
    const uint8_t *values = amx_plain_row(plain, channel, 8);
    const vf scale = vf_set(amx_plain_scale(plain, channel) * E4M3_PER_HALF);
    for (size_t depth = 0; depth < plain->k; depth += LANES) {
        const size_t n = lanes_left(depth, plain->k);
        const vf x = vf_load_e4m3(values + depth, n);
        const vf is_nan_above = vf_set(E4M3_LARGEST / E4M3_PER_HALF);
        vf_store_as(type, row, depth,
                    vf_if_less(is_nan_above, vf_abs(x), vf_set(NAN), vf_mul(x, scale)), n);
    }
}

/* The kernels take a NaN for a number, so its channel's scale stands in for it. */
static float channel_scale(const amx_plain_weights *plain, size_t channel) {
    const uint8_t *values = (const uint8_t *)plain->values + amx_plain_index(plain, channel, 0);
    return e4m3_has_nan(values, plain->k, amx_plain_index(plain, 0, 1))
               ? NAN
               : amx_plain_scale(plain, channel) * E4M3_PER_HALF;
}

#if HAS_BF16
/* A line has four depths, in the order that vi_expand_e4m3 turns into two lines of pairs. */
static inline size_t place(size_t depth, size_t column) {
    return depth / 4 * LINE + column / 4 * 16 + depth / 2 % 2 * 8 + column % 4 * 2 + depth % 2;
}

ALWAYS_INLINE void read_pairs(reader r, const char *piece, size_t eight, vi out[4]) {
    (void)r;
    UNROLL_ALL
    for (size_t i = 0; i < 2; i++) {
        const vi line = vi_load(piece + (2 * eight + i) * LINE);
        out[2 * i] = vi_expand_e4m3(line, 0);
        out[2 * i + 1] = vi_expand_e4m3(line, 1);
    }
}
#elif defined(AMX_BACKEND_AVX2)
#define place place_in_pairs
#define READS_ROWS 1
/* As vf_load_e4m3, but a product picks each column's byte and shifts it, which spares the units
 * that shuffle. */
ALWAYS_INLINE vf read_row(reader r, const char *piece, size_t depth) {
    (void)r;
    const __m256i bytes = _mm256_loadu_si256((const __m256i_u *)piece + depth / 2);
    const __m256i pick = _mm256_set1_epi16(depth % 2 == 0 ? 0x80 : INT16_MIN);
    const __m256i halves =
        _mm256_and_si256(_mm256_maddubs_epi16(pick, bytes), _mm256_set1_epi16(~0x4000));
    return (vf){_mm256_cvtph_ps(_mm256_castsi256_si128(halves)),
                _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1))};
}
#else
#define place place_in_rows
#define READS_ROWS 1
ALWAYS_INLINE vf read_row(reader r, const char *piece, size_t depth) {
    (void)r;
    return vf_load_e4m3((const uint8_t *)piece + depth * HALF_WIDTH, LANES);
}
#endif

#include "formats/pairs.h"

static void pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half) {
    (void)layout;
    pack_alone(channels, panel, half, place);
}

const amx_format_def BACKEND(amx_format_fp8) = {
    .name = "fp8",
    .bits = 8,
    .scale_bytes = sizeof(float),
    .largest = FLT_MAX,
    .quantize = quantize,
    .expand = expand,
    .channel_scale = channel_scale,
    .layout = layout_alone,
    .pack = pack,
    .decode = decode,
    .thin = thin_kernels,
};

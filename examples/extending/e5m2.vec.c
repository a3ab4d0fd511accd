/* A new weight format: OCP E5M2, finite values only, with a scale for each output channel. See
 * docs/extending.md. */
#define VALUE_BYTES 1
#include "formats/alone.h"

#include <math.h>

enum { LARGEST_CODE = 0x7b, SIGN = 0x80 };

static float size_of(unsigned code) {
    const int exponent = (int)(code >> 2 & 31), fraction = (int)(code & 3);
    return exponent ? ldexpf((float)(4 + fraction), exponent - 17) : ldexpf((float)fraction, -16);
}

static uint8_t nearest_code(float value) {
    unsigned code = 0;
    for (unsigned bit = 64; bit > 0; bit /= 2) {
        const unsigned next = code + bit;
        if (next <= LARGEST_CODE && size_of(next - 1) + size_of(next) < 2 * fabsf(value)) {
            code = next;
        }
    }
    return (uint8_t)(value < 0 ? code | SIGN : code);
}

static void quantize(const float *source, const amx_plain_weights *plain, size_t channel) {
    if (plain->scales != NULL) {
        ((float *)plain->scales)[channel] =
            amx_largest_size(source, plain->k) / size_of(LARGEST_CODE);
    }
    const float scale = amx_plain_scale(plain, channel);
    for (size_t depth = 0; depth < plain->k; depth++) {
        ((uint8_t *)plain->values)[amx_plain_index(plain, channel, depth)] =
            nearest_code(scale > 0 ? source[depth] / scale : 0);
    }
}

/* The format's definition, which shares no code with the decoder that is checked against it. */
static void expand(const amx_plain_weights *plain, size_t channel, amx_type type, void *row) {
    const uint8_t *codes = amx_plain_row(plain, channel, 8);
    const float scale = amx_plain_scale(plain, channel);
    for (size_t depth = 0; depth < plain->k; depth++) {
        const float value = size_of(codes[depth]) * (codes[depth] & SIGN ? -scale : scale);
        vf_store_as(type, row, depth, vf_set(value), 1);
    }
}

/* One depth of 16 columns. Each code's fields move to a float's, and a factor corrects the bias. */
ALWAYS_INLINE vf row_at(const char *piece, size_t depth) {
    const vi codes = vi_load_u8((const uint8_t *)piece + depth * HALF_WIDTH, LANES);
    const vi sign = vi_shl(vi_and(codes, vi_set(SIGN)), 24);
    const vi size = vi_shl(vi_and(codes, vi_set(SIGN - 1)), 21);
    return vf_mul(vf_from_bits(vi_or(sign, size)), vf_set(0x1p112F));
}

/* BF16 holds each value exactly, so a pair is the upper halves of two floats. */
ALWAYS_INLINE void read_pairs(reader r, const char *piece, size_t eight, vi out[4]) {
    (void)r;
    for (size_t i = 0; i < 4; i++) {
        const size_t depth = 8 * eight + 2 * i;
        out[i] =
            vi_or(vi_shr(vf_bits(row_at(piece, depth)), 16), vf_bits(row_at(piece, depth + 1)));
    }
}

#include "formats/pairs.h"

static void pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half) {
    (void)layout;
    pack_alone(channels, panel, half, place_in_rows);
}

const amx_format_def BACKEND(amx_format_e5m2) = {
    .name = "e5m2",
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

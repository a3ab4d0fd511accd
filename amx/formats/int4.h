/* 4-bit integers in groups, for float and for 8-bit activations. A packed group starts with its 32
 * BF16 scales and then, if there are zero points, 32 BF16 offsets: 8 less each zero point. */
#pragma once

#include "formats/codes.h"

enum { MIDDLE = 8 };

static size_t group_index(const amx_plain_weights *plain, size_t channel, size_t depth) {
    return channel * divide_up(plain->k, plain->group) + depth / plain->group;
}

static unsigned zero_at(const amx_plain_weights *plain, size_t index) {
    return plain->zeros != NULL ? plain->zeros[index] & 15U : MIDDLE;
}

static unsigned nearest_code(float value, float scale, unsigned zero) {
    float code = (scale != 0.0F ? rintf(value / scale) : 0.0F) + (float)zero;
    return (unsigned)fmaxf(0.0F, fminf(15.0F, code));
}

static void quantize(const float *source, const amx_plain_weights *plain, size_t channel) {
    for (size_t first = 0; first < plain->k; first += plain->group) {
        size_t end = min_size(first + plain->group, plain->k);
        size_t index = group_index(plain, channel, first);
        float low = 0.0F;
        float high = 0.0F;
        for (size_t depth = first; depth < end; depth++) {
            low = fminf(low, source[depth]);
            high = fmaxf(high, source[depth]);
        }
        /* Either way, every value is within half a step of a code. */
        float step = plain->zeros != NULL ? (high - low) / 15.0F : fmaxf(high / 7.0F, -low / 8.0F);
        amx_bf16 rounded = amx_bf16_from_float(step);
        rounded += amx_bf16_to_float(rounded) < step;
        ((amx_bf16 *)plain->scales)[index] = rounded;
        float scale = amx_bf16_to_float(rounded);
        if (plain->zeros != NULL) {
            plain->zeros[index] = (uint8_t)nearest_code(-low, scale, 0);
        }
        for (size_t depth = first; depth < end; depth++) {
            put_code(amx_plain_row(plain, channel, 4), depth,
                     nearest_code(source[depth], scale, zero_at(plain, index)));
        }
    }
}

static void expand(const amx_plain_weights *plain, size_t channel, amx_type type, void *row) {
    const uint8_t *codes = amx_plain_row(plain, channel, 4);
    const size_t k = plain->k;
    size_t index = group_index(plain, channel, 0);
    for (size_t first = 0; first < k; first += plain->group, index++) {
        vf zero = vf_set((float)zero_at(plain, index));
        vf scale = vf_set(amx_bf16_to_float(((const amx_bf16 *)plain->scales)[index]));
        size_t end = min_size(first + plain->group, k);
        for (size_t depth = first; depth < end; depth += LANES) {
            size_t n = lanes_left(depth, end);
            vf code = vf_from_int(vi_and(vi_load_u4(codes + depth / 2, n), vi_set(15)));
            vf_store_as(type, row, depth, vf_mul(vf_sub(code, zero), scale), n);
        }
    }
}

static size_t header_bytes(bool zero_points) { return zero_points ? 2 * LINE : LINE; }

static size_t group_bytes(size_t depth, bool zero_points) {
    return header_bytes(zero_points) + 2 * depth / PIECE_DEPTH * CODE_PIECE_BYTES;
}

static void pack_groups(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                        size_t half, bool as_bytes) {
    const size_t bytes = group_bytes(channels->plain->group, layout->zero_points);
    const amx_plain_weights *plain = channels->plain;
    for (size_t first = 0; first < plain->k; first += plain->group, panel += bytes) {
        for (size_t i = 0; i < channels->count; i++) {
            size_t column = half * HALF_WIDTH + i;
            size_t index = group_index(plain, channels->first + i, first);
            unsigned zero = zero_at(plain, index);
            amx_bf16 *header = (amx_bf16 *)panel;
            header[column] = ((const amx_bf16 *)plain->scales)[index];
            if (layout->zero_points) {
                header[PANEL_WIDTH + column] = amx_bf16_from_float((float)MIDDLE - (float)zero);
            }
            pack_codes(amx_plain_row(plain, channels->first + i, 4), first, plain->group, plain->k,
                       zero, column, as_bytes, panel + header_bytes(layout->zero_points));
        }
    }
}

ALWAYS_INLINE scaling read_header(const char *group, size_t half, bool zero_points) {
    const amx_bf16 *header = (const amx_bf16 *)group + half * HALF_WIDTH;
    return (scaling){vf_load_bf16(header, LANES),
                     zero_points ? vf_load_bf16(header + PANEL_WIDTH, LANES) : vf_zero()};
}

/* 4-bit integers in groups. A packed group starts with its 32 BF16 scales and then, if there are
 * zero points, 32 BF16 offsets: 8 less each zero point. */
#include "formats/codes.h"

enum { MIDDLE = 8 };

/* Each code less 8. */
static const amx_bf16 values[16] = {0xc100, 0xc0e0, 0xc0c0, 0xc0a0, 0xc080, 0xc040, 0xc000, 0xbf80,
                                    0x0000, 0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0, 0x40e0};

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

static void pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half) {
    const amx_plain_weights *plain = channels->plain;
    for (size_t first = 0; first < plain->k; first += plain->group, panel += layout->group) {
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
                       zero, column, panel + header_bytes(layout->zero_points));
        }
    }
}

ALWAYS_INLINE reader reader_start(const amx_panel_layout *layout) {
    return (reader){vec_code_table_load(values), header_bytes(layout->zero_points), false};
}

ALWAYS_INLINE scaling read_scaling(reader r, const char *group, size_t half) {
    const amx_bf16 *header = (const amx_bf16 *)group + half * HALF_WIDTH;
    return (scaling){vf_load_bf16(header, LANES),
                     r.header > LINE ? vf_load_bf16(header + PANEL_WIDTH, LANES) : vf_zero()};
}

#define SCALED 1
#define STEP_LINES 10
#if defined(AMX_BACKEND_AVX2)
#define WHOLE_IS_CODE 1
#define WHOLE_ZERO MIDDLE
#define WHOLE_UNIT 1.0F
static const uint8_t whole_values[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#include "formats/digits_avx2.h"
#endif
#include "formats/pairs.h"

static amx_panel_layout layout_of(const amx_plain_weights *plain) {
    size_t pieces = plain->group / PIECE_DEPTH;
    return (amx_panel_layout){.group = header_bytes(plain->zeros != NULL) +
                                       2 * pieces * CODE_PIECE_BYTES,
                              .group_steps = pieces * PIECE_STEPS,
                              .zero_points = plain->zeros != NULL};
}

static void decode(const amx_panel_layout *layout, const char *stored, size_t first, size_t end,
                   char *out) {
    if (layout->zero_points) {
        decode_pieces(layout, stored, first, end, out, BY_OFFSET_AND_SCALE);
    } else {
        decode_pieces(layout, stored, first, end, out, BY_SCALE);
    }
}

const amx_format_def BACKEND(amx_format_int4) = {
    .name = "int4",
    .bits = 4,
    .groups = {128, 64, 32},
    .quantize = quantize,
    .expand = expand,
    .layout = layout_of,
    .pack = pack,
    .decode = decode,
    .thin = &thin_kernel,
};

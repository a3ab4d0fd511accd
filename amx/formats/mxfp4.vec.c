/* OCP MXFP4: E2M1 values, with an E8M0 scale for each 32. A packed group is its 32 scale bytes and
 * its two pieces, 544 bytes in all: padding it to whole lines would add 6% to decode's traffic. */
#include "formats/e2m1.h"

enum { BIAS = 127, NAN_SCALE = 255, HEADER = 32 };

static uint8_t *scales_of(const amx_plain_weights *plain, size_t channel) {
    return (uint8_t *)plain->scales + channel * divide_up(plain->k, PIECE_DEPTH);
}

/* 2^(e - 127). The two ends are the exceptions to a plain shift: a subnormal, and a NaN. Both have
 * the top bit of the fraction set. */
ALWAYS_INLINE vf scale_of(vi exponents) {
    vi next = vi_and(vi_add(exponents, vi_set(1)), vi_set(254));
    vi at_an_end = vi_and(vi_sub(next, vi_set(1)), vi_set(0x400000));
    return vf_from_bits(vi_or(vi_shl(exponents, 23), at_an_end));
}

/* As the specification has it: the scale is the largest value's power of two, over E2M1's, 4. */
static void quantize(const float *source, const amx_plain_weights *plain, size_t channel) {
    for (size_t first = 0; first < plain->k; first += PIECE_DEPTH) {
        size_t end = min_size(first + PIECE_DEPTH, plain->k);
        float largest = 0.0F;
        bool finite = true;
        for (size_t depth = first; depth < end; depth++) {
            largest = fmaxf(largest, fabsf(source[depth]));
            finite = finite && isfinite(source[depth]);
        }
        int exponent = finite && largest >= 0x1p-125F ? ilogbf(largest) - 2 : -BIAS;
        scales_of(plain, channel)[first / PIECE_DEPTH] =
            (uint8_t)(finite ? exponent + BIAS : NAN_SCALE);
        for (size_t depth = first; depth < end; depth++) {
            put_code(amx_plain_row(plain, channel, 4), depth,
                     finite ? nearest_code(ldexpf(source[depth], -exponent)) : 0);
        }
    }
}

/* BF16 holds every product exactly, but the CPU's conversion would flush the subnormal ones. */
static void store_subnormal(amx_bf16 *to, vf v, size_t n) {
    float exact[LANES] = {0};
    vf_store(exact, v);
    for (size_t i = 0; i < n; i++) {
        to[i] = amx_bf16_from_float(exact[i]);
    }
}

static void expand(const amx_plain_weights *plain, size_t channel, amx_type type, void *row) {
    const uint8_t *codes = amx_plain_row(plain, channel, 4);
    const uint8_t *scales = scales_of(plain, channel);
    const size_t k = plain->k;
    const vf unscaled = vf_load_bf16(values, LANES);
    for (size_t first = 0; first < k; first += PIECE_DEPTH) {
        uint8_t exponent = scales[first / PIECE_DEPTH];
        vf table = vf_mul(unscaled, scale_of(vi_set(exponent)));
        for (size_t depth = first; depth < min_size(first + PIECE_DEPTH, k); depth += LANES) {
            size_t n = lanes_left(depth, k);
            vf weights = vf_lookup(table, vi_load_u4(codes + depth / 2, n));
            if (exponent < 2 && type == AMX_BF16) {
                store_subnormal((amx_bf16 *)row + depth, weights, n);
            } else {
                vf_store_as(type, row, depth, weights, n);
            }
        }
    }
}

static void pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half) {
    const amx_plain_weights *plain = channels->plain;
    for (size_t first = 0; first < plain->k; first += PIECE_DEPTH, panel += layout->group) {
        for (size_t i = 0; i < channels->count; i++) {
            size_t column = half * HALF_WIDTH + i;
            panel[column] = (char)scales_of(plain, channels->first + i)[first / PIECE_DEPTH];
            pack_codes(amx_plain_row(plain, channels->first + i, 4), first, PIECE_DEPTH, plain->k,
                       0, column, false, panel + HEADER);
        }
    }
}

ALWAYS_INLINE reader reader_start(const amx_panel_layout *layout) {
    return (reader){vec_code_table_load(values), HEADER, layout->tame_scales};
}

ALWAYS_INLINE scaling read_scaling(reader r, const char *group, size_t half) {
    vi exponents = vi_load_u8((const uint8_t *)group + half * HALF_WIDTH, LANES);
    return (scaling){r.tame_scales ? vf_from_bits(vi_shl(exponents, 23)) : scale_of(exponents),
                     vf_zero()};
}

#define SCALED 1
#define STEP_LINES 9
#include "formats/pairs.h"

static amx_panel_layout layout_of(const amx_plain_weights *plain) {
    const uint8_t *end = scales_of(plain, plain->n);
    bool tame = true;
    for (const uint8_t *scale = plain->scales; scale < end; scale++) {
        tame &= *scale >= 2 && *scale <= 252; /* 0.5 stays normal, and 6 finite */
    }
    return (amx_panel_layout){
        .group = HEADER + 2 * CODE_PIECE_BYTES, .group_steps = PIECE_STEPS, .tame_scales = tame};
}

static void decode(const amx_panel_layout *layout, const char *stored, size_t first, size_t end,
                   char *out) {
    if (HAS_BF16 && layout->tame_scales) {
        decode_pieces(layout, stored, first, end, out, BY_EXPONENT);
    } else {
        decode_pieces(layout, stored, first, end, out, BY_SCALE);
    }
}

const amx_format_def BACKEND(amx_format_mxfp4) = {
    .name = "mxfp4",
    .bits = 4,
    .scale_bytes = 1,
    .groups = {32},
    .quantize = quantize,
    .expand = expand,
    .layout = layout_of,
    .pack = pack,
    .decode = decode,
    .thin = thin_kernels,
};

/* NVFP4: E2M1 values, an E4M3 scale for each 16, and one for the tensor. A packed group is 32 deep:
 * its two rows of 32 scale bytes, then its two pieces. BF16 holds a value times its scale exactly,
 * and the epilogue applies the tensor's. */
#include "formats/e2m1.h"

enum { GROUP = 16, HEADER = 2 * PANEL_WIDTH };

static uint8_t *scales_of(const amx_plain_weights *plain, size_t channel) {
    return (uint8_t *)plain->scales + channel * divide_up(plain->k, GROUP);
}

static float tensor_scale(const amx_plain_weights *plain) {
    return plain->tensor_scale != NULL ? *plain->tensor_scale : 1.0F;
}

/* A group's largest value gets the largest code, as nearly as its scale can be rounded. */
static void quantize(const float *source, const amx_plain_weights *plain, size_t channel) {
    const float whole = tensor_scale(plain);
    for (size_t first = 0; first < plain->k; first += GROUP) {
        const size_t count = min_size(GROUP, plain->k - first);
        const float wanted = amx_largest_size(source + first, count) / 6;
        const uint8_t byte = e4m3_from_float(whole > 0.0F ? wanted / whole : 0.0F);
        const float scale = e4m3_to_float(byte) * whole;
        scales_of(plain, channel)[first / GROUP] = byte;
        for (size_t depth = first; depth < first + count; depth++) {
            put_code(amx_plain_row(plain, channel, 4), depth,
                     scale > 0.0F ? nearest_code(source[depth] / scale) : 0);
        }
    }
}

static void expand(const amx_plain_weights *plain, size_t channel, amx_type type, void *row) {
    const uint8_t *codes = amx_plain_row(plain, channel, 4);
    const uint8_t *scales = scales_of(plain, channel);
    const size_t k = plain->k;
    const vf table = vf_load_bf16(values, LANES), whole = vf_set(tensor_scale(plain));
    for (size_t depth = 0; depth < k; depth += GROUP) {
        const size_t n = lanes_left(depth, k);
        const vf x = vf_lookup(table, vi_load_u4(codes + depth / 2, n));
        const vf scale = vf_set(e4m3_to_float(scales[depth / GROUP]));
        vf_store_as(type, row, depth, vf_mul(vf_mul(x, scale), whole), n);
    }
}

/* The kernels read a scale over 256, and take a NaN for a number. */
static float channel_scale(const amx_plain_weights *plain, size_t channel) {
    return e4m3_has_nan(scales_of(plain, channel), divide_up(plain->k, GROUP), 1)
               ? NAN
               : tensor_scale(plain) * E4M3_PER_HALF;
}

static void pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half) {
    const amx_plain_weights *plain = channels->plain;
    for (size_t first = 0; first < plain->k; first += PIECE_DEPTH, panel += layout->group) {
        for (size_t i = 0; i < channels->count; i++) {
            const size_t column = half * HALF_WIDTH + i, channel = channels->first + i;
            for (size_t part = 0; part < 2 && first + part * GROUP < plain->k; part++) {
                panel[part * PANEL_WIDTH + column] =
                    (char)scales_of(plain, channel)[first / GROUP + part];
            }
            pack_codes(amx_plain_row(plain, channel, 4), first, PIECE_DEPTH, plain->k, 0, column,
                       false, panel + HEADER);
        }
    }
}

ALWAYS_INLINE reader reader_start(const amx_panel_layout *layout) {
    (void)layout;
    return (reader){vec_code_table_load(values), HEADER, false};
}

ALWAYS_INLINE scaling read_scaling(reader r, const char *group, size_t half) {
    (void)r;
    return (scaling){vf_load_e4m3((const uint8_t *)group + half * HALF_WIDTH, LANES), vf_zero()};
}

#define SCALED 2
#define STEP_LINES 9
#include "formats/pairs.h"

static amx_panel_layout layout_of(const amx_plain_weights *plain) {
    (void)plain;
    return (amx_panel_layout){.group = HEADER + 2 * CODE_PIECE_BYTES, .group_steps = PIECE_STEPS};
}

const amx_format_def BACKEND(amx_format_nvfp4) = {
    .name = "nvfp4",
    .bits = 4,
    .scale_bytes = 1,
    .groups = {GROUP},
    .largest = FLT_MAX,
    .quantize = quantize,
    .expand = expand,
    .channel_scale = channel_scale,
    .layout = layout_of,
    .pack = pack,
    .decode = decode,
    .thin = thin_kernels,
};

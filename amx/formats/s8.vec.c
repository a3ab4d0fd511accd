/* Signed 8-bit weights, with a scale for each output channel that the epilogue applies. */
#include "formats/format.h"
#include "isa/vec.h"

static void quantize(const float *source, const amx_plain_weights *plain, size_t channel) {
    float scale = 1.0F;
    if (plain->scales != NULL) {
        float largest = 0.0F;
        for (size_t depth = 0; depth < plain->k; depth++) {
            largest = fmaxf(largest, fabsf(source[depth]));
        }
        scale = ((float *)plain->scales)[channel] = largest / 127.0F;
    }
    for (size_t depth = 0; depth < plain->k; depth++) {
        float value = scale > 0.0F ? rintf(source[depth] / scale) : 0.0F;
        ((int8_t *)plain->values)[amx_plain_index(plain, channel, depth)] =
            (int8_t)fmaxf(-127.0F, fminf(127.0F, value));
    }
}

static void expand(const amx_plain_weights *plain, size_t channel, amx_type type, void *row) {
    const uint8_t *values = amx_plain_row(plain, channel, 8);
    vf scale = vf_set(plain->scales != NULL ? ((const float *)plain->scales)[channel] : 1.0F);
    for (size_t depth = 0; depth < plain->k; depth += LANES) {
        size_t n = lanes_left(depth, plain->k);
        vi whole = vi_sub(vi_xor(vi_load_u8(values + depth, n), vi_set(128)), vi_set(128));
        vf_store_as(type, row, depth, vf_mul(vf_from_int(whole), scale), n);
    }
}

const amx_format_def BACKEND(amx_format_s8) = {
    .name = "s8",
    .bits = 8,
    .integer = true,
    .quantize = quantize,
    .expand = expand,
    .layout = amx_dense_layout,
    .pack = amx_dense_pack,
};

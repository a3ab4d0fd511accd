/* Signed 8-bit weights with a scale for each output channel, in their plain form. */
#pragma once

#include "formats/format.h"
#include "isa/vec.h"

static void quantize(const float *source, const amx_plain_weights *plain, size_t channel) {
    if (plain->scales != NULL) {
        ((float *)plain->scales)[channel] = amx_largest_size(source, plain->k) / 127.0F;
    }
    const float scale = amx_plain_scale(plain, channel);
    for (size_t depth = 0; depth < plain->k; depth++) {
        float value = scale > 0.0F ? rintf(source[depth] / scale) : 0.0F;
        ((int8_t *)plain->values)[amx_plain_index(plain, channel, depth)] =
            (int8_t)fmaxf(-127.0F, fminf(127.0F, value));
    }
}

static void expand(const amx_plain_weights *plain, size_t channel, amx_type type, void *row) {
    const uint8_t *values = amx_plain_row(plain, channel, 8);
    vf scale = vf_set(amx_plain_scale(plain, channel));
    for (size_t depth = 0; depth < plain->k; depth += LANES) {
        size_t n = lanes_left(depth, plain->k);
        vi whole = vi_load_s8(values + depth, n);
        vf_store_as(type, row, depth, vf_mul(vf_from_int(whole), scale), n);
    }
}

/* FP32 weights: the compute type of a unit without BF16 products. */
#include "formats/format.h"
#include "isa/vec.h"

static void quantize(const float *source, const amx_plain_weights *plain, size_t channel) {
    for (size_t depth = 0; depth < plain->k; depth++) {
        ((float *)plain->values)[amx_plain_index(plain, channel, depth)] = source[depth];
    }
}

static void expand(const amx_plain_weights *plain, size_t channel, amx_type type, void *row) {
    const float *values = amx_plain_row(plain, channel, 32);
    for (size_t depth = 0; depth < plain->k; depth += LANES) {
        size_t n = lanes_left(depth, plain->k);
        vf_store_as(type, row, depth, vf_load_n(values + depth, n), n);
    }
}

const amx_format_def BACKEND(amx_format_f32) = {
    .name = "f32",
    .bits = 32,
    .quantize = quantize,
    .expand = expand,
    .layout = amx_dense_layout,
    .pack = amx_dense_pack,
};

/* IEEE half precision. Tiles with AMX-FP16 multiply the packed pairs as they are. Other units
 * convert them: exactly to FP32, or with rounding to BF16. */
#define VALUE_BYTES 2
#include "formats/alone.h"

static void quantize(const float *source, const amx_plain_weights *plain, size_t channel) {
    for (size_t depth = 0; depth < plain->k; depth++) {
        ((uint16_t *)plain->values)[amx_plain_index(plain, channel, depth)] =
            f16_from_float(source[depth]);
    }
}

static void expand(const amx_plain_weights *plain, size_t channel, amx_type type, void *row) {
    const uint16_t *values = amx_plain_row(plain, channel, 16);
    for (size_t depth = 0; depth < plain->k; depth += LANES) {
        const size_t n = lanes_left(depth, plain->k);
        vf_store_as(type, row, depth, vf_load_f16(values + depth, n), n);
    }
}

#if HAS_BF16
ALWAYS_INLINE void read_pairs(reader r, const char *piece, size_t eight, vi out[4]) {
    (void)r;
    UNROLL_ALL
    for (size_t i = 0; i < 4; i++) {
        const uint16_t *line = (const uint16_t *)(piece + (4 * eight + i) * LINE);
        const vf low = vf_load_f16(line, LANES);
        out[i] = vf_join_bf16(low, vf_load_f16(line + LANES, LANES));
    }
}
#else
#define READS_ROWS 1
ALWAYS_INLINE vf read_row(reader r, const char *piece, size_t depth) {
    (void)r;
    return vf_load_f16((const uint16_t *)piece + depth * HALF_WIDTH, LANES);
}

static void pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half) {
    (void)layout;
    pack_alone(channels, panel, half, place_in_rows);
}
#endif

#include "formats/pairs.h"

const amx_format_def BACKEND(amx_format_f16) = {
    .name = "f16",
    .bits = 16,
    .largest = F16_LARGEST,
    .quantize = quantize,
    .expand = expand,
    .layout = layout_alone,
#if HAS_BF16
    .pack = amx_dense_pack,
#else
    .pack = pack,
#endif
    .decode = decode,
    .thin = thin_kernels,
};

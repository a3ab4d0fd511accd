/* BF16 weights. A unit without BF16 products keeps them so, and widens a block at a time. */
#include "formats/format.h"
#include "formats/scaling.h"

static void quantize(const float *source, const amx_plain_weights *plain, size_t channel) {
    for (size_t depth = 0; depth < plain->k; depth++) {
        ((amx_bf16 *)plain->values)[amx_plain_index(plain, channel, depth)] =
            amx_bf16_from_float(source[depth]);
    }
}

static void expand(const amx_plain_weights *plain, size_t channel, amx_type type, void *row) {
    const amx_bf16 *values = amx_plain_row(plain, channel, 16);
    if (type == AMX_BF16) {
        memcpy(row, values, plain->k * sizeof *values);
        return;
    }
    for (size_t depth = 0; depth < plain->k; depth += LANES) {
        size_t n = lanes_left(depth, plain->k);
        vf_store_n((float *)row + depth, vf_load_bf16(values + depth, n), n);
    }
}

#if !HAS_BF16
#define VALUE_BYTES 2
#include "formats/alone.h"

ALWAYS_INLINE void read_pairs(reader r, const char *piece, size_t eight, vi out[4]) {
    (void)r;
    UNROLL_ALL
    for (size_t i = 0; i < 4; i++) {
        out[i] = vi_load(piece + (4 * eight + i) * LINE);
    }
}

#include "formats/pairs.h"
#endif

static amx_panel_layout layout_of(const amx_plain_weights *plain) {
    amx_panel_layout layout = amx_dense_layout(plain);
    layout.group_steps = HAS_BF16 ? 1 : 2;
    return layout;
}

#define SPARSE_BYTES 2
#include "formats/sparse.h"

const amx_format_def BACKEND(amx_format_bf16) = {
    .name = "bf16",
    .bits = 16,
    .quantize = quantize,
    .expand = expand,
    .layout = layout_of,
    .pack = amx_dense_pack,
    .sparse = &sparse_format,
#if !HAS_BF16
    .decode = decode,
    .thin = thin_kernels,
#endif
};

/* Signed 8-bit weights, with a scale for each output channel that the epilogue applies. */
#include "formats/s8.h"

#define SPARSE_BYTES 1
#include "formats/sparse.h"

const amx_format_def BACKEND(amx_format_s8) = {
    .name = "s8",
    .bits = 8,
    .scale_bytes = sizeof(float),
    .integer = true,
    .largest = FLT_MAX,
    .quantize = quantize,
    .expand = expand,
    .channel_scale = amx_plain_scale,
    .layout = amx_dense_layout,
    .pack = amx_dense_pack,
    .sparse = &sparse_format,
};

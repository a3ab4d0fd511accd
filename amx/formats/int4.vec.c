/* 4-bit integers in groups, multiplied by floats. */
#include "formats/int4.h"

/* Each code less 8. */
static const amx_bf16 values[16] = {0xc100, 0xc0e0, 0xc0c0, 0xc0a0, 0xc080, 0xc040, 0xc000, 0xbf80,
                                    0x0000, 0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0, 0x40e0};

static void pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half) {
    pack_groups(channels, layout, panel, half, false);
}

ALWAYS_INLINE reader reader_start(const amx_panel_layout *layout) {
    return (reader){vec_code_table_load(values), header_bytes(layout->zero_points), false};
}

ALWAYS_INLINE scaling read_scaling(reader r, const char *group, size_t half) {
    return read_header(group, half, r.header > LINE);
}

#define SCALED 1
#define STEP_LINES 10
#if defined(AMX_BACKEND_AVX2)
#define WHOLE_IS_CODE 1
#define WHOLE_ZERO MIDDLE
#define WHOLE_UNIT 1.0F
static const uint8_t whole_values[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#endif
#include "formats/pairs.h"

static amx_panel_layout layout_of(const amx_plain_weights *plain) {
    size_t pieces = plain->group / PIECE_DEPTH;
    return (amx_panel_layout){.group = group_bytes(plain->group, plain->zeros != NULL),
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
    .scale_bytes = sizeof(amx_bf16),
    .groups = {128, 64, 32},
    .largest = FLT_MAX,
    .quantize = quantize,
    .expand = expand,
    .layout = layout_of,
    .pack = pack,
    .decode = decode,
    .thin = thin_kernels,
};

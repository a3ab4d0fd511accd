/* Packs BF16, FP16, FP32 and INT8 values into the VNNI layout. */
#include "formats/format.h"

#include <math.h>

amx_panel_layout amx_dense_layout(const amx_plain_weights *plain) {
    (void)plain;
    return amx_dense_panels(0);
}

/* Each `size` bytes go to the top of a slot of `slot` bytes. */
static inline __attribute__((always_inline)) void pack(const amx_channels *channels,
                                                       const amx_panel_layout *layout, char *out,
                                                       size_t size, size_t slot) {
    const amx_plain_weights *plain = channels->plain;
    const size_t per_group = 4 / slot;
    const size_t next_channel = amx_plain_index(plain, 1, 0) * size;
    const size_t next_depth = amx_plain_index(plain, 0, 1) * size;
    const size_t count = channels->count;
    for (size_t depth = 0; depth < plain->k; depth += per_group) {
        size_t group = depth / per_group;
        size_t depths = min_size(per_group, plain->k - depth);
        char *to = out + group / 16 * layout->group + group % 16 * layout->row;
        const char *from =
            (const char *)plain->values + channels->first * next_channel + depth * next_depth;
        if (size == slot && next_depth == size && depths == per_group) {
            for (size_t column = 0; column < count; column++) {
                memcpy(to + 4 * column, from + column * next_channel, 4);
            }
            continue;
        }
        for (size_t i = 0; i < depths; i++) {
            for (size_t column = 0; column < count; column++) {
                memcpy(to + 4 * column + (i + 1) * slot - size,
                       from + column * next_channel + i * next_depth, size);
            }
        }
    }
}

void amx_dense_pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                    size_t half) {
    char *out = panel + half * layout->half;
    if (channels->plain->format == AMX_FORMAT_S8) {
        pack(channels, layout, out, 1, 1);
    } else if (channels->plain->format == AMX_FORMAT_F32) {
        pack(channels, layout, out, 4, 4);
    } else {
        pack(channels, layout, out, 2, 2);
    }
}

void amx_dense_pack_widened(const amx_channels *channels, const amx_panel_layout *layout,
                            char *panel, size_t half) {
    pack(channels, layout, panel + half * layout->half, 2, 4);
}

float amx_largest_size(const float *values, size_t count) {
    float largest = 0;
    for (size_t i = 0; i < count; i++) {
        const float size = fabsf(values[i]);
        largest = size > largest ? size : largest;
    }
    return largest;
}

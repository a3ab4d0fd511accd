/* A weight format: how it is quantised and packed, and how it is decoded for a compute type. */
#pragma once

#include "kernels/job.h"

#include <amx/rows.h>
#include <float.h>

enum {
#define FORMAT(id, name) FORMAT_ROW_##id,
#include "formats/formats.def"
#undef FORMAT
    FORMAT_COUNT
};

/* Up to 16 neighbouring output channels, which become one half of a panel. */
typedef struct {
    const amx_plain_weights *plain;
    size_t first, count;
} amx_channels;

/* Between tile products, a whole piece's decoding would fill the scheduler and hold up the loads.
 */
#define PIECE_PARTS ((size_t)(HAS_TILES ? 2 : 1))

/* Every `plain` here has been checked, and has its stride and group filled in. */
typedef struct amx_format_def {
    const char *name;
    size_t bits;
    size_t scale_bytes;
    bool byte_groups; /* its own kernels take 8-bit activations in groups, and give float sums */
    bool integer;     /* multiplied as INT8, and not as the back end's float type */
    size_t groups[4]; /* the sizes that may share a scale along k, the default first; ends at 0 */
    float largest;    /* of the weights that it can quantise; 0 if it holds even those not finite */

    void (*quantize)(const float *source, const amx_plain_weights *plain, size_t channel);
    /* One channel's values, as a row of AMX_BF16 or AMX_F32. */
    void (*expand)(const amx_plain_weights *plain, size_t channel, amx_type type, void *row);

    /* May be NULL. What the epilogue multiplies the channel's sums by. */
    float (*channel_scale)(const amx_plain_weights *plain, size_t channel);

    /* A packed panel's group sizes, and whatever else decoding needs to know of these weights. */
    amx_panel_layout (*layout)(const amx_plain_weights *plain);
    /* Into a panel that holds zeros. */
    void (*pack)(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half);

    /* NULL where the kernels multiply the packed form itself. Else it decodes, into dense steps of
     * the compute type at `out`, the parts from `first` up to `end` of the groups at `stored`. A
     * piece, which is one half of the panel for 32 depths, or 64 if they are bytes, has PIECE_PARTS
     * of them. */
    void (*decode)(const amx_panel_layout *layout, const char *stored, size_t first, size_t end,
                   char *out);
    /* With `decode`: a table of kernels that multiply a few rows by the packed form, decoding in
     * registers. With `byte_groups`, they take any number of rows, and so does `tiles`. */
    const amx_microkernel *thin, *tiles;
    const struct amx_format_def *sparse; /* the same values as 2:L, or NULL */
} amx_format_def;

#define PIECE_DEPTH ((size_t)32)

/* Where a channel's values start, if the weights are not transposed. */
static inline void *amx_plain_row(const amx_plain_weights *plain, size_t channel, size_t bits) {
    return (char *)plain->values + channel * plain->stride * bits / 8;
}

/* Formats whose values stand alone share these, in dense.c. */
amx_panel_layout amx_dense_layout(const amx_plain_weights *plain);
void amx_dense_pack(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                    size_t half);
/* As amx_dense_pack, but BF16 values become FP32. */
void amx_dense_pack_widened(const amx_channels *channels, const amx_panel_layout *layout,
                            char *panel, size_t half);
/* The greatest magnitude among finite values. */
float amx_largest_size(const float *values, size_t count);
/* Where each channel has one scale, or they all have none. */
static inline float amx_plain_scale(const amx_plain_weights *plain, size_t channel) {
    return plain->scales != NULL ? ((const float *)plain->scales)[channel] : 1.0F;
}
/* The index of a channel's value at a depth, transposed or not. */
static inline size_t amx_plain_index(const amx_plain_weights *plain, size_t channel, size_t depth) {
    return plain->transposed ? depth * plain->stride + channel : channel * plain->stride + depth;
}

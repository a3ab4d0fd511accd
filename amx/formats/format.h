/* A weight format: how it is quantised and packed, and how it is decoded for a compute type. */
#pragma once

#include "kernels/job.h"

#include <amx/rows.h>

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

/* Every `plain` here has been checked, and has its stride and group filled in. */
/* Between tile products, a whole piece's decoding would fill the scheduler and hold up the loads.
 */
#define PIECE_PARTS ((size_t)(HAS_TILES ? 2 : 1))

typedef struct amx_format_def {
    const char *name;
    size_t bits;
    bool integer;     /* multiplied as INT8, and not as the back end's float type */
    size_t groups[4]; /* the sizes that may share a scale along k, the default first; ends at 0 */

    void (*quantize)(const float *source, const amx_plain_weights *plain, size_t channel);
    /* One channel's values, as a row of AMX_BF16 or AMX_F32. */
    void (*expand)(const amx_plain_weights *plain, size_t channel, amx_type type, void *row);

    /* A packed panel's group sizes, and whatever else decoding needs to know of these weights. */
    amx_panel_layout (*layout)(const amx_plain_weights *plain);
    /* Into a panel that holds zeros. */
    void (*pack)(const amx_channels *channels, const amx_panel_layout *layout, char *panel,
                 size_t half);

    /* NULL where the kernels multiply the packed form itself. Else it decodes, into dense steps of
     * the compute type at `out`, the parts from `first` up to `end` of the groups at `stored`. A
     * piece, which is 32 depths of one half of the panel, has PIECE_PARTS of them. */
    void (*decode)(const amx_panel_layout *layout, const char *stored, size_t first, size_t end,
                   char *out);
    /* With `decode`: multiplies a few rows by the packed form, decoding in registers. */
    const amx_microkernel *thin;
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
/* The index of a channel's value at a depth, transposed or not. */
static inline size_t amx_plain_index(const amx_plain_weights *plain, size_t channel, size_t depth) {
    return plain->transposed ? depth * plain->stride + channel : channel * plain->stride + depth;
}

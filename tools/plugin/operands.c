/* A plug-in's own copies of the weights, so that it cannot spoil its rivals' data. */
#include "tools/plugin/case.h"

static const void *copy_of(plugin_case *c, const char *name, const void *data, size_t bytes) {
    void *copy = data ? plugin_weights_buffer(c, name, bytes) : NULL;
    return copy && !c->base->dry ? memcpy(copy, data, bytes) : copy;
}

amx_status plugin_copy_weights(plugin_case *c, const amx_plain_weights *plain, bool with_values,
                               amx_mfu_weights *copy) {
    const size_t n = plain->n;
    const size_t scales = n * llm_scales_per_channel(c->base->data->problem.format, plain->k);
    const size_t bits = plain->format == AMX_FORMAT_BF16 ? 16
                        : plain->format == AMX_FORMAT_S8 ? 8
                                                         : 4;
    const size_t scale_bytes = plain->format == AMX_FORMAT_S8     ? sizeof(float)
                               : plain->format == AMX_FORMAT_INT4 ? sizeof(amx_bf16)
                                                                  : 1;
    *copy =
        (amx_mfu_weights){.n = n, .k = plain->k, .stride = plain->stride, .group = plain->group};
    if (with_values) {
        copy->values = copy_of(c, "the weights", plain->values, n * plain->stride * bits / 8);
        copy->bias = copy_of(c, "the bias", plain->bias, n * sizeof(float));
    }
    copy->scales = copy_of(c, "the scales", plain->scales, scales * scale_bytes);
    copy->zeros = copy_of(c, "the zero points", plain->zeros, scales);
    return c->base->arena.failed ? AMX_ERROR_MEMORY : AMX_OK;
}

/* The depths that lie together. */
static size_t depths_together(uint32_t layout, size_t element_bytes) {
    return layout == AMX_MFU_B_VNNI ? 4 / element_bytes : 1;
}

size_t plugin_layout_stride(uint32_t layout, size_t element_bytes, size_t count, size_t k) {
    return layout == AMX_MFU_B_NK ? k : count * depths_together(layout, element_bytes);
}

size_t plugin_layout_bytes(uint32_t layout, size_t element_bytes, size_t count, size_t k) {
    const size_t together = depths_together(layout, element_bytes);
    return (k + together - 1) / together * together * count * element_bytes;
}

void plugin_lay_out(uint32_t layout, size_t element_bytes, const void *rows, size_t count, size_t k,
                    void *out) {
    enum { BAND = 32 }; /* channels whose lines stay in L1 while they are transposed */
    const size_t row_bytes = k * element_bytes;
    const size_t piece = depths_together(layout, element_bytes) * element_bytes;
    if (layout == AMX_MFU_B_NK) {
        memcpy(out, rows, count * row_bytes);
        return;
    }
#pragma omp parallel for
    for (size_t first = 0; first < count; first += BAND) {
        for (size_t depth = 0; depth < row_bytes; depth += piece) {
            for (size_t n = first; n < first + BAND && n < count; n++) {
                const char *from = (const char *)rows + n * row_bytes + depth;
                char *to = (char *)out + depth * count + n * piece;
                for (size_t byte = 0; byte < piece; byte++) {
                    to[byte] = (char)(depth + byte < row_bytes ? from[byte] : 0);
                }
            }
        }
    }
}

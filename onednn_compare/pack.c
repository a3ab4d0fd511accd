#include "onednn_compare/pack.h"

/* A square of weights that stays in L1. Two codes of one byte are never in different squares. */
enum { SQUARE = 64 };

typedef struct {
    const dnnl_dims_t *strides, *blocks, *block_axes;
    int block_count;
} blocking;

static bool is_4bit(dnnl_data_type_t type) {
#if ONEDNN_SINCE(7)
    return type == dnnl_s4 || type == dnnl_u4 || type == dnnl_f4_e2m1;
#else
    (void)type;
    return false;
#endif
}

bool onednn_packs_by_hand(const onednn_context *context, const onednn_view *weights) {
    return weights->rank == 2 &&
           (is_4bit(weights->type) || (weights->type == dnnl_bf16 && context->compute != AMX_BF16));
}

/* An element's offset is the sum of this over its indices. */
static size_t offset_along(const blocking *layout, int axis, size_t index) {
    size_t offset = 0, stride = 1;
    for (int i = layout->block_count - 1; i >= 0; i--) {
        size_t size = (size_t)(*layout->blocks)[i];
        if ((*layout->block_axes)[i] == axis) {
            offset += index % size * stride;
            index /= size;
        }
        stride *= size;
    }
    return offset + index * (size_t)(*layout->strides)[axis];
}

static void pack_square(const onednn_view *weights, const blocking *layout, size_t first_input,
                        size_t first_channel, void *packed) {
    size_t k = weights->dims[0], n = weights->dims[1], offsets[SQUARE], inputs = 0;
    for (; inputs < SQUARE && first_input + inputs < k; inputs++) {
        offsets[inputs] = offset_along(layout, 0, first_input + inputs);
    }
    bool nibbles = is_4bit(weights->type);
    for (size_t channel = first_channel; channel < first_channel + SQUARE && channel < n;
         channel++) {
        size_t base = offset_along(layout, 1, channel);
        for (size_t i = 0; i < inputs; i++) {
            size_t from = channel * k + first_input + i, to = base + offsets[i];
            if (nibbles) {
                unsigned code = ((const uint8_t *)weights->data)[from / 2] >> (from % 2 * 4) & 15U;
                ((uint8_t *)packed)[to / 2] |= (uint8_t)(code << (to % 2 * 4));
            } else {
                ((amx_bf16 *)packed)[to] = ((const amx_bf16 *)weights->data)[from];
            }
        }
    }
}

void onednn_pack_by_hand(onednn_plan *plan, const onednn_view *weights,
                         const_dnnl_memory_desc_t layout, void *packed) {
    blocking b = {0};
    if (dnnl_memory_desc_query(layout, dnnl_query_strides, (void *)&b.strides) ||
        dnnl_memory_desc_query(layout, dnnl_query_inner_blks, (void *)&b.blocks) ||
        dnnl_memory_desc_query(layout, dnnl_query_inner_idxs, (void *)&b.block_axes) ||
        dnnl_memory_desc_query(layout, dnnl_query_inner_nblks_s32, &b.block_count)) {
        onednn_fail(plan, LLM_UNSUPPORTED, "oneDNN does not disclose its layout for the weights");
    }
    if (!onednn_is_live(plan)) {
        return;
    }
    size_t k = weights->dims[0], n = weights->dims[1];
#pragma omp parallel for
    for (size_t channel = 0; channel < n; channel += SQUARE) {
        for (size_t input = 0; input < k; input += SQUARE) {
            pack_square(weights, &b, input, channel, packed);
        }
    }
}

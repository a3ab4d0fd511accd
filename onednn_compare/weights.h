/* Plain weights, turned into the operands and attributes of a oneDNN matmul. */
#pragma once

#include "onednn_compare/call.h"

/* k by n, over values that are n by k. */
onednn_view onednn_weights_view(const amx_plain_weights *weights, dnnl_data_type_t type,
                                const void *values);

/* A copy that the harness flushes with the weights; NULL for NULL. */
const float *onednn_channel_values(onednn_plan *plan, const float *values, size_t n);

/* The bias that cancels the activations' zero point: -zero_point * scale * (sum of weights). */
const float *onednn_compensation(onednn_plan *plan, const amx_plain_weights *weights,
                                 int zero_point);

/* Sets up oneDNN's own decompression of stored weights, with scales widened to FP32 or as they are
 * stored. Returns the codes, in a cold buffer of `holder`. */
onednn_view onednn_decompression(onednn_call *call, onednn_plan *holder,
                                 const amx_plain_weights *weights, bool wide_scales);

/* Makes the plain arrays themselves cold, for a step that reads them. */
void onednn_mark_weights_cold(onednn_plan *plan, const amx_plain_weights *weights);

/* The channels of `count` matrices of one format and k, one after another. */
amx_plain_weights onednn_concatenate(onednn_plan *plan, const amx_plain_weights *parts,
                                     size_t count);

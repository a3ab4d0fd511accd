#include "onednn_compare/weights.h"

enum { VALUES, SCALES, ZEROS, BIAS, ARRAYS };

typedef struct {
    const void *data;
    size_t channel_bytes;
} array;

static size_t group_count(const amx_plain_weights *weights) {
    return weights->group ? (weights->k + weights->group - 1) / weights->group : 1;
}

static array array_of(const amx_plain_weights *weights, int which) {
    const amx_format_info info = amx_format_describe(weights->format);
    const array arrays[ARRAYS] = {
        [VALUES] = {weights->values, weights->stride * info.bits / 8},
        [SCALES] = {weights->scales, group_count(weights) * info.scale_bytes},
        [ZEROS] = {weights->zeros, group_count(weights)},
        [BIAS] = {weights->bias, sizeof(float)},
    };
    return arrays[which];
}

onednn_view onednn_weights_view(const amx_plain_weights *weights, dnnl_data_type_t type,
                                const void *values) {
    return onednn_transposed(ONEDNN_DENSE(type, values, weights->n, weights->k));
}

const float *onednn_channel_values(onednn_plan *plan, const float *values, size_t n) {
    float *copy = values ? onednn_cold_buffer(plan, n * sizeof *copy) : NULL;
    return copy ? memcpy(copy, values, n * sizeof *copy) : NULL;
}

const float *onednn_compensation(onednn_plan *plan, const amx_plain_weights *weights,
                                 int zero_point) {
    float *bias = onednn_cold_buffer(plan, weights->n * sizeof *bias);
    if (!bias) {
        return NULL;
    }
#pragma omp parallel for
    for (size_t channel = 0; channel < weights->n; channel++) {
        const int8_t *values = (const int8_t *)weights->values + channel * weights->stride;
        int32_t sum = 0;
#pragma omp simd reduction(+ : sum)
        for (size_t i = 0; i < weights->k; i++) {
            sum += values[i];
        }
        bias[channel] = -(float)zero_point * (float)sum * ((const float *)weights->scales)[channel];
    }
    return bias;
}

#if ONEDNN_SINCE(7)
/* oneDNN wants [groups][n]. With `widen`, BF16 becomes FP32. */
static onednn_view by_group(onednn_plan *plan, const amx_plain_weights *weights, int which,
                            dnnl_data_type_t type, bool widen) {
    array source = array_of(weights, which);
    size_t n = weights->n, groups = group_count(weights), from = source.channel_bytes / groups;
    size_t to = widen ? sizeof(float) : from;
    char *out = onednn_cold_buffer(plan, groups * n * to);
    if (out) {
#pragma omp parallel for
        for (size_t channel = 0; channel < n; channel++) {
            for (size_t group = 0; group < groups; group++) {
                /* A BF16 is the upper half of its FP32, and the buffer starts zeroed. */
                memcpy(out + (group * n + channel + 1) * to - from,
                       (const char *)source.data + (channel * groups + group) * from, from);
            }
        }
    }
    return ONEDNN_DENSE(type, out, groups, n);
}

static const void *copy_codes(onednn_plan *holder, const amx_plain_weights *weights, uint8_t flip) {
    size_t bytes = weights->n * array_of(weights, VALUES).channel_bytes;
    uint8_t *codes = onednn_cold_buffer(holder, bytes);
    if (codes) {
        const uint8_t *stored = weights->values;
#pragma omp parallel for simd firstprivate(codes, stored, flip)
        for (size_t i = 0; i < bytes; i++) {
            codes[i] = stored[i] ^ flip;
        }
    }
    return codes;
}

static onednn_view by_channel(onednn_call *call, onednn_plan *holder,
                              const amx_plain_weights *weights) {
    enum { ALONG_N = 2 };
    if (weights->scales) {
        const float *scales = onednn_channel_values(call->plan, weights->scales, weights->n);
        onednn_call_check(
            call, dnnl_primitive_attr_set_scales_mask(call->attr, DNNL_ARG_WEIGHTS, ALONG_N));
        onednn_call_arg(call, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
                        ONEDNN_DENSE(dnnl_f32, scales, weights->n));
    }
    const dnnl_data_type_t type = weights->format == AMX_FORMAT_F16   ? dnnl_f16
                                  : weights->format == AMX_FORMAT_FP8 ? dnnl_f8_e4m3
                                                                      : dnnl_s8;
    return onednn_weights_view(weights, type, copy_codes(holder, weights, 0));
}

onednn_view onednn_decompression(onednn_call *call, onednn_plan *holder,
                                 const amx_plain_weights *weights, bool wide_scales) {
    enum { ALONG_K_AND_N = 3 };
    onednn_plan *plan = call->plan;
    bool mx = weights->format == AMX_FORMAT_MXFP4;
    dnnl_fpmath_mode_t mode =
        plan->context->compute == AMX_BF16 ? dnnl_fpmath_mode_bf16 : dnnl_fpmath_mode_strict;
    onednn_call_check(call, dnnl_primitive_attr_set_fpmath_mode_v2(call->attr, mode, 1));
    if (!weights->group) {
        call->refused |= wide_scales; /* they are wide already */
        return by_channel(call, holder, weights);
    }
    call->refused |= weights->k % weights->group != 0 || weights->n % 2 != 0 || (mx && wide_scales);

    dnnl_dims_t group = {(dnnl_dim_t)weights->group, 1};
    dnnl_data_type_t scale_type = mx ? dnnl_e8m0 : wide_scales ? dnnl_f32 : dnnl_bf16;
    onednn_call_check(call, dnnl_primitive_attr_set_scales(call->attr, DNNL_ARG_WEIGHTS,
                                                           ALONG_K_AND_N, 2, group, scale_type));
    onednn_call_arg(call, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
                    by_group(plan, weights, SCALES, scale_type, wide_scales));
    if (mx) {
        return onednn_weights_view(weights, dnnl_f4_e2m1, copy_codes(holder, weights, 0));
    }
    if (!weights->zeros) {
        /* code - 8 in two's complement, which needs no zero point. */
        return onednn_weights_view(weights, dnnl_s4, copy_codes(holder, weights, 0x88));
    }
    onednn_call_check(call, dnnl_primitive_attr_set_zero_points(call->attr, DNNL_ARG_WEIGHTS,
                                                                ALONG_K_AND_N, 2, group, dnnl_u8));
    onednn_call_arg(call, DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_WEIGHTS,
                    by_group(plan, weights, ZEROS, dnnl_u8, false));
    return onednn_weights_view(weights, dnnl_u4, copy_codes(holder, weights, 0));
}
#else
onednn_view onednn_decompression(onednn_call *call, onednn_plan *holder,
                                 const amx_plain_weights *weights, bool wide_scales) {
    (void)holder, (void)wide_scales;
    call->refused = true;
    return onednn_weights_view(weights, dnnl_u8, NULL);
}
#endif

void onednn_mark_weights_cold(onednn_plan *plan, const amx_plain_weights *weights) {
    for (int which = VALUES; which <= ZEROS; which++) {
        array plain = array_of(weights, which);
        onednn_mark_cold(plan, plain.data, weights->n * plain.channel_bytes);
    }
}

amx_plain_weights onednn_concatenate(onednn_plan *plan, const amx_plain_weights *parts,
                                     size_t count) {
    amx_plain_weights joined = parts[0];
    for (size_t i = 1; i < count; i++) {
        joined.n += parts[i].n;
    }
    char *arrays[ARRAYS];
    for (int which = 0; which < ARRAYS; which++) {
        array first = array_of(parts, which);
        char *at = first.data ? onednn_buffer(plan, joined.n * first.channel_bytes) : NULL;
        arrays[which] = at;
        for (size_t i = 0; at && i < count; i++) {
            memcpy(at, array_of(&parts[i], which).data, parts[i].n * first.channel_bytes);
            at += parts[i].n * first.channel_bytes;
        }
    }
    joined.values = arrays[VALUES];
    joined.scales = arrays[SCALES];
    joined.zeros = (uint8_t *)arrays[ZEROS];
    joined.bias = (const float *)arrays[BIAS];
    return joined;
}

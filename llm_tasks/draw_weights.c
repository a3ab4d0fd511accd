/* Random weights, drawn directly in each stored form. */
#include "llm_tasks/draw.h"
#include "llm_tasks/random.h"

#include <math.h>

/* Root mean squares of the codes. */
static const float INT4_RMS = 4.6F, INT4_WITH_ZEROS_RMS = 5.1F, E2M1_RMS = 2.9F;

enum { E8M0_BIAS = 127 };

static void *group_scales(builder *b, uint64_t key, size_t count, float rms) {
    const llm_format *format = b->data.problem.format;
    bool mx = format->weights == AMX_FORMAT_MXFP4;
    float code_rms = mx ? E2M1_RMS : format->zero_points ? INT4_WITH_ZEROS_RMS : INT4_RMS;
    void *scales = llm_arena_take(&b->arena, count * (mx ? 1 : sizeof(amx_bf16)));
    if (!scales || b->dry) {
        /* The range of these scales chooses the decoder. */
        return scales && mx ? memset(scales, E8M0_BIAS, count) : scales;
    }
#pragma omp parallel for
    for (size_t i = 0; i < count; i++) {
        float scale = rms / code_rms * draw_near_one(key, i);
        if (mx) {
            ((uint8_t *)scales)[i] = (uint8_t)(E8M0_BIAS + ilogbf(scale * (float)M_SQRT2));
        } else {
            /* Of either sign: codes average half a step below zero, and an offset that all channels
             * shared would grow through each matmul until it drowned the rest. */
            ((amx_bf16 *)scales)[i] = amx_bf16_from_float(llm_random(key, i) & 1 ? scale : -scale);
        }
    }
    return scales;
}

void draw_weights(builder *b, const llm_gemm *gemm) {
    const llm_format *format = b->data.problem.format;
    size_t n = gemm->n, k = gemm->k, groups = llm_scales_per_channel(format, k);
    uint64_t key = draw_stream(b, STREAM_WEIGHTS + gemm->weight);
    uint64_t values_key = llm_random(key, 0), scales_key = llm_random(key, 1);
    float rms = (gemm->weight <= LLM_W_K ? QUERY_KEY_RMS : 1) / sqrtf((float)k);

    amx_plain_weights *weights = &b->data.weights[gemm->weight];
    *weights = (amx_plain_weights){
        .format = format->weights, .n = n, .k = k, .stride = k, .group = format->group};
    if (format->weights == AMX_FORMAT_BF16) {
        weights->values = draw_bf16_rows(b, values_key, n, k, rms);
    } else if (format->weights == AMX_FORMAT_S8) {
        /* Symmetric quantising never gives -128. */
        weights->values = draw_byte_rows(b, values_key, n, k, 0xff, 0x80, 0);
        weights->scales = draw_floats(b, scales_key, n, rms * UNIFORM_RANGE / INT8_MAX, 0);
    } else {
        weights->stride = k + k % 2;
        weights->values = draw_byte_rows(b, values_key, n, weights->stride / 2, 0xff, 0, 0);
        weights->scales = group_scales(b, scales_key, n * groups, rms);
    }
    if (format->zero_points) {
        weights->zeros = draw_byte_rows(b, llm_random(key, 2), n, groups, 7, 0, 0);
        for (size_t i = 0; weights->zeros && !b->dry && i < n * groups; i++) {
            weights->zeros[i] += 4; /* near the middle, as those of trained weights are */
        }
    }
    if (llm_has_bias(&b->data.problem, gemm->weight)) {
        float width = 2 * UNIFORM_RANGE * BIAS_RMS;
        weights->bias = draw_floats(b, llm_random(key, 3), n, width, -width);
    }
}

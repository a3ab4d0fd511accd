/* Random weights, drawn directly in each stored form. */
#include "llm_tasks/draw.h"
#include "llm_tasks/new_formats.h"
#include "llm_tasks/random.h"

#include <math.h>

/* Root mean squares of the codes. */
static const float INT4_RMS = 4.6F, INT4_WITH_ZEROS_RMS = 5.1F, E2M1_RMS = 2.9F, E4M3_RMS = 100;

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

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Uniform, with all of a half's digits. Those that would be subnormal are zero. */
static void *draw_halves(builder *b, uint64_t key, size_t n, size_t k, float rms) {
    uint16_t *values = (uint16_t *)draw_byte_rows(b, key, n, 2 * k, 0xff, 0, 0);
    const size_t rows = values && !b->dry ? n : 0;
#pragma omp parallel for
    for (size_t r = 0; r < rows; r++) {
        const float step = rms * draw_near_one(key, r) * UNIFORM_RANGE * 0x1p-15F;
#pragma omp simd
        for (size_t i = r * k; i < (r + 1) * k; i++) {
            const uint32_t bits = bits_of((float)(int16_t)values[i] * step);
            const int32_t size = (int32_t)(bits >> 13 & 0x3ffff) - (112 << 10);
            values[i] = (uint16_t)((bits >> 16 & 0x8000) | (size < 1 << 10 ? 0 : (uint32_t)size));
        }
    }
    return values;
}

/* Every code but the two NaNs. */
static void *draw_e4m3(builder *b, uint64_t key, size_t n, size_t k) {
    uint8_t *values = draw_byte_rows(b, key, n, k, 0xff, 0xff, 0x80);
    const size_t count = values && !b->dry ? n * k : 0;
#pragma omp parallel for
    for (size_t i = 0; i < count; i++) {
        values[i] = values[i] == 0x7f ? 0 : values[i];
    }
    return values;
}

/* Weights of one depth share their tensor scale, as those that a framework joins do. */
static void draw_nvfp4_scales(builder *b, uint64_t key, float rms, amx_plain_weights *weights) {
    const float whole = 1 / (sqrtf((float)weights->k) * E2M1_RMS * 128);
    const size_t all = weights->n * llm_scales_per_channel(b->data.problem.format, weights->k);
    uint8_t *scales = weights->scales = llm_arena_take(&b->arena, all);
    weights->tensor_scale = draw_floats(b, key, 1, 0, whole);
    const size_t count = scales && !b->dry ? all : 0;
#pragma omp parallel for
    for (size_t i = 0; i < count; i++) {
        const float scale = rms / E2M1_RMS / whole * draw_near_one(key, i);
        scales[i] = (uint8_t)((bits_of(scale) >> 20) - (120 << 3));
    }
}

/* Zeroes two of each run, anywhere in it. */
static void thin_out(const builder *b, uint64_t key, const amx_plain_weights *weights) {
    const size_t run = weights->sparsity, k = weights->k;
    const size_t size = amx_format_describe(weights->format).bits / 8;
    const size_t rows = weights->values && !b->dry ? weights->n : 0;
#pragma omp parallel for
    for (size_t r = 0; r < rows; r++) {
        char *row = (char *)weights->values + r * k * size;
        for (size_t first = 0; first < k; first += run) {
            const uint64_t bits = llm_random(key, r * k + first);
            const size_t one = (bits & 0xffff) * run >> 16;
            const size_t other = (bits >> 48) * (run - 1) >> 16;
            const size_t places[] = {first + one, first + other + (other >= one)};
            for (size_t i = 0; i < 2; i++) {
                if (places[i] < k) {
                    row[places[i] * size] = row[(places[i] + 1) * size - 1] = 0;
                }
            }
        }
    }
}

void draw_weights(builder *b, const llm_gemm *gemm) {
    const llm_format *format = b->data.problem.format;
    size_t n = gemm->n, k = gemm->k, groups = llm_scales_per_channel(format, k);
    uint64_t key = draw_stream(b, STREAM_WEIGHTS + gemm->weight);
    uint64_t values_key = llm_random(key, 0), scales_key = llm_random(key, 1);
    float rms = (gemm->weight <= LLM_W_K ? QUERY_KEY_RMS : 1) / sqrtf((float)k);
    if (format->sparsity) {
        rms *= sqrtf((float)format->sparsity / (float)(format->sparsity - 2));
    }

    amx_plain_weights *weights = &b->data.weights[gemm->weight];
    *weights = (amx_plain_weights){.format = format->weights,
                                   .n = n,
                                   .k = k,
                                   .stride = k,
                                   .group = format->group,
                                   .sparsity = format->sparsity};
    if (format->weights == AMX_FORMAT_BF16) {
        weights->values = draw_bf16_rows(b, values_key, n, k, rms);
    } else if (format->weights == AMX_FORMAT_F16) {
        weights->values = draw_halves(b, values_key, n, k, rms);
    } else if (format->weights == AMX_FORMAT_FP8) {
        weights->values = draw_e4m3(b, values_key, n, k);
        weights->scales = draw_floats(b, scales_key, n, rms / E4M3_RMS, 0);
    } else if (format->weights == AMX_FORMAT_S8 || format->weights == AMX_FORMAT_INT8) {
        /* Symmetric quantising never gives -128. */
        weights->values = draw_byte_rows(b, values_key, n, k, 0xff, 0x80, 0);
        weights->scales = draw_floats(b, scales_key, n, rms * UNIFORM_RANGE / INT8_MAX, 0);
    } else if (llm_format_is_new(format->weights)) {
        draw_by_quantizing(b, values_key, rms, weights);
    } else {
        weights->stride = k + k % 2;
        weights->values = draw_byte_rows(b, values_key, n, weights->stride / 2, 0xff, 0, 0);
        if (format->weights == AMX_FORMAT_NVFP4) {
            draw_nvfp4_scales(b, scales_key, rms, weights);
        } else {
            weights->scales = group_scales(b, scales_key, n * groups, rms);
        }
    }
    if (format->sparsity) {
        thin_out(b, llm_random(key, 4), weights);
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

#include "llm_tasks/format.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define BF16 "bf16", "BF16 x BF16", AMX_FORMAT_BF16, AMX_BF16, 0, false
#define A8W8 "a8w8", "u8 per token x s8 per channel", AMX_FORMAT_S8, AMX_U8, 0, false

static const llm_format formats[] = {
    /* name, summary, weights, compute type, group, zero points, by default, sparsity */
    {BF16, true, 0},
    {A8W8, true, 0},
    {"woi4", "BF16 x INT4, groups of 128", AMX_FORMAT_INT4, AMX_BF16, 128, false, true, 0},
    {"womxfp4", "BF16 x MXFP4, groups of 32", AMX_FORMAT_MXFP4, AMX_BF16, 32, false, true, 0},
    {"woi4-g32", "BF16 x INT4, groups of 32", AMX_FORMAT_INT4, AMX_BF16, 32, false, false, 0},
    {"woi4-g64", "BF16 x INT4, groups of 64", AMX_FORMAT_INT4, AMX_BF16, 64, false, false, 0},
    {"woi4-zp", "BF16 x INT4, groups of 128 with zero points", AMX_FORMAT_INT4, AMX_BF16, 128, true,
     false, 0},
    {"fp16", "FP16 weights, on AMX-FP16 or converted", AMX_FORMAT_F16, AMX_BF16, 0, false, false,
     0},
    {"wofp8", "BF16 x E4M3 per channel", AMX_FORMAT_FP8, AMX_BF16, 0, false, false, 0},
    {"wonvfp4", "BF16 x NVFP4, groups of 16", AMX_FORMAT_NVFP4, AMX_BF16, 16, false, false, 0},
    {"woi8", "BF16 x s8 per channel", AMX_FORMAT_INT8, AMX_BF16, 0, false, false, 0},
    {"a8w4", "s8 x INT4, both in groups of 128", AMX_FORMAT_INT4_A8, AMX_U8, 128, false, false, 0},
    {"a8w4-g32", "s8 x INT4, both in groups of 32", AMX_FORMAT_INT4_A8, AMX_U8, 32, false, false,
     0},
};

#define SPARSITIES(X) X(4) X(6) X(8) X(10) X(12) X(14) X(16)

static const struct {
    const char *label;
    llm_format format;
} sparse_formats[] = {
#define ROWS(run) {"bf16 2:" #run, {BF16, false, run}}, {"a8w8 2:" #run, {A8W8, false, run}},
    SPARSITIES(ROWS)};

const llm_format *llm_format_at(size_t index) {
    return index < COUNT(formats) ? &formats[index] : NULL;
}

const llm_format *llm_format_find(const char *name) {
    for (size_t i = 0; i < COUNT(formats); i++) {
        if (strcmp(formats[i].name, name) == 0) {
            return &formats[i];
        }
    }
    for (size_t i = 0; i < COUNT(sparse_formats); i++) {
        if (strcmp(sparse_formats[i].label, name) == 0) {
            return &sparse_formats[i].format;
        }
    }
    return NULL;
}

const char *llm_sparsity_at(size_t index) {
#define NAME(run) "2:" #run,
    static const char *const names[] = {"dense", SPARSITIES(NAME)};
    return index < COUNT(names) ? names[index] : NULL;
}

const char *llm_sparsity_name(const llm_format *format) {
    return llm_sparsity_at(format->sparsity ? format->sparsity / 2 - 1 : 0);
}

const llm_format *llm_format_with_sparsity(const llm_format *format, const char *sparsity) {
    if (!format || !sparsity) {
        return NULL;
    }
    for (size_t i = 0; i < COUNT(sparse_formats); i++) {
        const llm_format *sparse = &sparse_formats[i].format;
        if (!strcmp(sparse->name, format->name) && !strcmp(llm_sparsity_name(sparse), sparsity)) {
            return sparse;
        }
    }
    return strcmp(sparsity, llm_sparsity_at(0)) == 0 ? llm_format_find(format->name) : NULL;
}

const char *llm_format_label(const llm_format *format) {
    for (size_t i = 0; i < COUNT(sparse_formats); i++) {
        if (format == &sparse_formats[i].format) {
            return sparse_formats[i].label;
        }
    }
    return format->name;
}

bool llm_format_decodes(const llm_format *format) {
    return format->sparsity ||
           (format->weights != AMX_FORMAT_BF16 && format->weights != AMX_FORMAT_S8);
}

amx_plain_weights llm_codes_as_bytes(const amx_plain_weights *weights, int8_t *bytes) {
    const size_t k = weights->k, groups = (k + weights->group - 1) / weights->group;
    const size_t channels = bytes ? weights->n : 0;
#pragma omp parallel for if (channels > 0)
    for (size_t channel = 0; channel < channels; channel++) {
        const uint8_t *codes = (const uint8_t *)weights->values + channel * weights->stride / 2;
        for (size_t i = 0; i < k; i++) {
            int zero = weights->zeros ? weights->zeros[channel * groups + i / weights->group] : 8;
            bytes[channel * k + i] = (int8_t)((codes[i / 2] >> (i % 2 * 4) & 15) - zero);
        }
    }
    return (amx_plain_weights){
        .format = AMX_FORMAT_S8, .n = weights->n, .k = k, .values = bytes, .stride = k};
}

size_t llm_scales_per_channel(const llm_format *format, size_t k) {
    if (format->group) {
        return (k + format->group - 1) / format->group;
    }
    return amx_format_describe(format->weights).scale_bytes != 0;
}

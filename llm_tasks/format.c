#include "llm_tasks/format.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const llm_format formats[] = {
    /* name, summary, weights, compute type, group, zero points, by default */
    {"bf16", "BF16 x BF16", AMX_FORMAT_BF16, AMX_BF16, 0, false, true},
    {"a8w8", "u8 per token x s8 per channel", AMX_FORMAT_S8, AMX_U8, 0, false, true},
    {"woi4", "BF16 x INT4, groups of 128", AMX_FORMAT_INT4, AMX_BF16, 128, false, true},
    {"womxfp4", "BF16 x MXFP4, groups of 32", AMX_FORMAT_MXFP4, AMX_BF16, 32, false, true},
    {"woi4-g32", "BF16 x INT4, groups of 32", AMX_FORMAT_INT4, AMX_BF16, 32, false, false},
    {"woi4-g64", "BF16 x INT4, groups of 64", AMX_FORMAT_INT4, AMX_BF16, 64, false, false},
    {"woi4-zp", "BF16 x INT4, groups of 128 with zero points", AMX_FORMAT_INT4, AMX_BF16, 128, true,
     false},
};

const llm_format *llm_format_at(size_t index) {
    return index < COUNT(formats) ? &formats[index] : NULL;
}

const llm_format *llm_format_find(const char *name) {
    for (size_t i = 0; i < COUNT(formats); i++) {
        if (strcmp(formats[i].name, name) == 0) {
            return &formats[i];
        }
    }
    return NULL;
}

size_t llm_scales_per_channel(const llm_format *format, size_t k) {
    if (format->group) {
        return (k + format->group - 1) / format->group;
    }
    return format->weights == AMX_FORMAT_S8 ? 1 : 0;
}

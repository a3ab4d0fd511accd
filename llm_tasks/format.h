/* The formats that tasks are measured in. */
#pragma once

#include <amx/amx.h>

typedef struct {
    const char *name;
    const char *summary;
    amx_format weights;
    amx_type compute; /* AMX_BF16 or AMX_U8: whose peak it is measured against */
    size_t group;     /* weights to a scale along k; 0 for none, or one for each channel */
    bool zero_points;
    bool by_default; /* one of the four main formats; the others run only when they are named */
    size_t sparsity; /* 0, or L for two zeros in every L weights. The name stays the dense one's */
} llm_format;

/* The formats in turn; NULL past the last. */
const llm_format *llm_format_at(size_t index);
const llm_format *llm_format_find(const char *name);

/* "dense", "2:4", "2:6" ... "2:16" in turn; NULL past the last. */
const char *llm_sparsity_at(size_t index);
const char *llm_sparsity_name(const llm_format *format);
/* The format with the sparsity of that name; NULL if it has no such form, or either is NULL. */
const llm_format *llm_format_with_sparsity(const llm_format *format, const char *sparsity);
/* For people: the name, followed by any sparsity, as in "bf16 2:4". llm_format_find takes it. */
const char *llm_format_label(const llm_format *format);

/* Whether the op layer turns the stored weights into the compute type. */
bool llm_format_decodes(const llm_format *format);

/* The kernel layer of a8w4 multiplies each code less its zero point, with no scale. This writes
 * those as n rows of k, unless `bytes` is NULL, and returns them as AMX_FORMAT_S8 weights. */
amx_plain_weights llm_codes_as_bytes(const amx_plain_weights *weights, int8_t *bytes);

/* The scales that each output channel of k weights has: 0 for BF16. */
size_t llm_scales_per_channel(const llm_format *format, size_t k);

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
} llm_format;

/* The formats in turn; NULL past the last. */
const llm_format *llm_format_at(size_t index);
const llm_format *llm_format_find(const char *name);

/* The scales that each output channel of k weights has: 0 for BF16. */
size_t llm_scales_per_channel(const llm_format *format, size_t k);

#include "tools/cli/flags.h"

#include "tools/cli/providers.h"
#include "tools/compare/verdict.h"
#include "tools/import/log.h"
#include "tools/models/learn.h"
#include "tools/plugin/plugins.h"
#include "tools/predict/what_if.h"
#include "tools/report/output.h"
#include "tools/sweep/sweep.h"

enum { MOST_SIZE = INT32_MAX, MOST_THREADS = 1024 };

static const char *model_at(size_t index) {
    return llm_model_at(index) ? llm_model_at(index)->name : NULL;
}

static const char *task_at(size_t index) {
    return index < LLM_GEMM ? llm_task_name((llm_task)index) : NULL;
}

static const char *phase_at(size_t index) { return llm_phase_name((llm_phase)index); }

static const char *format_at(size_t index) {
    return llm_format_at(index) ? llm_format_at(index)->name : NULL;
}

static const char *layer_at(size_t index) { return llm_layer_name((llm_layer)index); }

static const char *provider_name_at(size_t index) {
    return provider_at(index) ? provider_at(index)->name : NULL;
}

static const char *kernel_at(size_t index) {
    if (index < KERNEL_FIRST_SCAN) {
        return index == KERNEL_DEFAULT ? "default" : "all";
    }
    _Static_assert(KERNEL_FIRST_SCAN + AMX_SCAN_NAIVE + 1 == KERNEL_FIRST_VARIANT, "one for each");
    if (index < KERNEL_FIRST_VARIANT) {
        return amx_scan_variant_name((amx_scan_variant)(index - KERNEL_FIRST_SCAN));
    }
    const amx_kernel_info *variant = amx_kernel_at(index - KERNEL_FIRST_VARIANT);
    return variant ? variant->name : NULL;
}

static const char *cache_at(size_t index) {
    return index == CACHE_HOT ? "hot" : index == CACHE_COLD ? "cold" : NULL;
}

static const char *pages_at(size_t index) {
    return index == PAGES_HUGE ? "thp" : index == PAGES_SMALL ? "4k" : NULL;
}

static const char *isa_at(size_t index) { return amx_isa_name((amx_isa)index); }

static const char *output_at(size_t index) {
    return output_format_at(index) ? output_format_at(index)->name : NULL;
}

static const char *what_if_name_at(size_t index) {
    return what_if_at(index) ? what_if_at(index)->name : NULL;
}

#define NAMES(choices) .kind = TAKES_NAMES, .name_at = (choices)
#define NAME(choices) .kind = TAKES_NAME, .name_at = (choices)
#define NUMBERS(from, to) .kind = TAKES_NUMBERS, .lowest = (from), .highest = (to)

static const flag_info flags[FLAG_COUNT] = {
#define FLAG(id, ...) [FLAG_##id] = {__VA_ARGS__},
#include "tools/cli/flags.def"
};

const flag_info *flag_info_of(flag which) { return &flags[which]; }

flag_set flags_with_companions(flag_set some) {
    flag_set all = some;
    for (flag which = 0; which < FLAG_COUNT; which++) {
        all |= flags[which].goes_with & some ? FLAG_BIT(which) : 0;
    }
    return all;
}

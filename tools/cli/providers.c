#include "tools/cli/providers.h"

#include "onednn_compare/providers.h"
#include "tools/report/text.h"

#define DECLARE(...) __VA_ARGS__;
#include "tools/cli/tables.def"

static const struct {
    const llm_provider *provider;
    const char *(*warning)(void);
} providers[] = {
    {&llm_native_provider, NULL},
    {&onednn_provider, onednn_warning},
    {&onednn_fused_provider, onednn_warning},
#define PROVIDER(provider, warning) {&(provider), warning},
#include "tools/cli/tables.def"
};

const llm_provider *provider_at(size_t index) {
    return index < COUNT_OF(providers) ? providers[index].provider
                                       : provider_loaded_at(index - COUNT_OF(providers));
}

const char *provider_warning(size_t index) {
    if (index >= COUNT_OF(providers)) {
        return provider_loaded_warning(index - COUNT_OF(providers));
    }
    return providers[index].warning ? providers[index].warning() : NULL;
}

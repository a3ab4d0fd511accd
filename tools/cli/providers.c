#include "tools/cli/providers.h"

#include "onednn_compare/providers.h"
#include "tools/report/text.h"

#define PROVIDER(provider, warning) extern const llm_provider provider;
#include "tools/cli/providers.def"
#undef PROVIDER

static const struct {
    const llm_provider *provider;
    const char *(*warning)(void);
} providers[] = {
#define PROVIDER(provider, warning) {&(provider), warning},
#include "tools/cli/providers.def"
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

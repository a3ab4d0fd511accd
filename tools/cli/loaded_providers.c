#include "tools/cli/providers.h"
#include "tools/peers/peers.h"
#include "tools/plugin/plugins.h"

typedef struct {
    const llm_provider *provider;
    const char *(*warning)(void);
} loaded_provider;

static loaded_provider *loaded;
static size_t loaded_count;

learning provider_learn(const char *word, size_t *index, fault *why) {
    const learning outcome = peer_learn(word, index, why);
    return outcome == NOT_A_CHOICE ? plugin_learn(word, index, why) : outcome;
}

bool provider_param_at(const llm_provider *provider, size_t index, amx_param_info *param) {
    const plugin *theirs = plugin_of(provider);
    if (theirs && index < theirs->facts.param_count) {
        const plugin_param *own = &theirs->facts.params[index];
        *param = (amx_param_info){own->name, own->lowest, own->highest, ""};
        return true;
    }
    const amx_param_info *ours = provider->has_variants ? amx_param_at(index) : NULL;
    if (ours) {
        *param = *ours;
    }
    return ours != NULL;
}

size_t provider_add(const llm_provider *provider, const char *(*warning)(void)) {
    size_t index = 0;
    while (provider_at(index)) {
        index++;
    }
    loaded = must_grow(loaded, loaded_count, sizeof *loaded);
    loaded[loaded_count++] = (loaded_provider){provider, warning};
    return index;
}

const llm_provider *provider_loaded_at(size_t index) {
    return index < loaded_count ? loaded[index].provider : NULL;
}

const char *provider_loaded_warning(size_t index) {
    return index < loaded_count && loaded[index].warning ? loaded[index].warning() : NULL;
}

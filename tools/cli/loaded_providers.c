#include "tools/cli/providers.h"

#define DECLARE(...) __VA_ARGS__;
#include "tools/cli/tables.def"

typedef learning loader(const char *word, size_t *index, fault *why);

static loader *const loaders[] = {
#ifdef PEER_LOADER
    PEER_LOADER,
#endif
    NULL,
};

typedef struct {
    const llm_provider *provider;
    const char *(*warning)(void);
} loaded_provider;

static loaded_provider *loaded;
static size_t loaded_count;

learning provider_learn(const char *word, size_t *index, fault *why) {
    learning outcome = NOT_A_CHOICE;
    for (size_t i = 0; outcome == NOT_A_CHOICE && loaders[i]; i++) {
        outcome = loaders[i](word, index, why);
    }
    return outcome;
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

#include "tools/plugin/plugins.h"

#include "tools/cli/providers.h"
#include "tools/plugin/build.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define EACH_SLOT(X)                                                                               \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)

enum { MOST_PLUGINS = 16 };

static plugin plugins[MOST_PLUGINS];
static size_t plugin_count;

/* A provider's functions are not told whose they are, so each slot has its own. */
#define FUNCTIONS(slot)                                                                            \
    static const char *version_##slot(void) { return plugins[slot].version.text; }                 \
    static const char *warning_##slot(void) {                                                      \
        return *plugins[slot].warning.text ? plugins[slot].warning.text : NULL;                    \
    }                                                                                              \
    static llm_status prepare_##slot(const llm_data *data, llm_layer layer,                        \
                                     const llm_setup *setup, llm_case_info *info, void **out) {    \
        return plugin_case_prepare(&plugins[slot], data, layer, setup, info, out);                 \
    }
EACH_SLOT(FUNCTIONS)

#define ROW(slot) {{.version = version_##slot, .prepare = prepare_##slot}, warning_##slot},
static const struct {
    llm_provider provider;
    const char *(*warning)(void);
} slots[MOST_PLUGINS] = {EACH_SLOT(ROW)};

learning plugin_learn(const char *word, size_t *index, fault *why) {
    if (!build_is_source(word) && !strchr(word, '/') && !strstr(word, ".so")) {
        return NOT_A_CHOICE;
    }
    struct stat about;
    if (stat(word, &about) != 0 || access(word, R_OK) != 0) {
        fault_set(why, "--provider: cannot read %s: %s", word, strerror(errno));
        return REFUSED;
    }
    if (!S_ISREG(about.st_mode)) {
        fault_set(why, "--provider: %s is no file; give a plug-in's source or library", word);
        return REFUSED;
    }
    if (plugin_count == MOST_PLUGINS) {
        fault_set(why, "--provider: more than %d plug-ins", MOST_PLUGINS);
        return REFUSED;
    }
    llm_provider *provider = &plugins[plugin_count].provider;
    *provider = slots[plugin_count].provider;
    provider->name = must(strdup(word));
    provider->summary = "A plug-in";
    provider->foreign = true;
    provider->bytes = plugin_case_bytes;
    provider->refresh = plugin_case_refresh;
    provider->run = plugin_case_run;
    provider->read = plugin_case_read;
    provider->destroy = plugin_case_destroy;
    *index = provider_add(provider, slots[plugin_count++].warning);
    return LEARNED;
}

plugin *plugin_of(const llm_provider *provider) {
    for (plugin *p = plugins; p < plugins + plugin_count; p++) {
        if (provider == &p->provider) {
            return p;
        }
    }
    return NULL;
}

bool plugins_named(const request *asked) {
    const numbers *named = &asked->list[FLAG_PROVIDER];
    bool any = false;
    for (size_t i = 0; i < named->count; i++) {
        any |= plugin_of(provider_at((size_t)named->values[i])) != NULL;
    }
    return any;
}

static bool open_one(plugin *p, const build_options *options, fault *why) {
    const char *word = p->provider.name;
    text_free(&p->library);
    if (!build_is_source(word)) {
        text_add(&p->library, "%s%s", strchr(word, '/') ? "" : "./", word);
    } else if (!build_plugin(word, options, &p->library, why)) {
        return false;
    }
    if (!plugin_examine(p, why)) {
        return false;
    }
    p->version = label_of("%016" PRIx64, p->facts.digest);
    if (p->facts.real_tiles && options->isa != AMX_ISA_MODEL && amx_isa_missing(AMX_ISA_AMX)) {
        p->warning = label_of("%.40s holds AMX instructions, which this CPU cannot run; its source "
                              "can be checked here",
                              word);
    }
    return true;
}

static bool open_all(const request *asked, amx_isa isa, bool *any_on_model, fault *why) {
    const numbers *named = &asked->list[FLAG_PROVIDER];
    const build_options options = {isa, asked->word[FLAG_CFLAGS]};
    bool any_source = false;
    for (size_t i = 0; i < named->count; i++) {
        plugin *p = plugin_of(provider_at((size_t)named->values[i]));
        if (p && !open_one(p, &options, why)) {
            return false;
        }
        any_source |= p && build_is_source(p->provider.name);
        *any_on_model |= p && p->facts.model_tiles;
    }
    return any_source || !options.cflags || asked->takes_files ||
           refuse(why, "--cflags needs a source to compile, as in --provider mine.c");
}

bool plugins_open(request *asked, const char *command, amx_isa *isa, fault *why) {
    bool any_on_model = false;
    bool ok = open_all(asked, *isa, &any_on_model, why);
    if (ok && any_on_model && strcmp(command, "check") == 0 && !asked->word[FLAG_ISA]) {
        *isa = AMX_ISA_MODEL;
        asked->word[FLAG_ISA] = amx_isa_name(*isa);
        request_default(asked, FLAG_ISA, asked->word[FLAG_ISA]);
        ok = open_all(asked, *isa, &any_on_model, why);
    }
    return ok && request_read_settings(asked, why);
}

void plugins_round_up(const request *asked, size_t *m, size_t *n, size_t *k) {
    const numbers *named = &asked->list[FLAG_PROVIDER];
    size_t *const sizes[] = {m, n, k};
    for (size_t i = 0; i < named->count; i++) {
        const plugin *p = plugin_of(provider_at((size_t)named->values[i]));
        for (size_t axis = 0; p && axis < COUNT_OF(sizes); axis++) {
            const size_t multiple = p->facts.multiples[axis];
            *sizes[axis] = (*sizes[axis] + multiple - 1) / multiple * multiple;
        }
    }
}

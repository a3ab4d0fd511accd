/* A table of providers for the command: the native one, and copies of it that each have a fault. */
#include "tools/cli/providers.h"
#include "tools/report/text.h"

#include <amx/model.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* As a library that a plug-in brings might. */
__attribute__((constructor)) static void take_the_users_locale(void) { setlocale(LC_NUMERIC, ""); }

static void read_wrong(void *prepared, size_t index, const llm_output *output) {
    llm_native_provider.read(prepared, index, output);
    *(float *)output->data += 1000;
}

static llm_status run_failing(void *prepared, llm_case_info *info) {
    (void)prepared;
    snprintf(info->note, sizeof info->note, "gave up");
    return LLM_FAILED;
}

static llm_status run_with_hazard(void *prepared, llm_case_info *info) {
    const llm_status status = llm_native_provider.run(prepared, info);
    amx_model_release((amx_site){"mine.c", 6});
    amx_model_zero((amx_site){"mine.c", 7}, 0);
    return status;
}

static llm_status prepare_unsupported(const llm_data *data, llm_layer layer, const llm_setup *setup,
                                      llm_case_info *info, void **prepared) {
    (void)data, (void)layer, (void)setup, (void)prepared;
    snprintf(info->note, sizeof info->note, "not on this CPU");
    return LLM_UNSUPPORTED;
}

static llm_status prepare_overrunning(const llm_data *data, llm_layer layer, const llm_setup *setup,
                                      llm_case_info *info, void **prepared) {
    volatile char *scratch = setup->allocator.allocate(setup->allocator.context, 128);
    scratch[128] = 1;
    return llm_native_provider.prepare(data, layer, setup, info, prepared);
}

/* Goes wrong as FAULT says, from its call number FAULT_AFTER on. */
static llm_status run_foreign(void *prepared, llm_case_info *info) {
    static long calls;
    const char *how = getenv("FAULT"), *after = getenv("FAULT_AFTER");
    if (!how || calls++ < (after ? strtol(after, NULL, 10) : 0)) {
        return llm_native_provider.run(prepared, info);
    }
    if (strcmp(how, "hazard") == 0) {
        return run_with_hazard(prepared, info);
    }
    if (strcmp(how, "exit") == 0) {
        puts("last words");
        exit(0);
    }
    while (strcmp(how, "hang") == 0) {
        pause();
    }
    signal(SIGSEGV, SIG_DFL); /* past a sanitizer */
    raise(strcmp(how, "kill") == 0 ? SIGKILL : SIGSEGV);
    return LLM_FAILED;
}

const llm_provider *provider_at(size_t index) {
    static const char *const names[] = {"native",      "wrong",       "failing", "hazard",
                                        "unsupported", "overrunning", "foreign"};
    static llm_provider providers[COUNT_OF(names)];
    if (!providers->name) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            providers[i] = llm_native_provider;
            providers[i].name = names[i];
            providers[i].has_variants = i == 0;
        }
        providers[1].read = read_wrong;
        providers[2].run = run_failing;
        providers[3].run = run_with_hazard;
        providers[4].prepare = prepare_unsupported;
        providers[5].prepare = prepare_overrunning;
        providers[6].run = run_foreign;
        providers[6].foreign = true;
    }
    return index < COUNT_OF(names) ? &providers[index] : NULL;
}

const char *provider_warning(size_t index) { return index == 1 ? "this peer is old" : NULL; }

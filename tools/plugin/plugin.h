/* A user's plug-in: its file, what it declares, and its code once that is loaded. */
#pragma once

#include "llm_tasks/provider.h"
#include "tools/plugin/include/amx_mfu_plugin.h"
#include "tools/report/text.h"

enum { PLUGIN_PARAM_NAME = 32 };

typedef struct {
    char name[PLUGIN_PARAM_NAME];
    long lowest, highest, usual;
} plugin_param;

/* What can be known with none of its code in this process. */
typedef struct {
    char name[48];
    plugin_param params[AMX_MFU_MOST_PARAMS];
    size_t param_count;
    size_t multiples[3]; /* of M, N and K */
    bool model_tiles;    /* it calls the tile model */
    bool real_tiles;     /* it holds tile products as machine code */
    uint64_t digest;     /* of the library */
} plugin_facts;

typedef struct {
    llm_provider provider; /* named by the word that the user typed */
    text library;          /* the shared object's path */
    plugin_facts facts;
    label version, warning;
    void *handle; /* NULL until a case needs it */
    amx_mfu_plugin declared;
} plugin;

/* Finds the facts, and refuses a library that is no sound plug-in. Its code runs only in a child.
 */
bool plugin_examine(plugin *p, fault *why);

/* Loads it for good, and fills in `declared`, with its defaults. */
bool plugin_load(plugin *p, fault *why);

/* The provider's functions. */
uint64_t plugin_case_bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup);
llm_status plugin_case_prepare(plugin *p, const llm_data *data, llm_layer layer,
                               const llm_setup *setup, llm_case_info *info, void **prepared);
void plugin_case_refresh(void *prepared);
llm_status plugin_case_run(void *prepared, llm_case_info *info);
void plugin_case_read(void *prepared, size_t index, const llm_output *output);
void plugin_case_destroy(void *prepared);

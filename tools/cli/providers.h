/* The providers that the command knows: those built in, then those loaded as it runs. */
#pragma once

#include "llm_tasks/provider.h"
#include "tools/cli/flags.h"

/* In turn; NULL past the last. The first is this project's own, and the second its usual peer. */
const llm_provider *provider_at(size_t index);

/* One line for the user if the provider is not on its best footing; else NULL. */
const char *provider_warning(size_t index);

/* The parameters that --set may give it, in turn; false past the last. */
bool provider_param_at(const llm_provider *provider, size_t index, amx_param_info *param);

/* Tries a word of --provider that names none yet, with each loader in loaded_providers.c. */
learning provider_learn(const char *word, size_t *index, fault *why);

/* For a loader. Returns the index of the provider, which must last as long as the process. Its
 * name must be a word that loads it again, in a `repro` line or a child process. */
size_t provider_add(const llm_provider *provider, const char *(*warning)(void));

/* What provider_at and provider_warning go on with, counting from the first that was loaded. */
const llm_provider *provider_loaded_at(size_t index);
const char *provider_loaded_warning(size_t index);

/* Plug-ins as the command line meets them. See docs/plugins.md. */
#pragma once

#include "tools/cli/request.h"
#include "tools/plugin/plugin.h"

/* Takes a word of --provider that is the path of a source or a library. Nothing is built yet. */
learning plugin_learn(const char *word, size_t *index, fault *why);

/* The choices of --for in turn; NULL past the last. */
const char *plugin_target_at(size_t index);

/* Builds and examines those that the request names, for `*isa`, and then reads --set. For `check`
 * with no --isa, `*isa` becomes the tile model if a plug-in needs tiles that this CPU lacks. */
bool plugins_open(request *asked, const char *command, amx_isa *isa, fault *why);

bool plugins_named(const request *asked);

/* NULL if the provider is no plug-in. */
plugin *plugin_of(const llm_provider *provider);

/* Rounds a shape up to the multiples that the request's plug-ins need. */
void plugins_round_up(const request *asked, size_t *m, size_t *n, size_t *k);

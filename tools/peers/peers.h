/* The optional peers, which docs/peers.md describes. */
#pragma once

#include "llm_tasks/provider.h"
#include "tools/cli/flags.h"
#include "tools/report/text.h"

/* Loads the peer that `word` names, and adds it to the choices of --provider. */
learning peer_learn(const char *word, size_t *index, fault *why);

/* Each loads its library, once and before any thread is pinned. NULL, with the cause, if it can't.
 */
const llm_provider *openvino_load(fault *why);
const llm_provider *libxsmm_load(fault *why);

/* Puts the cause in the case's note, and returns `status`. */
PRINTF_LIKE(3)
llm_status peer_decline(llm_case_info *info, llm_status status, const char *format, ...);

/* oneDNN as a provider. docs/tasks.md says what each one runs. */
#pragma once

#include "llm_tasks/provider.h"

/* `onednn` runs one primitive for each graph node; `onednn-fused` the best that oneDNN offers.
 *
 * Where a step can be expressed in several optimised ways, they time them and take the fastest; in
 * a quick setup, the first. For tests, the parameter "way" takes that one instead, counting round.
 */
extern const llm_provider onednn_provider, onednn_fused_provider;

/* Only where the linked oneDNN has the ukernel API. The build then defines AMX_MFU_UKERNEL. */
extern const llm_provider onednn_ukernel_provider;

/* One line for the user if the linked oneDNN is too old to be a fair peer; else NULL. */
const char *onednn_warning(void);

/* The providers that the command knows. */
#pragma once

#include "llm_tasks/provider.h"

/* In turn; NULL past the last. The first is this project's own, and the second its usual peer. */
const llm_provider *provider_at(size_t index);

/* One line for the user if the provider is not on its best footing; else NULL. */
const char *provider_warning(size_t index);

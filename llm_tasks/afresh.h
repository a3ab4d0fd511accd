/* Writing a step's activations as the step before it would leave them. */
#pragma once

#include <stddef.h>

/* Each of OpenMP's threads copies its share, so the lines end up dirty in their caches. */
void llm_write_afresh(void *to, const void *from, size_t bytes);

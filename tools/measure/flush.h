/* Makes memory cold, however large the caches are. */
#pragma once

#include <amx/base.h>

/* Evicts the regions from every cache of the machine, on OpenMP's default team. */
void flush_regions(const amx_region *regions, size_t count);

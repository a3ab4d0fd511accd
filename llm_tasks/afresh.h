/* Writing a step's activations as the step before it would leave them. */
#pragma once

#include <amx/engine.h>

/* Each of OpenMP's threads copies its share, so the lines end up dirty in their caches. */
void llm_write_afresh(void *to, const void *from, size_t bytes);

/* For a dry engine: reports the loads and stores of the observed thread's share. */
void llm_report_afresh(const amx_engine *engine, void *to, const void *from, size_t bytes);

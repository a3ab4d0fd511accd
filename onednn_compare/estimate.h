/* An upper estimate of the memory that preparing a case takes. */
#pragma once

#include "llm_tasks/provider.h"

uint64_t onednn_estimate_bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup,
                               bool fused);

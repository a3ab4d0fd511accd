/* The steps of each task at each layer. */
#pragma once

#include "onednn_compare/plan.h"

/* Builds the case into `plan`. Once its read stage has run, `outputs` hold the results. */
void onednn_build_case(onednn_plan *plan, const llm_data *data, amx_matrix outputs[LLM_MAX_GEMMS]);

/* Mamba's convolution and scan, which are the library's. oneDNN has no scan, and its convolution
 * carries no history from one token to the next. */
#pragma once

#include "onednn_compare/plan.h"

/* The plan's own cold copy of the data's operands. */
llm_ssm_operands onednn_mixer(onednn_plan *plan, const llm_data *data);

/* Both give rows of the context's compute type, or for the scan of `type`. */
amx_matrix onednn_convolve(onednn_plan *plan, amx_matrix in, const amx_conv *conv);
amx_matrix onednn_scan(onednn_plan *plan, const llm_problem *problem, const llm_ssm_operands *mixer,
                       amx_matrix gate, amx_type type);

/* The mixer's selections side by side, filled in when the result is read. */
amx_matrix onednn_selections(onednn_plan *plan, const llm_problem *problem,
                             const llm_ssm_operands *mixer);

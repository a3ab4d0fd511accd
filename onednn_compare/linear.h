/* A matmul with weights, in the fastest way that oneDNN has for it on this CPU. */
#pragma once

#include "onednn_compare/passes.h"

/* Float input has the context's compute type. At the kernel layer the result is the bare 32-bit
 * sums, and `epilogue` and `type` are unused. */
amx_matrix onednn_linear(onednn_plan *plan, const onednn_input *input,
                         const amx_plain_weights *weights, onednn_epilogue epilogue, amx_type type);

/* Writes a plan's matmul primitives in the words of benchdnn, oneDNN's own benchmark. */
#pragma once

#include "onednn_compare/call.h"

/* Takes a matmul that is about to become a timed step. */
void onednn_benchdnn_add(const onednn_call *call);

/* Of a whole plan, which owns the words. */
llm_benchdnn onednn_benchdnn_of(const onednn_plan *plan, amx_isa cap);

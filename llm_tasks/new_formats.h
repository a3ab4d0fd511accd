/* A weight format that has no drawing or reference of its own here runs on those of its file in the
 * library: its `quantize` and its `expand`. See docs/extending.md. */
#pragma once

#include "llm_tasks/draw.h"

static inline bool llm_format_is_new(amx_format format) { return format > AMX_FORMAT_INT4_A8; }

/* Gives weights that have their format and sizes their values and scales. */
void draw_by_quantizing(builder *b, uint64_t key, float rms, amx_plain_weights *weights);

/* The same weights as AMX_FORMAT_F32. If that cannot be done, the arena has failed. */
amx_plain_weights llm_expanded(llm_arena *arena, const amx_plain_weights *weights);

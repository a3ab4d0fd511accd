/* Attention at each layer. */
#pragma once

#include "onednn_compare/view.h"

enum {
    /* Each block of queries has its own packed keys and values. Past this many, they outgrow any
     * cache that the shared plain ones fit in. */
    ONEDNN_MOST_PACKED_BLOCKS = 32,
    ONEDNN_TALLEST_BLOCK = 256,
};

typedef struct {
    const llm_problem *problem;
    onednn_view queries;      /* [batch][heads][tokens][head_dim], in the compute type */
    onednn_view keys, values; /* [batch][kv_heads][context + tokens][head_dim], dense */
} onednn_attention;

/* Returns rows of merged heads: FP32 at the kernel layer, and else in the compute type. */
amx_matrix onednn_attend(onednn_plan *plan, const onednn_attention *attention);

/* The causal mask that is added to the scores of `count` queries from `first` on, against the keys
 * that the last of them sees. Its rows are there `repeats` times over. */
onednn_view onednn_causal_mask(onednn_plan *plan, const llm_problem *problem, size_t first,
                               size_t count, size_t repeats);

/* The graph API's SDPA, into a view shaped like the queries. Unsupported unless it fuses whole. */
void onednn_graph_sdpa(onednn_plan *plan, const onednn_attention *attention, onednn_view out);

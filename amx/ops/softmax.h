/* Attention's vector work: packing queries, the online softmax, and writing the result. */
#pragma once

#include "isa/target.h"
#include "ops/attention.h"

/* One item's rows against one block of its keys. */
typedef struct {
    amx_item item;
    size_t first_key, keys; /* whole blocks of the cache */
    bool first, last;       /* of the item */
    bool masked;            /* some row does not see some key */
    amx_item following;     /* whose queries are to be prefetched; else it has no rows */
    char *scores;           /* [32 keys][row] */
    amx_row_layout weights; /* the scores' exponentials, packed as the next product's A */
    amx_row_stats *stats;
    const amx_row_stats *earlier; /* those of the item's previous block, which may be the same */
} amx_score_block;

void BACKEND(amx_pack_queries)(const amx_attention_call *call, const amx_item *item, char *packed);

/* Turns the scores of the rows from `first` up to `end` into weights and statistics. */
void BACKEND(amx_softmax_rows)(const amx_attention_call *call, const amx_score_block *block,
                               size_t first, size_t end);

/* Multiplies each row of totals by its `shrink`. */
void BACKEND(amx_shrink_totals)(const amx_attention *plan, const amx_score_block *block,
                                char *totals);

/* Adds up the item's parts, which are `part_bytes` apart, and divides by the softmax's sums. */
void BACKEND(amx_write_attention)(const amx_attention_call *call, const amx_item *item,
                                  const char *totals, const amx_row_stats *stats, size_t parts);

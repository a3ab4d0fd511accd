/* An attention plan, and how its work is cut up.
 *
 * The query heads that share a KV head are rows of one product, token by token, so the cache is
 * read once for all of them. An item is a block of those rows, with the keys that they see or a
 * part of them. */
#pragma once

#include "core/tuning.h"
#include "ops/kv_cache.h"
#include "ops/matmul.h"

enum { MAX_KEY_PARTS = 64 };

struct amx_attention {
    const amx_engine *engine;
    amx_kv_shape shape;
    amx_attention_desc desc; /* with its scale filled in */
    amx_choice choice;
    amx_distances ahead;
    bool overlapped;    /* softmax runs between the products of the blocks before and after */
    size_t group, rows; /* query heads and query rows for each KV head */
    size_t block_rows, block_keys, blocks;
    size_t head_panels, head_steps;
    size_t most_parts;

    /* A thread's scratch, as offsets into it. Scores, weights and statistics come twice. */
    amx_row_layout queries, weights; /* with no data */
    size_t sums_panel;
    size_t scores_offset, scores_bytes, weights_offset, totals_offset, stats_offset, stats_bytes;
    size_t decoded_offset, scratch_bytes;
    amx_memory scratch;

    amx_memory parts; /* for each item of a split: its totals, then its statistics */
    size_t part_bytes;
    amx_memory loaded; /* every block's packed queries, after amx_attention_load */
    char description[128];
    amx_plan_tuning tuning;
};

typedef struct {
    amx_attention *plan;
    amx_attention_input input; /* with its defaults filled in */
    amx_output output;
    amx_row_layout to;
} amx_attention_call;

/* What the softmax knows of one row so far. */
typedef struct {
    _Alignas(64) float sums[16]; /* added up only at the end */
    float base;   /* a score at or near the largest, scaled to base 2: weights are relative to it */
    float shrink; /* what the totals of earlier blocks must be multiplied by */
} amx_row_stats;

typedef struct {
    size_t first, end;
} amx_range;

/* The keys that a token sees. */
static inline amx_range amx_visible_keys(const amx_attention_call *call, size_t token) {
    const amx_attention_desc *desc = &call->plan->desc;
    size_t after = call->input.position + token + 1;
    size_t first = desc->window != 0 && after > desc->window ? after - desc->window : 0;
    if (desc->products_only_block != 0) {
        size_t block_end = round_up(token + 1, desc->products_only_block);
        after = call->input.position + min_size(block_end, desc->tokens);
    }
    size_t end = desc->causal ? min_size(after, call->input.keys) : call->input.keys;
    return (amx_range){min_size(first, end), end};
}

typedef struct {
    size_t index; /* counts parts, then blocks, then heads, then sequences */
    size_t sequence, head, block;
    size_t first_row, rows;
    amx_range keys; /* in whole blocks of the cache; may be empty */
} amx_item;

/* Into how many parts each block's keys are split, so that all the threads have work. */
size_t amx_attention_parts(const amx_attention_call *call, size_t threads);

amx_item amx_attention_item(const amx_attention_call *call, size_t parts, size_t index);

/* A thread's items: neighbours, so that they share their keys, and of about equal cost in all. */
amx_range amx_attention_share(const amx_attention_call *call, size_t parts, size_t thread,
                              size_t threads);

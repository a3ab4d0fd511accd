/* The KV cache: [sequence][head][keys, values][block of 32 tokens][32 elements of the head], and
 * in each such piece one step of a BF16 panel.
 *
 * For Q K', a block of keys is a panel, and the head's elements are its depth. For P V, 32 of the
 * head's elements are a panel, and each block is a step of depth. So appending a token touches one
 * block, and both products load the cache as it is. */
#pragma once

#include "core/engine.h"
#include "kernels/job.h"

#include <amx/attention.h>

#define BLOCK_TOKENS ((size_t)32)

struct amx_kv_cache {
    const amx_engine *engine;
    amx_kv_shape shape;
    size_t block_bytes, side_bytes;
    amx_memory memory;
};

static inline char *amx_kv_head(const amx_kv_cache *cache, amx_kv_side side, size_t sequence,
                                size_t head) {
    return cache->memory.data +
           ((sequence * cache->shape.kv_heads + head) * 2 + side) * cache->side_bytes;
}

static inline amx_bf16 *amx_kv_element(const amx_kv_cache *cache, amx_kv_side side, char *head,
                                       size_t token, size_t element) {
    size_t column = (side == AMX_KEYS ? token : element) % 32;
    size_t depth = (side == AMX_KEYS ? element : token) % 32;
    char *piece =
        head + token / BLOCK_TOKENS * cache->block_bytes + element / 32 * PANEL_STEP_BYTES;
    return (amx_bf16 *)(piece + column / HALF_WIDTH * HALF_BYTES + depth / 2 * STEP_BYTES) +
           column % HALF_WIDTH * 2 + depth % 2;
}

/* Checks that `rows` rows, `tokens` to a sequence, fit in the cache from `position` on. */
amx_status amx_kv_check_room(const amx_kv_cache *cache, size_t rows, size_t tokens,
                             size_t position);

/* Writes a vector of one token into the KV cache. */
#pragma once

#include "isa/vec.h"
#include "ops/kv_cache.h"

/* n elements of a head, from `element` on. */
ALWAYS_INLINE void kv_store(const amx_kv_cache *cache, amx_kv_side side, char *head, size_t token,
                            size_t element, vf v, size_t n) {
    if (n == LANES && element % LANES == 0) {
        amx_bf16 *to = amx_kv_element(cache, side, head, token, element);
        if (side == AMX_KEYS) {
            vf_store_bf16_down(to, v);
        } else {
            vf_store_bf16_spaced(to, v);
        }
        return;
    }
    amx_bf16 values[LANES];
    vf_store_bf16(values, v, LANES);
    for (size_t i = 0; i < n; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): n is at most LANES */
        *amx_kv_element(cache, side, head, token, element + i) = values[i];
    }
}

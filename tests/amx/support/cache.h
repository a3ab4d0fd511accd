/* A KV cache beside a plain copy of what it should hold. */
#pragma once

#include "engines.h"
#include "reference.h"

typedef struct {
    amx_kv_shape shape;
    amx_kv_cache *cache;
    reference sides[2]; /* by amx_kv_side: batch * capacity rows of kv_heads * head_dim */
} test_cache;

test_cache cache_new(const amx_engine *engine, const amx_kv_shape *shape);
/* Writes random keys and values, below `magnitude`, on the case's team. */
void cache_write_random(const test_case *test, const test_cache *cache, size_t position,
                        size_t tokens, float magnitude);
/* Puts batch * tokens rows into the plain copy alone. */
void cache_expect(const test_cache *cache, amx_kv_side side, size_t position,
                  const reference *rows);
/* Reads these tokens back, and compares them with the plain copy. */
void require_cache(const test_cache *cache, size_t position, size_t tokens);

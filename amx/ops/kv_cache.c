#include "ops/kv_cache.h"

#include "core/backend.h"
#include "ops/rows.h"

#include <stdlib.h>

amx_status amx_kv_cache_create(const amx_engine *engine, const amx_kv_shape *shape,
                               amx_kv_cache **cache) {
    if (engine == NULL || shape == NULL || cache == NULL) {
        return amx_refuse("a cache needs an engine, a shape and somewhere to be put");
    }
    *cache = NULL;
    AMX_TRY(CHECK_RESERVED(shape));
    if (shape->batch == 0 || shape->kv_heads == 0 || shape->capacity == 0) {
        return amx_refuse("a cache of %zu sequences, %zu heads and %zu tokens is empty",
                          shape->batch, shape->kv_heads, shape->capacity);
    }
    if (shape->head_dim == 0 || shape->head_dim > AMX_MAX_HEAD_DIM) {
        return amx_refuse("a head size of %zu is not from 1 to %d", shape->head_dim,
                          AMX_MAX_HEAD_DIM);
    }
    amx_kv_cache *made = amx_new(sizeof *made);
    if (made == NULL) {
        return AMX_ERROR_MEMORY;
    }
    made->engine = engine;
    made->shape = *shape;
    made->block_bytes = divide_up(shape->head_dim, 32) * PANEL_STEP_BYTES;
    made->side_bytes = checked_mul(divide_up(shape->capacity, BLOCK_TOKENS), made->block_bytes);
    size_t sides = checked_mul(checked_mul(shape->batch, shape->kv_heads), 2);
    amx_status status =
        amx_allocate_zeroed(engine, checked_mul(sides, made->side_bytes), &made->memory);
    if (status != AMX_OK) {
        free(made);
        return status;
    }
    *cache = made;
    return AMX_OK;
}

void amx_kv_cache_destroy(amx_kv_cache *cache) {
    if (cache != NULL) {
        amx_release(cache->engine, &cache->memory);
        free(cache);
    }
}

amx_region amx_kv_cache_region(const amx_kv_cache *cache) {
    return (amx_region){cache->memory.data, cache->memory.bytes};
}

amx_status amx_kv_check_room(const amx_kv_cache *cache, size_t rows, size_t tokens,
                             size_t position) {
    if (checked_mul(tokens, cache->shape.batch) != rows) {
        return amx_refuse("%zu rows are not %zu tokens for each of the cache's %zu sequences", rows,
                          tokens, cache->shape.batch);
    }
    if (checked_add(position, tokens) > cache->shape.capacity) {
        return amx_refuse("%zu tokens from position %zu do not fit in a cache of %zu", tokens,
                          position, cache->shape.capacity);
    }
    return AMX_OK;
}

static amx_status check_rows(const amx_kv_cache *cache, amx_kv_side side, size_t position,
                             const amx_matrix *rows, amx_matrix *checked) {
    if (cache == NULL || (side != AMX_KEYS && side != AMX_VALUES)) {
        return amx_refuse("there is no such cache, or no such side of it");
    }
    AMX_TRY(amx_check_matrix("the tokens", rows, checked));
    size_t width = cache->shape.kv_heads * cache->shape.head_dim;
    if (rows->type != AMX_BF16 || rows->columns != width) {
        return amx_refuse("the cache takes bf16 rows of %zu, and not %s rows of %zu", width,
                          amx_type_name(rows->type), rows->columns);
    }
    return amx_kv_check_room(cache, rows->rows, rows->rows / cache->shape.batch, position);
}

amx_status amx_kv_cache_write(amx_kv_cache *cache, amx_kv_side side, size_t position,
                              const amx_matrix *rows, const amx_team *team) {
    amx_rows_call call = {.cache = cache, .side = side, .position = position};
    AMX_TRY(check_rows(cache, side, position, rows, &call.in));
    return amx_parallel(cache->engine, team, amx_worth_threads(rows->rows, rows->columns),
                        cache->engine->backend->write_cache, &call);
}

amx_status amx_kv_cache_read(const amx_kv_cache *cache, amx_kv_side side, size_t position,
                             const amx_matrix *rows) {
    amx_matrix out;
    AMX_TRY(check_rows(cache, side, position, rows, &out));
    size_t tokens = out.rows / cache->shape.batch;
    for (size_t row = 0; row < out.rows; row++) {
        amx_bf16 *to = (amx_bf16 *)amx_matrix_row(&out, row);
        for (size_t head = 0; head < cache->shape.kv_heads; head++) {
            char *base = amx_kv_head(cache, side, row / tokens, head);
            for (size_t i = 0; i < cache->shape.head_dim; i++) {
                *to++ = *amx_kv_element(cache, side, base, position + row % tokens, i);
            }
        }
    }
    return AMX_OK;
}

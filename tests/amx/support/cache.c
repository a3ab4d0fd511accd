#include "cache.h"
#include "matrix.h"
#include "random.h"

test_cache cache_new(const amx_engine *engine, const amx_kv_shape *shape) {
    describe("cache(batch=%zu kv_heads=%zu head_dim=%zu capacity=%zu)", shape->batch,
             shape->kv_heads, shape->head_dim, shape->capacity);
    test_cache cache = {.shape = *shape};
    require_ok(amx_kv_cache_create(engine, shape, &cache.cache));
    for (size_t side = 0; side < 2; side++) {
        cache.sides[side] =
            reference_new(shape->batch * shape->capacity, shape->kv_heads * shape->head_dim);
    }
    return cache;
}

static approx *copy_row(const test_cache *cache, amx_kv_side side, size_t position,
                        const reference *rows, size_t row) {
    const size_t tokens = rows->rows / cache->shape.batch;
    return reference_at(&cache->sides[side],
                        row / tokens * cache->shape.capacity + position + row % tokens, 0);
}

void cache_expect(const test_cache *cache, amx_kv_side side, size_t position,
                  const reference *rows) {
    for (size_t row = 0; row < rows->rows; row++) {
        memcpy(copy_row(cache, side, position, rows, row), reference_at(rows, row, 0),
               rows->columns * sizeof(approx));
    }
}

typedef struct {
    amx_kv_cache *cache;
    amx_kv_side side;
    size_t position;
    const amx_matrix *rows;
} write_call;

static amx_status call_write(void *context, const amx_team *team) {
    const write_call *call = context;
    return amx_kv_cache_write(call->cache, call->side, call->position, call->rows, team);
}

void cache_write_random(const test_case *test, const test_cache *cache, size_t position,
                        size_t tokens, float magnitude) {
    for (amx_kv_side side = AMX_KEYS; tokens > 0 && side <= AMX_VALUES; side++) {
        const amx_matrix rows =
            matrix_new(AMX_BF16, cache->shape.batch * tokens, cache->sides[side].columns);
        for (size_t i = 0; i < rows.rows * rows.columns; i++) {
            matrix_set(&rows, i / rows.columns, i % rows.columns, magnitude * random_float());
        }
        run_on_team(test, call_write, &(write_call){cache->cache, side, position, &rows});
        const reference values = matrix_values(&rows);
        cache_expect(cache, side, position, &values);
    }
}

void require_cache(const test_cache *cache, size_t position, size_t tokens) {
    for (amx_kv_side side = AMX_KEYS; side <= AMX_VALUES; side++) {
        const reference expected =
            reference_new(cache->shape.batch * tokens, cache->sides[side].columns);
        for (size_t row = 0; row < expected.rows; row++) {
            memcpy(reference_at(&expected, row, 0), copy_row(cache, side, position, &expected, row),
                   expected.columns * sizeof(approx));
        }
        const amx_matrix rows = matrix_new(AMX_BF16, expected.rows, expected.columns);
        require_ok(amx_kv_cache_read(cache->cache, side, position, &rows));
        require_matrix(side == AMX_KEYS ? "keys" : "values", &rows, &expected);
    }
}

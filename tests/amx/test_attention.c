#include "support/cache.h"
#include "support/guard.h"
#include "support/properties.h"
#include "support/random.h"

PROPERTY(random_shapes, attention_is_right, 18, 2)

static void widest_head(const test_case *test) {
    const size_t tokens = native_or_emulated(40, 5);
    attention_of_shape_is_right(
        test, &(attention_shape){.cache = {.batch = 1,
                                           .kv_heads = 1,
                                           .head_dim = AMX_MAX_HEAD_DIM - one_in(2),
                                           .capacity = tokens + 30},
                                 .desc = {.heads = 2, .tokens = tokens, .causal = true},
                                 .position = 30});
}

/* One KV head leaves the threads nothing to share but the context. */
static void long_decode(const test_case *test) {
    const size_t context = random_between(1, 3) * native_or_emulated(1000, 200) + random_size(64);
    const size_t batch = (size_t)PICK(1, 1, 2), heads = (size_t)PICK(1, 4, 7);
    const size_t head_dim = is_emulated() ? 24 : (size_t)PICK(64, 80, 128);
    attention_of_shape_is_right(
        test,
        &(attention_shape){
            .cache = {.batch = batch, .kv_heads = 1, .head_dim = head_dim, .capacity = context + 1},
            .desc = {.heads = heads,
                     .tokens = 1,
                     .causal = true,
                     .window = one_in(3) ? random_size(context) : 0},
            .position = context});
}

/* The later queries' windows have left all keys behind, in some cases those of every query. */
static void masked_rows(const test_case *test) {
    const size_t position = (size_t)PICK(0, 30, 100), tokens = (size_t)PICK(1, 70, 70);
    attention_of_shape_is_right(
        test,
        &(attention_shape){.cache = {.batch = 1, .kv_heads = 1, .head_dim = 16, .capacity = 170},
                           .desc = {.heads = 2, .tokens = tokens, .causal = true, .window = 8},
                           .position = position,
                           .keys = 20});
}

/* Most rows begin with whole blocks that are masked. */
static void narrow_window(const test_case *test) {
    attention_of_shape_is_right(
        test,
        &(attention_shape){.cache = {.batch = 1, .kv_heads = 1, .head_dim = 16, .capacity = 640},
                           .desc = {.heads = 1, .tokens = 640, .causal = true, .window = 10}});
}

static void products_alone(const test_case *test) {
    const size_t block = (size_t)PICK(32, 64), position = (size_t)PICK(0, 64);
    const size_t tokens = random_size(native_or_emulated(150, 70)), head_dim = random_size(40);
    attention_of_shape_is_right(test, &(attention_shape){.cache = {.batch = 1,
                                                                   .kv_heads = 1,
                                                                   .head_dim = head_dim,
                                                                   .capacity = position + tokens},
                                                         .desc = {.heads = 2,
                                                                  .tokens = tokens,
                                                                  .causal = !one_in(3),
                                                                  .products_only_block = block},
                                                         .position = position});
}

PROPERTY(heads_of_512, widest_head, 3, 2, .defaults_only = true)
PROPERTY(decode_over_a_long_context, long_decode, 9, 2, .defaults_only = true)
PROPERTY(fully_masked_rows_give_zeros, masked_rows, 18, 2, .defaults_only = true)
PROPERTY(window_of_10_in_640_tokens, narrow_window, 6, 2, .defaults_only = true)
PROPERTY(products_without_the_softmax, products_alone, 12, 2, .defaults_only = true)

static void cache_keeps_tokens(const test_case *test) {
    amx_kv_shape shape = {.batch = random_between(1, 3)};
    shape.kv_heads = random_between(1, 3);
    shape.head_dim = random_size(70);
    shape.capacity = random_size(native_or_emulated(100, 40));
    const test_cache cache = cache_new(test->engine, &shape);
    require(amx_kv_cache_region(cache.cache).bytes >=
            2 * shape.batch * shape.kv_heads * shape.head_dim * shape.capacity * sizeof(amx_bf16));
    for (size_t writes = 0; writes < 3; writes++) { /* what none of them covers reads as zero */
        const size_t tokens = random_size(shape.capacity);
        cache_write_random(test, &cache, random_between(0, shape.capacity - tokens), tokens, 1);
    }
    const size_t first = random_between(0, shape.capacity - 1);
    require_cache(&cache, first, shape.capacity - first);
    require_cache(&cache, 0, shape.capacity);
    amx_kv_cache_destroy(cache.cache);
}

PROPERTY(cache_round_trip, cache_keeps_tokens, 24, 2, .defaults_only = true)

static size_t scratch_bytes(const amx_engine *engine, size_t tokens, size_t capacity) {
    amx_kv_cache *cache = NULL;
    amx_attention *plan = NULL;
    require_ok(amx_kv_cache_create(
        engine, &(amx_kv_shape){.batch = 1, .kv_heads = 1, .head_dim = 16, .capacity = capacity},
        &cache));
    const size_t before = guard_record.live_bytes;
    require_ok(amx_attention_create(
        engine, cache, &(amx_attention_desc){.heads = 4, .tokens = tokens, .causal = true}, &plan));
    const size_t bytes = guard_record.live_bytes - before;
    amx_attention_destroy(plan);
    amx_kv_cache_destroy(cache);
    return bytes;
}

static void scratch_is_bounded(const test_case *test) {
    const size_t small = scratch_bytes(test->engine, 1024, 1024);
    require(scratch_bytes(test->engine, 1024, 16384) == small);
    require(scratch_bytes(test->engine, 16384, 16384) <= 16 * small);
}

PROPERTY(scratch_does_not_grow_with_the_keys, scratch_is_bounded, 2, 1, .defaults_only = true,
         .untuned = true)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_shapes),
        cmocka_unit_test(heads_of_512),
        cmocka_unit_test(decode_over_a_long_context),
        cmocka_unit_test(fully_masked_rows_give_zeros),
        cmocka_unit_test(window_of_10_in_640_tokens),
        cmocka_unit_test(products_without_the_softmax),
        cmocka_unit_test(cache_round_trip),
        cmocka_unit_test(scratch_does_not_grow_with_the_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

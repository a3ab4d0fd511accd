#include "cache.h"
#include "operands.h"
#include "properties.h"
#include "random.h"
#include "weights.h"

enum { QUERY, KEY, VALUE, PARTS };

void qkv_matmul_is_right(const test_case *test) {
    const size_t head_dim = 2 * random_size(one_in(8) ? native_or_emulated(256, 64) : 40);
    const size_t kv_heads = head_dim > 48 ? 1 : random_between(1, 2);
    const size_t heads = kv_heads * random_between(1, 2);
    const size_t batch = random_between(1, 3);
    const size_t tokens = random_size(native_or_emulated(70, 40) / batch);
    const size_t m = batch * tokens, k = random_size(native_or_emulated(100, 50));
    const size_t present = one_in(2) ? 7 : random_between(1, 7); /* a bit for each part */
    describe("heads=%zu parts=%zu", heads, present);

    amx_rope rope = random_rope(head_dim, tokens);
    if (one_in(5)) {
        rope.cos = rope.sin = NULL;
    }
    const size_t capacity = rope.position + tokens + (size_t)PICK(0, 1, 40);
    const test_cache cache = cache_new(test->engine, &(amx_kv_shape){.batch = batch,
                                                                     .kv_heads = kv_heads,
                                                                     .head_dim = head_dim,
                                                                     .capacity = capacity});
    cache_write_random(test, &cache, 0, capacity, 1); /* the other tokens must survive */

    const amx_format format = random_format(test->engine);
    amx_plain_weights plain[PARTS] = {weights_random(format, heads * head_dim, k)};
    const test_input in =
        input_random(test->engine, &plain[QUERY], random_input_type(format), m, k);
    const amx_plain_weights *given[PARTS] = {NULL};
    reference expected[PARTS];
    for (size_t part = QUERY; part < PARTS; part++) {
        if (part != QUERY) {
            plain[part] = weights_like(&plain[QUERY], kv_heads * head_dim);
        }
        given[part] = present >> part & 1 ? &plain[part] : NULL;
        expected[part] = reference_linear(&in.values, &plain[part]);
        if (part != VALUE) {
            reference_rope(&expected[part], &rope);
        }
        if (part != QUERY && given[part]) {
            cache_expect(&cache, part == KEY ? AMX_KEYS : AMX_VALUES, rope.position,
                         &expected[part]);
        }
    }

    test_output out = output_new(random_float_type(), m, heads * head_dim);
    out.output.rope = rope;
    out.output.data = given[QUERY] ? out.output.data : NULL;
    out.output.cache = given[KEY] || given[VALUE] ? cache.cache : NULL;
    amx_weights *weights = NULL;
    require_ok(amx_weights_pack_qkv(test->engine, given[QUERY], given[KEY], given[VALUE], head_dim,
                                    &weights));
    amx_matmul *plan = plan_matmul(test->engine, weights, m, in.type);
    run_matmul(test, plan, &in.input, weights, &out.output);
    if (given[QUERY]) {
        require_matrix("queries", &out.matrix, &expected[QUERY]);
    }
    require_cache(&cache, 0, capacity);
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
    amx_kv_cache_destroy(cache.cache);
}

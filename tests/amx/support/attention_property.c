#include "cache.h"
#include "guard.h"
#include "operands.h"
#include "properties.h"
#include "random.h"

#include <math.h>

/* Probabilities are rounded to BF16 for the second product; their sum may or may not be. */
static const double PROBABILITY_ERROR = 2 * 0x1p-8;

typedef struct {
    const attention_shape *shape;
    const test_cache *cache;
    size_t keys;
    double *weights; /* scratch, one for each key */
} attention_reference;

/* The keys from `first` up to `end` are those that a query sees. */
typedef struct {
    size_t first, end;
} key_range;

static key_range visible_keys(const attention_reference *from, size_t token) {
    const amx_attention_desc *desc = &from->shape->desc;
    const size_t block = desc->products_only_block ? desc->products_only_block : 1;
    const size_t after = from->shape->position + (token / block + 1) * block;
    return (key_range){desc->window && after > desc->window ? after - desc->window : 0,
                       desc->causal && after < from->keys ? after : from->keys};
}

static void softmax(double *weights, key_range seen, double scale) {
    double highest = -INFINITY, total = 0;
    for (size_t key = seen.first; key < seen.end; key++) {
        highest = fmax(highest, weights[key] * scale);
    }
    for (size_t key = seen.first; key < seen.end; key++) {
        total += weights[key] = exp(weights[key] * scale - highest);
    }
    for (size_t key = seen.first; key < seen.end; key++) {
        weights[key] /= total;
    }
}

static void attend(const attention_reference *from, size_t row, size_t head, const approx *query,
                   approx *out) {
    const amx_attention_desc *desc = &from->shape->desc;
    const amx_kv_shape *cache = &from->shape->cache;
    const size_t size = cache->head_dim, first_row = row / desc->tokens * cache->capacity;
    const size_t column = head / (desc->heads / cache->kv_heads) * size;
    const key_range seen = visible_keys(from, row % desc->tokens);
    for (size_t key = seen.first; key < seen.end; key++) {
        const approx *k = reference_at(&from->cache->sides[AMX_KEYS], first_row + key, column);
        double score = 0;
        for (size_t i = 0; i < size; i++) {
            score += query[i].value * k[i].value;
        }
        from->weights[key] = score;
    }
    if (!desc->products_only_block) {
        softmax(from->weights, seen, desc->scale != 0 ? desc->scale : 1 / sqrt((double)size));
    }
    for (size_t key = seen.first; key < seen.end; key++) {
        const approx *v = reference_at(&from->cache->sides[AMX_VALUES], first_row + key, column);
        for (size_t i = 0; i < size; i++) {
            const double term = from->weights[key] * v[i].value;
            out[i].value += term;
            out[i].error += PROBABILITY_ERROR * fabs(term) + 0x1p-24;
        }
    }
}

static reference reference_attention(const attention_reference *from, const amx_matrix *queries) {
    const reference values = matrix_values(queries);
    const reference out = reference_new(values.rows, values.columns);
    for (size_t row = 0; row < out.rows; row++) {
        for (size_t head = 0; head < from->shape->desc.heads; head++) {
            const size_t column = head * from->shape->cache.head_dim;
            attend(from, row, head, reference_at(&values, row, column),
                   reference_at(&out, row, column));
        }
    }
    return out;
}

typedef struct {
    amx_attention *plan;
    const amx_attention_input *input;
    const amx_output *output;
} attention_call;

static amx_status call_attention(void *context, const amx_team *team) {
    const attention_call *call = context;
    return amx_attention_run(call->plan, call->input, call->output, team);
}

void attention_of_shape_is_right(const test_case *test, const attention_shape *shape) {
    const amx_attention_desc *desc = &shape->desc;
    const size_t keys = shape->keys ? shape->keys : shape->position + desc->tokens;
    describe("heads=%zu tokens=%zu scale=%g causal=%d window=%zu position=%zu keys=%zu",
             desc->heads, desc->tokens, desc->scale, desc->causal, desc->window, shape->position,
             shape->keys);
    const test_cache cache = cache_new(test->engine, &shape->cache);
    /* Scores of a few units make a few keys matter, so that one wrong key shows. What lies past the
     * last key is huge, and must not show. */
    cache_write_random(test, &cache, 0, keys, 6);
    if (!desc->products_only_block) {
        cache_write_random(test, &cache, keys, shape->cache.capacity - keys, 1e20F);
    }
    const amx_matrix queries = matrix_random(AMX_BF16, shape->cache.batch * desc->tokens,
                                             desc->heads * shape->cache.head_dim);
    const reference expected = reference_attention(
        &(attention_reference){shape, &cache, keys, GUARDED(double, keys)}, &queries);

    amx_attention *plan = NULL;
    require_ok(amx_attention_create(test->engine, cache.cache, desc, &plan));
    describe("[%s]", amx_attention_describe(plan));
    require(amx_kernel_find(amx_attention_kernel(plan)) != NULL);
    amx_attention_input input = {.queries = queries.data,
                                 .stride = queries.stride,
                                 .position = shape->position,
                                 .keys = shape->keys,
                                 .cache = cache.cache};
    if (one_in(5)) {
        describe("loaded");
        require_ok(amx_attention_load(plan, queries.data, queries.stride));
        input.queries = NULL;
    }
    /* A plan's second run finds its scratch used. */
    for (size_t runs = one_in(4) ? 2 : 1; runs > 1; runs--) {
        const test_output out = output_new(AMX_BF16, expected.rows, expected.columns);
        run_on_team(test, call_attention, &(attention_call){plan, &input, &out.output});
        require_matrix("first output", &out.matrix, &expected);
    }
    if (one_in(4)) {
        next_matmul next = next_matmul_new(test->engine, expected.rows, expected.columns);
        run_on_team(test, call_attention,
                    &(attention_call){plan, &input, &(amx_output){.into = next.plan}});
        next_matmul_finish(test, &next, &expected);
    } else {
        const test_output out = output_new(random_float_type(), expected.rows, expected.columns);
        run_on_team(test, call_attention, &(attention_call){plan, &input, &out.output});
        require_matrix("output", &out.matrix, &expected);
    }
    amx_attention_destroy(plan);
    amx_kv_cache_destroy(cache.cache);
}

void attention_is_right(const test_case *test) {
    attention_shape shape = {0};
    const bool wide = one_in(8);
    shape.cache.head_dim = random_size(wide ? AMX_MAX_HEAD_DIM : native_or_emulated(80, 40));
    shape.cache.batch = wide ? 1 : (size_t)PICK(1, 1, 2);
    shape.cache.kv_heads = wide ? 1 : (size_t)PICK(1, 1, 2);
    shape.desc.heads = shape.cache.kv_heads * (size_t)PICK(1, 1, 2, 3);
    const size_t most = native_or_emulated(140, 70) / (wide ? 3 : 1);
    shape.desc.tokens = random_size(most / shape.cache.batch / shape.cache.kv_heads);
    shape.position = one_in(3) ? 0 : random_size(most / 2);
    shape.desc.causal = !one_in(4);
    shape.desc.window = shape.desc.causal && one_in(3) ? random_size(most) : 0;
    shape.desc.scale = one_in(3) ? (float)PICK(1, 3, 40) / 16 : 0;
    const size_t end = shape.position + shape.desc.tokens;
    shape.cache.capacity = end + (size_t)PICK(0, 0, 1, 40);
    shape.keys = one_in(3) ? random_size(shape.cache.capacity) : 0;
    attention_of_shape_is_right(test, &shape);
}

/* The allocator refuses each of its calls in turn. */
#include "support/guard.h"
#include "support/matrix.h"
#include "support/properties.h"
#include "support/weights.h"

enum { TOKENS = 20, SIZE = 32, HEAD_DIM = 16 };

typedef struct {
    amx_engine *engine;
    amx_weights *plain, *gated, *qkv;
    amx_matmul *matmul;
    amx_mlp *mlp;
    amx_kv_cache *cache;
    amx_attention *attention;
} objects;

/* Stops at the first failure. */
static amx_status create_all(const amx_engine_options *options, const amx_plain_weights *w,
                             const amx_matrix *queries, objects *o) {
    amx_status status;
    (void)((status = amx_engine_create(options, &o->engine)) ||
           (status = amx_weights_pack(o->engine, w, &o->plain)) ||
           (status = amx_weights_pack_gated(o->engine, w, w, &o->gated)) ||
           (status = amx_weights_pack_qkv(o->engine, w, w, w, HEAD_DIM, &o->qkv)) ||
           (status = amx_matmul_create(o->engine, o->qkv, TOKENS, AMX_BF16, &o->matmul)) ||
           (status = amx_mlp_create(o->engine, &(amx_mlp_weights){.up = o->gated, .down = o->plain},
                                    TOKENS, &o->mlp)) ||
           (status = amx_kv_cache_create(
                o->engine, &(amx_kv_shape){1, SIZE / HEAD_DIM, HEAD_DIM, TOKENS}, &o->cache)) ||
           (status = amx_attention_create(
                o->engine, o->cache,
                &(amx_attention_desc){.heads = SIZE / HEAD_DIM, .tokens = TOKENS},
                &o->attention)) ||
           (status = amx_attention_load(o->attention, queries->data, queries->stride)) ||
           (status = amx_attention_load(o->attention, queries->data, queries->stride)));
    return status;
}

/* Each takes NULL, as free does. */
static void destroy_all(const objects *o) {
    amx_attention_destroy(o->attention);
    amx_kv_cache_destroy(o->cache);
    amx_mlp_destroy(o->mlp);
    amx_matmul_destroy(o->matmul);
    amx_weights_destroy(o->qkv);
    amx_weights_destroy(o->gated);
    amx_weights_destroy(o->plain);
    amx_engine_destroy(o->engine);
}

static void survives_every_refusal(const test_case *test) {
    const amx_plain_weights plain = weights_random(random_format(test->engine), SIZE, SIZE);
    const amx_matrix queries = matrix_random(AMX_BF16, TOKENS, SIZE);
    const size_t held = guard_record.live_bytes;
    size_t refusals = 0;
    for (bool refused = true; refused; refusals += refused) {
        guard_record.calls = 0;
        guard_record.refuse_call = refusals + 1;
        objects created = {0};
        const amx_status status = create_all(&test->options, &plain, &queries, &created);
        refused = guard_record.calls >= guard_record.refuse_call;
        require_status(status, refused ? AMX_ERROR_MEMORY : AMX_OK);
        destroy_all(&created);
        require(guard_record.live_bytes == held);
    }
    require(refusals >= sizeof(objects) / sizeof(void *)); /* each object asked at least once */
}

PROPERTY(every_refusal_is_an_error_and_no_leak, survives_every_refusal, 6, 1, .defaults_only = true)

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_refusal_is_an_error_and_no_leak)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A caller's mistakes get a status and a cause, and leave memory alone. Each test first shows that
 * its arguments are good, and then spoils one field at a time. */
#include "support/guard.h"
#include "support/operands.h"
#include "support/weights.h"

enum { M = 6, N = 32, K = 32, HEAD_DIM = 16, CAPACITY = 8 };

static const size_t HUGE_SIZE = SIZE_MAX / 2 + 2; /* twice this wraps to 2 */

static amx_engine *engine;
static amx_matrix in, out;
static amx_plain_weights plain;
static amx_weights *weights;
static amx_kv_cache *cache;

/* Makes the call with `object.change`, and undoes that. */
#define WITH(object, change, call, status)                                                         \
    do {                                                                                           \
        const __typeof__(object) saved = (object);                                                 \
        (object).change;                                                                           \
        require_status_at(__FILE__, __LINE__, #change, call, AMX_ERROR_##status);                  \
        (object) = saved;                                                                          \
    } while (0)
#define REFUSED(call) require_status(call, AMX_ERROR_ARGUMENT)

static amx_matrix dense(amx_type type, size_t rows, size_t columns) {
    const size_t bytes = rows * columns * amx_type_size(type);
    return (amx_matrix){type, memset(guard_alloc(bytes, 4), 0, bytes), rows, columns, 0};
}

static int set_up(void **state) {
    (void)state;
    engine = begin_plain_case("errors", AMX_ISA_AUTO);
    in = dense(AMX_BF16, M, K);
    out = dense(AMX_BF16, M, N);
    plain = (amx_plain_weights){.n = N, .k = K, .values = dense(AMX_BF16, N, K).data};
    weights = pack(engine, &plain);
    require_ok(amx_kv_cache_create(
        engine,
        &(amx_kv_shape){
            .batch = 1, .kv_heads = N / HEAD_DIM, .head_dim = HEAD_DIM, .capacity = CAPACITY},
        &cache));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    amx_kv_cache_destroy(cache);
    amx_weights_destroy(weights);
    amx_engine_destroy(engine);
    guard_finish();
    return 0;
}

TEST(engine_options) {
    amx_engine *made = NULL;
    amx_engine_options options = {0};
    REFUSED(amx_engine_create(&options, NULL));
    WITH(options, threads = -1, amx_engine_create(&options, &made), ARGUMENT);
    WITH(options, isa = (amx_isa)99, amx_engine_create(&options, &made), ARGUMENT);
    WITH(options, allocator.allocate = guard_allocator().allocate,
         amx_engine_create(&options, &made), ARGUMENT);
    WITH(options, kernel = "no-such-kernel", amx_engine_create(&options, &made), ARGUMENT);
    require(strstr(amx_last_error(), "no-such-kernel") && made == NULL);
    REFUSED(amx_engine_set(engine, NULL, 1));
}

TEST(plain_weights) {
    amx_weights *made = NULL;
    REFUSED(amx_weights_pack(NULL, &plain, &made));
    REFUSED(amx_weights_pack(engine, NULL, &made));
    REFUSED(amx_weights_pack(engine, &plain, NULL));
    REFUSED(amx_weights_quantize(NULL, 0, &plain));
    REFUSED(amx_weights_quantize(dense(AMX_F32, N, K).data, K - 1, &plain));
#define PACK amx_weights_pack(engine, &plain, &made)
    WITH(plain, n = 0, PACK, ARGUMENT);
    WITH(plain, k = 0, PACK, ARGUMENT);
    WITH(plain, values = NULL, PACK, ARGUMENT);
    WITH(plain, stride = K - 1, PACK, ARGUMENT);
    WITH(plain, format = (amx_format)99, PACK, ARGUMENT);
    WITH(plain, n = HUGE_SIZE, PACK, SIZE);
    WITH(plain, n = SIZE_MAX, PACK, SIZE);
    WITH(plain, k = HUGE_SIZE, PACK, SIZE);
    WITH(plain, stride = HUGE_SIZE, PACK, SIZE);

    plain.format = AMX_FORMAT_INT4;
    plain.scales = dense(AMX_BF16, N, 1).data;
    amx_weights_destroy(pack(engine, &plain));
    WITH(plain, scales = NULL, PACK, ARGUMENT);
    WITH(plain, group = 48, PACK, ARGUMENT);
    WITH(plain, stride = K + 1, PACK, ARGUMENT);
    WITH(plain, transposed = true, PACK, ARGUMENT);
    require(made == NULL);
}

TEST(f32_weights_on_tiles) {
    amx_engine *model = NULL;
    amx_weights *made = NULL;
    require_ok(amx_engine_create(&(amx_engine_options){.isa = AMX_ISA_MODEL}, &model));
    plain.values = dense(AMX_F32, N, K).data;
    WITH(plain, format = AMX_FORMAT_F32, amx_weights_pack(model, &plain, &made), UNSUPPORTED);
    amx_engine_destroy(model);
}

TEST(joined_weights) {
    amx_weights *made = NULL;
    amx_plain_weights other = plain;
    REFUSED(amx_weights_pack_gated(engine, &plain, NULL, &made));
    WITH(other, n = N / 2, amx_weights_pack_gated(engine, &plain, &other, &made), ARGUMENT);
    WITH(other, format = AMX_FORMAT_S8, amx_weights_pack_gated(engine, &plain, &other, &made),
         ARGUMENT);
    REFUSED(amx_weights_pack_qkv(engine, NULL, NULL, NULL, HEAD_DIM, &made));
    REFUSED(amx_weights_pack_qkv(engine, &plain, NULL, NULL, 0, &made));
    REFUSED(amx_weights_pack_qkv(engine, &plain, NULL, NULL, 1, &made));
    REFUSED(amx_weights_pack_qkv(engine, &plain, NULL, NULL, 12, &made));
    WITH(other, k = K / 2, amx_weights_pack_qkv(engine, &plain, &other, NULL, HEAD_DIM, &made),
         ARGUMENT);
    require(made == NULL);
}

TEST(matmul_plans) {
    amx_matmul *made = NULL;
    REFUSED(amx_matmul_create(engine, NULL, M, AMX_BF16, &made));
    REFUSED(amx_matmul_create(engine, weights, 0, AMX_BF16, &made));
    REFUSED(amx_matmul_create(engine, weights, M, AMX_U8, &made));
    REFUSED(amx_matmul_create(engine, weights, M, AMX_S32, &made));
    require_status(amx_matmul_create(engine, weights, HUGE_SIZE, AMX_BF16, &made), AMX_ERROR_SIZE);
    require_status(amx_matmul_create(engine, weights, SIZE_MAX, AMX_BF16, &made), AMX_ERROR_SIZE);
    require_status(amx_matmul_create(engine, weights, (size_t)1 << 40, AMX_BF16, &made),
                   AMX_ERROR_MEMORY);

    amx_mlp *mlp = NULL;
    plain.k = K / 2;
    amx_weights *narrow = pack(engine, &plain);
    amx_mlp_weights both = {.up = weights, .down = weights};
    WITH(both, down = NULL, amx_mlp_create(engine, &both, M, &mlp), ARGUMENT);
    WITH(both, down = narrow, amx_mlp_create(engine, &both, M, &mlp), ARGUMENT);
    amx_weights_destroy(narrow);
    require(made == NULL && mlp == NULL);
}

TEST(matmul_runs) {
    amx_matmul *plan = plan_matmul(engine, weights, M, AMX_BF16);
    amx_input input = {.data = in.data};
    amx_output output = {.data = out.data};
    amx_team team = {.count = 1};
#define RUN amx_matmul_run(plan, &input, weights, &output, &team)
    REFUSED(amx_matmul_run(plan, NULL, weights, &output, NULL)); /* it holds no rows yet */
    require_ok(RUN);
    memset(out.data, POISON, sizeof(amx_bf16) * M * N);
    REFUSED(amx_matmul_run(NULL, &input, weights, &output, NULL));
    REFUSED(amx_matmul_run(plan, &input, NULL, &output, NULL));
    REFUSED(amx_matmul_run(plan, &input, weights, NULL, NULL));
    REFUSED(amx_matmul_load(plan, NULL, NULL));
    WITH(input, data = NULL, RUN, ARGUMENT);
    WITH(input, stride = K - 1, RUN, ARGUMENT);
    WITH(input, stride = HUGE_SIZE, RUN, SIZE);
    WITH(input, norm.kind = AMX_NORM_RMS, RUN, ARGUMENT);
    WITH(output, data = NULL, RUN, ARGUMENT);
    WITH(output, stride = N - 1, RUN, ARGUMENT);
    WITH(output, stride = HUGE_SIZE, RUN, SIZE);
    WITH(output, type = AMX_S32, RUN, ARGUMENT);
    WITH(output, type = AMX_U8, RUN, ARGUMENT);
    WITH(output, activation = (amx_activation)99, RUN, ARGUMENT);
    output.residual = output.multiply = in.data;
    WITH(output, residual_stride = N - 1, RUN, ARGUMENT);
    WITH(output, multiply_stride = N - 1, RUN, ARGUMENT);
    WITH(team, count = 0, RUN, ARGUMENT);
    WITH(team, count = 3, RUN, ARGUMENT);
    WITH(team, index = 1, RUN, ARGUMENT);
    WITH(team, index = -1, RUN, ARGUMENT);

    amx_matmul *shorter = plan_matmul(engine, weights, M - 1, AMX_BF16);
    output = (amx_output){0};
    WITH(output, into = shorter, RUN, ARGUMENT);
    WITH(output, into = plan, RUN, ARGUMENT); /* which it is reading */
    plain.n = N / 2;
    amx_weights *fewer = pack(engine, &plain);
    REFUSED(amx_matmul_run(plan, &input, fewer, &(amx_output){.data = out.data}, NULL));
    require(is_poison(out.data, sizeof(amx_bf16) * M * N));
    amx_weights_destroy(fewer);
    amx_matmul_destroy(shorter);
    amx_matmul_destroy(plan);
}

TEST(qkv_runs) {
    amx_weights *qkv = NULL;
    require_ok(amx_weights_pack_qkv(engine, &plain, &plain, &plain, HEAD_DIM, &qkv));
    amx_matmul *plan = plan_matmul(engine, qkv, M, AMX_BF16);
    amx_kv_cache *other = NULL;
    require_ok(amx_kv_cache_create(
        engine,
        &(amx_kv_shape){.batch = 1, .kv_heads = 1, .head_dim = HEAD_DIM, .capacity = CAPACITY},
        &other));
    const float *table = dense(AMX_F32, CAPACITY, HEAD_DIM / 2).data;
    amx_output output = {.data = out.data,
                         .rope = {.cos = table,
                                  .sin = table,
                                  .head_dim = HEAD_DIM,
                                  .position = CAPACITY - M,
                                  .tokens = M},
                         .cache = cache};
#define PROJECT amx_matmul_run(plan, &(amx_input){.data = in.data}, qkv, &output, NULL)
    require_ok(PROJECT);
    WITH(output, cache = NULL, PROJECT, ARGUMENT);
    WITH(output, cache = other, PROJECT, ARGUMENT);
    WITH(output, rope.position++, PROJECT, ARGUMENT);
    WITH(output, rope.position = SIZE_MAX, PROJECT, ARGUMENT);
    WITH(output, rope.tokens = M / 2, PROJECT, ARGUMENT); /* two sequences, in a cache of one */
    WITH(output, rope.sin = NULL, PROJECT, ARGUMENT);
    WITH(output, rope.head_dim = HEAD_DIM / 2, PROJECT, ARGUMENT);
    amx_kv_cache_destroy(other);
    amx_matmul_destroy(plan);
    amx_weights_destroy(qkv);
}

TEST(caches) {
    amx_kv_cache *made = NULL;
    amx_kv_shape shape = {.batch = 1, .kv_heads = 2, .head_dim = HEAD_DIM, .capacity = CAPACITY};
#define CREATE amx_kv_cache_create(engine, &shape, &made)
    WITH(shape, batch = 0, CREATE, ARGUMENT);
    WITH(shape, kv_heads = 0, CREATE, ARGUMENT);
    WITH(shape, head_dim = 0, CREATE, ARGUMENT);
    WITH(shape, head_dim = AMX_MAX_HEAD_DIM + 1, CREATE, ARGUMENT);
    WITH(shape, capacity = 0, CREATE, ARGUMENT);
    WITH(shape, capacity = SIZE_MAX, CREATE, SIZE);
    WITH(shape, batch = HUGE_SIZE, CREATE, SIZE);
    require(made == NULL);

    require_ok(amx_kv_cache_write(cache, AMX_KEYS, CAPACITY - M, &in, NULL));
    REFUSED(amx_kv_cache_write(cache, AMX_KEYS, CAPACITY - M + 1, &in, NULL));
    REFUSED(amx_kv_cache_write(cache, AMX_VALUES, SIZE_MAX, &in, NULL));
    REFUSED(amx_kv_cache_write(cache, (amx_kv_side)2, 0, &in, NULL));
    REFUSED(amx_kv_cache_read(cache, AMX_KEYS, CAPACITY, &out));
    WITH(in, columns--, amx_kv_cache_write(cache, AMX_KEYS, 0, &in, NULL), ARGUMENT);
    WITH(out, type = AMX_F32, amx_kv_cache_read(cache, AMX_KEYS, 0, &out), ARGUMENT);
}

TEST(attention) {
    amx_attention *plan = NULL;
    amx_attention_desc desc = {.heads = N / HEAD_DIM, .tokens = M, .causal = true};
#define PLAN amx_attention_create(engine, cache, &desc, &plan)
    WITH(desc, heads = 0, PLAN, ARGUMENT);
    WITH(desc, heads = 3, PLAN, ARGUMENT);
    WITH(desc, tokens = 0, PLAN, ARGUMENT);
    WITH(desc, tokens = HUGE_SIZE, PLAN, SIZE);
    WITH(desc, heads = HUGE_SIZE + 1, PLAN, SIZE);
    require_ok(PLAN);

    amx_kv_cache *other = NULL;
    require_ok(amx_kv_cache_create(
        engine,
        &(amx_kv_shape){.batch = 1, .kv_heads = 1, .head_dim = HEAD_DIM, .capacity = CAPACITY},
        &other));
    amx_attention_input input = {.queries = in.data, .position = CAPACITY - M, .cache = cache};
    amx_output output = {.data = out.data};
#define ATTEND amx_attention_run(plan, &input, &output, NULL)
    require_ok(ATTEND);
    WITH(input, queries = NULL, ATTEND, ARGUMENT); /* and none were loaded */
    WITH(input, stride = N - 1, ATTEND, ARGUMENT);
    WITH(input, position++, ATTEND, ARGUMENT);
    WITH(input, position = SIZE_MAX, ATTEND, ARGUMENT);
    WITH(input, keys = CAPACITY + 1, ATTEND, ARGUMENT);
    WITH(input, cache = NULL, ATTEND, ARGUMENT);
    WITH(input, cache = other, ATTEND, ARGUMENT);
    WITH(output, data = NULL, ATTEND, ARGUMENT);
    WITH(output, type = AMX_S32, ATTEND, ARGUMENT);
    amx_kv_cache_destroy(other);
    amx_attention_destroy(plan);
}

TEST(rows) {
#define CONVERT amx_rows_convert(engine, &in, NULL, &out, NULL, NULL)
    require_ok(CONVERT);
    WITH(in, data = NULL, CONVERT, ARGUMENT);
    WITH(in, type = AMX_S8, CONVERT, ARGUMENT);
    WITH(in, stride = K - 1, CONVERT, ARGUMENT);
    WITH(in, stride = HUGE_SIZE, CONVERT, SIZE);
    WITH(out, rows--, CONVERT, ARGUMENT);
    WITH(out, columns--, CONVERT, ARGUMENT);
    WITH(out, type = AMX_U8, CONVERT, ARGUMENT); /* with nowhere for the scales */

    const float *table = dense(AMX_F32, M, HEAD_DIM).data;
    amx_rope rope = {.cos = table, .sin = table, .head_dim = HEAD_DIM, .position = 0, .tokens = M};
#define ROTATE amx_rows_rope(engine, &in, &rope, &out, NULL)
    require_ok(ROTATE);
    WITH(rope, head_dim = 0, ROTATE, ARGUMENT);
    WITH(rope, head_dim = 1, ROTATE, ARGUMENT);
    WITH(rope, head_dim = 12, ROTATE, ARGUMENT);
    WITH(rope, sin = NULL, ROTATE, ARGUMENT);

    const amx_matrix shorter = dense(AMX_BF16, M - 1, N);
    REFUSED(amx_rows_combine(engine, &in, AMX_ACTIVATION_NONE, &shorter, NULL, &out, NULL));
    REFUSED(amx_rows_combine(engine, &in, AMX_ACTIVATION_NONE, NULL, &shorter, &out, NULL));
    REFUSED(amx_rows_combine(engine, &in, (amx_activation)99, NULL, NULL, &out, NULL));
    REFUSED(amx_rows_dequantize(engine, &plain, &out, NULL));
    const amx_matrix square = dense(AMX_BF16, N, K);
    WITH(plain, transposed = true, amx_rows_dequantize(engine, &plain, &square, NULL), ARGUMENT);
}

TEST(brgemm) {
    amx_brgemm gemm = {.engine = engine, .type = AMX_BF16, .m = M, .n = N, .k = K};
    size_t a_bytes = 0, b_bytes = 0;
#define SIZES amx_brgemm_sizes(&gemm, &a_bytes, &b_bytes)
    WITH(gemm, engine = NULL, SIZES, ARGUMENT);
    WITH(gemm, type = AMX_S32, SIZES, ARGUMENT);
    WITH(gemm, k = 0, SIZES, ARGUMENT);
    WITH(gemm, m = HUGE_SIZE, SIZES, SIZE);
    WITH(gemm, n = SIZE_MAX, SIZES, SIZE);
    require_ok(SIZES);

    char *a = guard_alloc(a_bytes + 64, 64), *b = guard_alloc(b_bytes, 64);
    float *c = dense(AMX_F32, M, N).data;
    REFUSED(amx_brgemm_pack_a(&gemm, NULL, 0, a));
    REFUSED(amx_brgemm_pack_a(&gemm, in.data, K - 1, a));
    REFUSED(amx_brgemm_pack_a(&gemm, in.data, 0, a + 4));
    REFUSED(amx_brgemm_pack_b(&gemm, plain.values, N - 1, b));
    REFUSED(amx_brgemm_run(&gemm, NULL, 1, c, 0, false));
    REFUSED(amx_brgemm_run(&gemm, &(amx_brgemm_pair){a, b}, 0, c, 0, false));
    REFUSED(amx_brgemm_run(&gemm, &(amx_brgemm_pair){a, NULL}, 1, c, 0, false));
    REFUSED(amx_brgemm_run(&gemm, &(amx_brgemm_pair){a, b}, 1, NULL, 0, false));
    REFUSED(amx_brgemm_run(&gemm, &(amx_brgemm_pair){a, b}, 1, c, N - 1, false));
}

/* A program built against later headers is told so, and is not half obeyed. */
TEST(fields_of_a_later_version) {
    amx_engine_options options = {0};
    WITH(options, reserved[7] = 1, amx_engine_create(&options, &(amx_engine *){NULL}), ARGUMENT);
    require(strstr(amx_last_error(), "later version"));
    WITH(plain, reserved[3] = 1, amx_weights_pack(engine, &plain, &(amx_weights *){NULL}),
         ARGUMENT);
    amx_kv_shape shape = {.batch = 1, .kv_heads = 1, .head_dim = HEAD_DIM, .capacity = CAPACITY};
    WITH(shape, reserved[0] = 1, amx_kv_cache_create(engine, &shape, &(amx_kv_cache *){NULL}),
         ARGUMENT);
    amx_brgemm gemm = {.engine = engine, .m = M, .n = N, .k = K};
    WITH(gemm, reserved[0] = 1, amx_brgemm_sizes(&gemm, &(size_t){0}, &(size_t){0}), ARGUMENT);
    const float *table = dense(AMX_F32, M, HEAD_DIM).data;
    amx_rope rope = {.cos = table, .sin = table, .head_dim = HEAD_DIM};
    require_ok(amx_rows_rope(engine, &in, &rope, &out, NULL));
    WITH(rope, reserved[1] = 1, amx_rows_rope(engine, &in, &rope, &out, NULL), ARGUMENT);

    amx_input input = {.data = in.data};
    amx_output output = {.data = out.data};
    amx_matmul *matmul = plan_matmul(engine, weights, M, AMX_BF16);
#define MULTIPLY amx_matmul_run(matmul, &input, weights, &output, NULL)
    require_ok(MULTIPLY);
    WITH(input, reserved[0] = 1, MULTIPLY, ARGUMENT);
    WITH(input, norm.reserved[0] = 1, MULTIPLY, ARGUMENT);
    WITH(output, reserved[0] = 1, MULTIPLY, ARGUMENT);
    amx_matmul_destroy(matmul);

    amx_mlp *mlp;
    amx_mlp_weights both = {.up = weights, .down = weights};
    WITH(both, reserved[0] = 1, amx_mlp_create(engine, &both, M, &mlp), ARGUMENT);
    require_ok(amx_mlp_create(engine, &both, M, &mlp));
    WITH(both, reserved[0] = 1, amx_mlp_run(mlp, &input, &both, &output, NULL), ARGUMENT);
    amx_mlp_destroy(mlp);

    amx_attention *plan;
    amx_attention_desc desc = {.heads = N / HEAD_DIM, .tokens = M};
    amx_attention_input queries = {.queries = in.data, .cache = cache};
    WITH(desc, reserved[0] = 1, amx_attention_create(engine, cache, &desc, &plan), ARGUMENT);
    require_ok(amx_attention_create(engine, cache, &desc, &plan));
    require_ok(amx_attention_run(plan, &queries, &output, NULL));
    WITH(queries, reserved[0] = 1, amx_attention_run(plan, &queries, &output, NULL), ARGUMENT);
    WITH(output, reserved[0] = 1, amx_attention_run(plan, &queries, &output, NULL), ARGUMENT);
    amx_attention_destroy(plan);
}

#define ERROR_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        ERROR_TEST(engine_options),
        ERROR_TEST(plain_weights),
        ERROR_TEST(f32_weights_on_tiles),
        ERROR_TEST(joined_weights),
        ERROR_TEST(matmul_plans),
        ERROR_TEST(matmul_runs),
        ERROR_TEST(qkv_runs),
        ERROR_TEST(caches),
        ERROR_TEST(attention),
        ERROR_TEST(rows),
        ERROR_TEST(brgemm),
        ERROR_TEST(fields_of_a_later_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/guard.h"
#include "support/operands.h"
#include "support/properties.h"
#include "support/random.h"
#include "support/weights.h"

PROPERTY(bf16_weights, matmul_is_right, 18, 2, .variant = AMX_FORMAT_BF16)
PROPERTY(f32_weights, matmul_is_right, 12, 2, .variant = AMX_FORMAT_F32)
PROPERTY(s8_weights, matmul_is_right, 18, 2, .variant = AMX_FORMAT_S8)
PROPERTY(int4_weights, matmul_is_right, 18, 2, .variant = AMX_FORMAT_INT4)
PROPERTY(mxfp4_weights, matmul_is_right, 12, 2, .variant = AMX_FORMAT_MXFP4)
PROPERTY(f16_weights, matmul_is_right, 6, 1, .variant = AMX_FORMAT_F16)
PROPERTY(fp8_weights, matmul_is_right, 6, 1, .variant = AMX_FORMAT_FP8)
PROPERTY(nvfp4_weights, matmul_is_right, 6, 1, .variant = AMX_FORMAT_NVFP4)
PROPERTY(int8_weights, matmul_is_right, 6, 1, .variant = AMX_FORMAT_INT8)
PROPERTY(int4_a8_weights, matmul_is_right, 12, 2, .variant = AMX_FORMAT_INT4_A8)
PROPERTY(gated_weights, gated_matmul_is_right, 12, 2)
PROPERTY(qkv_weights, qkv_matmul_is_right, 15, 2)
PROPERTY(into_the_next_plan, matmul_into_is_right, 12, 2)
PROPERTY(mlp, mlp_is_right, 9, 2)

static void sums_are_exact(const test_case *test) {
    const gemm_shape shape = random_shape();
    amx_plain_weights plain = weights_random(AMX_FORMAT_S8, shape.n, shape.k);
    plain.bias = NULL;
    const amx_type type = (amx_type)test->variant;
    test_input in = input_random(test->engine, &plain, type, shape.m, shape.k);
    const test_output out = output_new(AMX_S32, shape.m, shape.n);
    amx_weights *weights = pack(test->engine, &plain);
    amx_matmul *plan = plan_matmul(test->engine, weights, shape.m, type);
    run_matmul(test, plan, &in.input, weights, &out.output);

    /* No scale applies. Doubles hold these sums exactly. */
    plain.scales = NULL;
    const reference rows = matrix_values(
        &(amx_matrix){type, (void *)in.input.data, shape.m, shape.k, in.input.stride});
    for (size_t i = 0; i < shape.m * shape.k; i++) {
        rows.at[i].value -= in.input.zero_point;
    }
    const reference expected = reference_linear(&rows, &plain);
    for (size_t i = 0; i < shape.m * shape.n; i++) {
        expected.at[i].error = 0;
    }
    require_matrix("sums", &out.matrix, &expected);
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
}

PROPERTY(u8_sums, sums_are_exact, 6, 2, .variant = AMX_U8)
PROPERTY(u7_sums, sums_are_exact, 6, 1, .variant = AMX_U7)
PROPERTY(s8_sums, sums_are_exact, 6, 2, .variant = AMX_S8)

typedef struct {
    amx_matmul *plan;
    const amx_input *input;
} load_call;

static amx_status call_load(void *context, const amx_team *team) {
    const load_call *call = context;
    return amx_matmul_load(call->plan, call->input, team);
}

static void require_first_weights_within(const test_case *test, const amx_matmul *plan,
                                         const amx_weights *weights) {
    const amx_region all = amx_weights_region(weights);
    for (int index = 0; index < test->threads; index++) {
        const amx_team team = {.index = index, .count = test->threads};
        const amx_region first = amx_matmul_first_weights(plan, weights, &team);
        const size_t offset = (uintptr_t)first.data - (uintptr_t)all.data;
        require(first.bytes == 0 || (offset < all.bytes && first.bytes <= all.bytes - offset));
    }
}

/* One plan meets other weights, from another engine too, and new, loaded and kept input. */
static void plan_is_reusable(const test_case *test) {
    const gemm_shape shape = random_shape();
    const amx_format format = random_format(test->engine);
    const amx_type type = random_input_type(format);
    const amx_plain_weights first = weights_random(format, shape.n, shape.k);
    amx_weights *like = pack(test->engine, &first);
    amx_matmul *plan = plan_matmul(test->engine, like, shape.m, type);
    amx_weights_destroy(like);
    require(amx_kernel_find(amx_matmul_kernel(plan)) != NULL);
    require(!test->options.kernel || strcmp(amx_matmul_kernel(plan), test->options.kernel) == 0);
    amx_engine *twin = NULL;
    require_ok(amx_engine_create(&test->options, &twin));
    require_ok(amx_engine_set(twin, "sparse", amx_engine_get(test->engine, "sparse", 1)));

    test_input in;
    enum { GIVEN, LOADED, KEPT, RUNS };
    for (int run = GIVEN; run < RUNS; run++) {
        const amx_plain_weights plain = weights_like(&first, shape.n);
        amx_weights *weights = pack(run == KEPT ? twin : test->engine, &plain);
        require_first_weights_within(test, plan, weights);
        if (run != KEPT) {
            in = input_random(test->engine, &plain, type, shape.m, shape.k);
        }
        if (run == LOADED) {
            run_on_team(test, call_load, &(load_call){plan, &in.input});
        }
        const reference expected = reference_linear(&in.values, &plain);
        const test_output out = output_new(AMX_F32, shape.m, shape.n);
        run_matmul(test, plan, run == GIVEN ? &in.input : NULL, weights, &out.output);
        require_matrix("output", &out.matrix, &expected);
        amx_weights_destroy(weights);
    }
    amx_matmul_destroy(plan);
    amx_engine_destroy(twin);
}

PROPERTY(plan_reuse, plan_is_reusable, 6, 1)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bf16_weights),  cmocka_unit_test(f32_weights),
        cmocka_unit_test(s8_weights),    cmocka_unit_test(int4_weights),
        cmocka_unit_test(mxfp4_weights), cmocka_unit_test(gated_weights),
        cmocka_unit_test(qkv_weights),   cmocka_unit_test(into_the_next_plan),
        cmocka_unit_test(mlp),           cmocka_unit_test(u8_sums),
        cmocka_unit_test(u7_sums),       cmocka_unit_test(s8_sums),
        cmocka_unit_test(plan_reuse),    cmocka_unit_test(f16_weights),
        cmocka_unit_test(fp8_weights),   cmocka_unit_test(nvfp4_weights),
        cmocka_unit_test(int8_weights),  cmocka_unit_test(int4_a8_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

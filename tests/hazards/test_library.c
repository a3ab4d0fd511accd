/* The library under the checker: no variant has an error on any shape, and on a model's shapes the
 * defaults have no slow pattern either. */
#include "tests/amx/support/matrix.h"
#include "tests/amx/support/properties.h"
#include "tools/hazards/hazards.h"

#include <stdio.h>

static size_t tile_work;

static void watch(const test_case *test, void (*run)(const test_case *), bool allow_warnings) {
    hazards_start();
    run(test);
    hazard_report report = hazards_stop();
    const size_t failures = allow_warnings ? report.errors : report.count;
    for (size_t i = 0; i < failures; i++) {
        const hazard_finding *found = &report.findings[i];
        fprintf(stderr, "%s:%d: %s, %zu times: %s\n", found->site.file, found->site.line,
                hazard_name(found->kind), found->count, found->cause);
    }
    const bool clean = failures == 0 && !report.incomplete;
    tile_work += report.tile_work;
    hazard_report_free(&report);
    require(clean);
}

static void (*watched)(const test_case *test);

static void has_no_error(const test_case *test) { watch(test, watched, true); }
static void has_no_finding(const test_case *test) { watch(test, watched, false); }

static void check(const char *name, void (*run)(const test_case *), int variant, bool is_tuned) {
    watched = run;
    tile_work = 0;
    matrices_are_aligned = is_tuned;
    for_each_engine(&(test_plan){.name = name,
                                 .property = is_tuned ? has_no_finding : has_no_error,
                                 .native_cases = is_tuned ? 3 : 6,
                                 .emulated_cases = 1,
                                 .variant = variant,
                                 .defaults_only = is_tuned,
                                 .model_only = true,
                                 .untuned = is_tuned});
    require(tile_work > 0);
}

static const amx_format FORMATS[] = {AMX_FORMAT_BF16, AMX_FORMAT_S8, AMX_FORMAT_INT4,
                                     AMX_FORMAT_MXFP4};

TEST(no_variant_has_an_error) {
    for (size_t i = 0; i < sizeof FORMATS / sizeof *FORMATS; i++) {
        check("matmul", matmul_is_right, (int)FORMATS[i], false);
    }
    check("gated", gated_matmul_is_right, 0, false);
    check("into", matmul_into_is_right, 0, false);
    check("qkv", qkv_matmul_is_right, 0, false);
    check("mlp", mlp_is_right, 0, false);
    check("attention", attention_is_right, 0, false);
    check("brgemm", brgemm_is_right, AMX_BF16, false);
    check("brgemm", brgemm_is_right, AMX_U8, false);
}

static void projection(const test_case *test) {
    matmul_of_shape_is_right(test, (amx_format)test->variant, (gemm_shape){64, 128, 2048});
}

static void short_projection(const test_case *test) {
    matmul_of_shape_is_right(test, (amx_format)test->variant, (gemm_shape){8, 128, 1024});
}

static void mlp(const test_case *test) {
    mlp_of_shape_is_right(test, (amx_format)test->variant, (gemm_shape){64, 256, 256});
}

static void brgemm(const test_case *test) {
    brgemm_of_shape_is_right(test, (amx_type)test->variant, (gemm_shape){64, 64, 256});
}

/* The variant is the number of new tokens. */
static void attention(const test_case *test) {
    const size_t tokens = (size_t)test->variant;
    attention_of_shape_is_right(
        test, &(attention_shape){
                  .cache = {.batch = 1, .kv_heads = 1, .head_dim = 64, .capacity = 256 + tokens},
                  .desc = {.heads = 4, .tokens = tokens, .causal = true},
                  .position = 256});
}

TEST(the_defaults_have_no_slow_pattern) {
    for (size_t i = 0; i < sizeof FORMATS / sizeof *FORMATS; i++) {
        check("projection", projection, (int)FORMATS[i], true);
        check("short projection", short_projection, (int)FORMATS[i], true);
        check("mlp", mlp, (int)FORMATS[i], true);
    }
    check("brgemm", brgemm, AMX_BF16, true);
    check("brgemm", brgemm, AMX_U8, true);
    check("prefill", attention, 128, true);
    check("a few tokens", attention, 8, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_variant_has_an_error),
        cmocka_unit_test(the_defaults_have_no_slow_pattern),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

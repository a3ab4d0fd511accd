/* How the library reads a tuning file, and which entry a plan takes. */
#include "tests/tools/check.h"
#include "tools/report/text.h"

#include <amx/amx.h>

#define KEY "matmul isa=model threads=1 weights=bf16 n=64 k=256 m="

static amx_status parse(const char *entries, amx_tuning **tuning) {
    text file = {0};
    text_add(&file, "amx-tuning 1\ncpu %s\n%s", amx_tuning_cpu(), entries);
    const amx_status status = amx_tuning_parse(file.data, file.length, tuning);
    text_free(&file);
    return status;
}

typedef struct {
    label kernel;
    long kc, mc, prefetch;
} planned;

/* For m x 64 x 256 on the model; `set` may name a parameter to set to `value`. */
static planned plan_with(const char *entries, size_t m, const char *kernel, const char *set,
                         long value) {
    static amx_bf16 values[64 * 256];
    amx_tuning *tuning;
    amx_engine *engine;
    amx_weights *weights;
    amx_matmul *plan;
    assert_int_equal(parse(entries, &tuning), AMX_OK);
    const amx_engine_options options = {
        .isa = AMX_ISA_MODEL, .kernel = kernel, .threads = 1, .tuning = tuning};
    assert_int_equal(amx_engine_create(&options, &engine), AMX_OK);
    assert_int_equal(set ? amx_engine_set(engine, set, value) : AMX_OK, AMX_OK);
    const amx_plain_weights plain = {.n = 64, .k = 256, .values = values};
    assert_int_equal(amx_weights_pack(engine, &plain, &weights), AMX_OK);
    assert_int_equal(amx_matmul_create(engine, weights, m, AMX_BF16, &plan), AMX_OK);
    assert_string_equal(amx_matmul_tuning_key(plan), label_of(KEY "%zu", m).text);
    const planned found = {label_of("%s", amx_matmul_kernel(plan)), amx_matmul_param(plan, "kc"),
                           amx_matmul_param(plan, "mc"), amx_matmul_param(plan, "prefetch")};
    assert_int_equal(amx_matmul_param(plan, "br"), -1);
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
    amx_engine_destroy(engine);
    amx_tuning_destroy(tuning);
    return found;
}

TEST(an_entry_sets_the_plan_unless_the_caller_does) {
    const char *entry = KEY "128 : kernel=amx-l1 kc=64 mc=32 prefetch=5";
    planned found = plan_with(entry, 128, NULL, NULL, 0);
    assert_string_equal(found.kernel.text, "amx-l1");
    assert_true(found.kc == 64 && found.mc == 32 && found.prefetch == 5);
    found = plan_with(entry, 128, NULL, "kc", 128);
    assert_true(found.kc == 128 && found.mc == 32);
    assert_int_equal(plan_with(entry, 128, NULL, "tuned", 0).kc, 256);
    found = plan_with(entry, 128, "amx-blocked", NULL, 0);
    assert_true(found.kc == 256 && found.prefetch == -1);
}

TEST(the_nearest_and_latest_entry_counts) {
    const char *entries = KEY "100 : kc=32\n" KEY "120 : kc=32\n" KEY "120 : kc=64\n" KEY "140 :\n";
    const long expected[][2] = {{80, 256}, {90, 32}, {105, 32}, {115, 64}, {120, 64}, {135, 256}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(plan_with(entries, (size_t)expected[i][0], NULL, NULL, 0).kc,
                         expected[i][1]);
    }
}

TEST(what_is_not_for_this_library_is_ignored_with_a_note) {
    const char *cases[][2] = {{KEY "64 : kc=32 future=1", "'future=1' on line 3"},
                              {KEY "64 : kc=32 kernel=amx-1x1", "amx-1x1"},
                              {KEY "64 : kc=32 kernel=avx2-l1", NULL},
                              {"cpu Another\n" KEY "64 : kc=32", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        amx_tuning *tuning;
        assert_int_equal(parse(cases[i][0], &tuning), AMX_OK);
        const char *note = amx_tuning_note(tuning);
        assert_true(cases[i][1] ? note && strstr(note, cases[i][1]) : !note);
        amx_tuning_destroy(tuning);
        assert_int_equal(plan_with(cases[i][0], 64, NULL, NULL, 0).kc, 256);
    }
}

TEST(a_bad_line_is_named) {
    const char *bad[] = {KEY "64 : kc=0", KEY "64 : kc=1e3", KEY "64 : kc", KEY "64 kc=32",
                         KEY "0 : kc=32"};
    amx_tuning *tuning;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(parse(bad[i], &tuning), AMX_ERROR_ARGUMENT);
        assert_true(tuning == NULL && strstr(amx_last_error(), "line 3"));
    }
    assert_int_equal(parse("amx-tuning 2\n", &tuning), AMX_ERROR_UNSUPPORTED);
    assert_non_null(strstr(amx_last_error(), "version 2"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_sets_the_plan_unless_the_caller_does),
        cmocka_unit_test(the_nearest_and_latest_entry_counts),
        cmocka_unit_test(what_is_not_for_this_library_is_ignored_with_a_note),
        cmocka_unit_test(a_bad_line_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

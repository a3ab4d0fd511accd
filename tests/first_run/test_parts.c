#include "tests/tools/check.h"
#include "tools/measure/job.h"
#include "tools/measure/twin.h"
#include "tools/selftest/selftest.h"

static void assert_becomes(const char *key, const char *before, const char *after) {
    const private_names names = {"/home/ann lee/amx-mfu", "/home/ann lee", "ann", {"xeon.lab.org"}};
    record *item = record_new("result");
    record_set_text(item, key, before);
    anonymise(&names, item);
    assert_string_equal(record_text(item, key), after);
    record_drop(item);
}

TEST(names_and_folders_are_left_out) {
    assert_becomes("repro", "'/home/ann lee/amx-mfu' chain --tuning ../ann/t.txt --m 4",
                   "amx-mfu chain --tuning t.txt --m 4");
    assert_becomes("note", "crashed: /home/ann lee/lib/a.so (in work/ann/a.c)",
                   "crashed: a.so (in a.c)");
    assert_becomes("warnings", "ann@xeon.lab.org; on xeon: planned", "USER@HOST; on HOST: planned");
}

TEST(all_else_is_kept) {
    assert_becomes("note", "40 GB/s on xeon-8580; see /proc/sys/a / b",
                   "40 GB/s on xeon-8580; see /proc/sys/a / b");
    assert_becomes("machine", "xeon", "xeon");
}

/* The "real" case is the model's too, so that this runs on any CPU. */
static void *real_case;
static float damage;

static void read_damaged(void *prepared, size_t index, const llm_output *output) {
    llm_native_provider.read(prepared, index, output);
    ((float *)output->data)[output->rows * output->columns - 1] +=
        prepared == real_case ? damage : 0;
}

TEST(one_element_that_differs_from_the_model_is_found) {
    static llm_case_info info;
    const llm_problem problem = job_shape(llm_format_find("bf16"), 5, 19, 33);
    const llm_setup setup = {.isa = AMX_ISA_MODEL, .threads = 1, .quick = true};
    llm_provider provider = llm_native_provider;
    provider.read = read_damaged;
    llm_data *data = llm_data_create(&problem, &setup, 1);
    llm_reference *reference = llm_reference_create(data, LLM_OP);
    assert_int_equal(provider.prepare(data, LLM_OP, &setup, &info, &real_case), LLM_OK);
    provider.refresh(real_case);
    assert_int_equal(provider.run(real_case, &info), LLM_OK);
    const float damages[] = {0, 0.25F, 0.5F, NAN};
    double found[COUNT_OF(damages)];
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        damage = damages[i];
        assert_true(twin_difference(&provider, real_case, data, LLM_OP, setup, reference, &info,
                                    &found[i]));
    }
    assert_true(found[0] == 0 && found[1] > 0 && isinf(found[3]));
    assert_close(found[2], 2 * found[1]);
    provider.destroy(real_case);
    llm_reference_destroy(reference);
    llm_data_destroy(data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_folders_are_left_out),
        cmocka_unit_test(all_else_is_kept),
        cmocka_unit_test(one_element_that_differs_from_the_model_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

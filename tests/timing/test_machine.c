/* Machine files. */
#include "tests/timing/support.h"

#include <stdio.h>
#include <stdlib.h>

#define PART                                                                                       \
    "\"name\": \"mine\", \"cores\": 8, \"l3_mib\": 22.5, \"l3_latency_ns\": 30, "                  \
    "\"l3_core_gbs\": 31, \"l3_socket_gbs\": 200, \"memory_latency_ns\": 120, "                    \
    "\"memory_core_gbs\": 13, \"memory_socket_gbs\": 90"
#define WITH(more) "{" PART ", \"clock_ghz\": 2.5" more "}"

static timing_machine parsed(const char *json) {
    timing_machine machine;
    timing_fault why;
    if (!timing_machine_parse(json, strlen(json), &machine, &why)) {
        fail_msg("%s", why.message);
    }
    return machine;
}

static void assert_refused(const char *json, size_t length, const char *words) {
    timing_fault why;
    assert_false(timing_machine_parse(json, length, &(timing_machine){0}, &why));
    assert_contains(why.message, words);
    assert_null(strchr(why.message, '\n'));
}

TEST(built_in_machines_equal_their_files) {
    static const char *const names[] = {"xeon-6962p", "xeon-8480", "xeon-8580", "xeon-w7-3565x"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(timing_machine_name(i), names[i]);
        text path = {0};
        text_add(&path, ROOT "/machines/%s.json", names[i]);
        const timing_machine built_in = machine_named(names[i]), file = machine_named(path.data);
        assert_string_equal(built_in.name, names[i]);
        assert_memory_equal(&built_in, &file, sizeof file);
        text_free(&path);
    }
    assert_null(timing_machine_name(COUNT_OF(names)));
}

TEST(a_file_overrides_the_usual_values_and_is_written_back) {
    const timing_machine machine =
        parsed(WITH(", \"l2_kib\": 3072, \"description\": \"a/\\\":{\""));
    assert_close(machine.l2_kib, 3072);
    assert_close(machine.l3_mib, 22.5);
    assert_close(machine.l1_kib, 48);
    char *json = timing_machine_json(&machine);
    const timing_machine back = parsed(json);
    assert_memory_equal(&machine, &back, sizeof back);
    assert_null(strstr(json, "l1_kib"));
    free(json);
}

TEST(files_read_alike_however_they_were_saved) {
    static const char *const forms[] = {
        "\xef\xbb\xbf" WITH(""),
        "\r\n\t" WITH("\r\n") "\r\n\r\n",
        WITH(","),
        WITH(" /* \"cores\": 4 */ // 'cores': {\n"),
        "// mine\n" WITH(" /* GHz */") "\n// the end",
        "{\"clock_ghz\": 25e-1, " PART "}",
    };
    const timing_machine clean = parsed(WITH(""));
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const timing_machine machine = parsed(forms[i]);
        assert_memory_equal(&machine, &clean, sizeof clean);
    }
}

TEST(a_bad_file_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"", "empty"},
        {"{" PART, "cut short"},
        {"[1]", "one JSON object"},
        {"{}", "\"name\" is missing"},
        {"{" PART "}", "\"clock_ghz\" is missing"},
        {"{" PART ",\n\"clock_ghz\": 2,5}", "line 2: not JSON"},
        {WITH("") "\n{}", "line 2: more follows"},
        {WITH(",\n\"cores\": 4"), "line 2: \"cores\" is given twice"},
        {WITH(", 'c\\u006fres' /* \" */ : 8"), "\"cores\" is given twice"},
        {WITH(", \"l2_kib\": {\"a\": 1}, \"l2_kib\": 64"), "\"l2_kib\" is given twice"},
        {WITH(", \"l2_kb\": 1"), "no parameter is called \"l2_kb\""},
        {WITH(", \"l2\\nkib\": 1"), "no parameter"},
        {WITH(", \"l2_kib\": \"2048\""), "must be a number"},
        {WITH(", \"l2_kib\": null"), "must be a number"},
        {WITH(", \"l2_kib\": NaN"), "must be from 64 to 65536"},
        {WITH(", \"l2_kib\": 1e999"), "must be from 64 to 65536"},
        {WITH(", \"l2_kib\": 100"), "multiple of 64"},
        {WITH(", \"l1_kib\": 40"), "power of two"},
        {WITH(", \"page_kib\": 64"), "4 or 2048"},
        {WITH(", \"cores\": 8.5"), "whole number"},
        {WITH(", \"description\": \"\\u001b[2J\""), "control character"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
    }
    assert_refused("\xff\xfe{\0}\0", 6, "UTF-8");
}

TEST(size_and_nesting_have_limits) {
    static char brackets[64 * KIB + 1];
    memset(brackets, '[', sizeof brackets);
    assert_refused(brackets, sizeof brackets, "larger than 64 KiB");
    assert_refused(brackets, sizeof brackets - 1, "nesting too deep");

    timing_fault why;
    assert_false(timing_machine_load("/dev/zero", &(timing_machine){0}, &why));
    assert_contains(why.message, "larger than 64 KiB");
}

TEST(an_unknown_name_lists_the_machines) {
    timing_fault why;
    assert_false(timing_machine_load("xeon", &(timing_machine){0}, &why));
    assert_contains(why.message, "xeon-8580");
    assert_false(timing_machine_load(ROOT "/machines", &(timing_machine){0}, &why));
    assert_contains(why.message, "directory");
}

TEST(fitted_parameters_can_move_by_a_quarter) {
    const timing_parameter *parameter;
    for (size_t i = 0; (parameter = timing_parameter_at(i)) != NULL; i++) {
        for (int up = 0; up < 2 && parameter->origin == TIMING_FITTED; up++) {
            timing_machine machine = xeon();
            const double factor = up ? 1.25 : 0.75, old = timing_parameter_get(&machine, parameter);
            timing_parameter_scale(&machine, parameter, factor);
            assert_close(timing_parameter_get(&machine, parameter), old * factor);
            assert_true(timing_machine_check(&machine, &(timing_fault){""}));
        }
    }
}

TEST(the_docs_name_every_parameter) {
    static char page[64 * KIB];
    FILE *file = must(fopen(ROOT "/docs/timing-model.md", "r"));
    assert_true(fread(page, 1, sizeof page - 1, file) > 0);
    fclose(file);
    const timing_parameter *parameter;
    for (size_t i = 0; (parameter = timing_parameter_at(i)) != NULL; i++) {
        if (strstr(page, label_of("`%s`", parameter->name).text) == NULL) {
            fail_msg("the page lacks %s", parameter->name);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(built_in_machines_equal_their_files),
        cmocka_unit_test(a_file_overrides_the_usual_values_and_is_written_back),
        cmocka_unit_test(files_read_alike_however_they_were_saved),
        cmocka_unit_test(a_bad_file_is_refused_with_its_cause),
        cmocka_unit_test(size_and_nesting_have_limits),
        cmocka_unit_test(an_unknown_name_lists_the_machines),
        cmocka_unit_test(fitted_parameters_can_move_by_a_quarter),
        cmocka_unit_test(the_docs_name_every_parameter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/tools/check.h"
#include "tools/cli/numbers.h"

#include <limits.h>

/* The values, or the message. */
static label parse(const char *words, long long lowest, long long highest) {
    numbers list = {0};
    fault why;
    text values = {0};
    const bool ok = numbers_parse("--m", words, lowest, highest, &list, &why);
    for (size_t i = 0; i < list.count; i++) {
        text_item(&values, " ", "%lld", list.values[i]);
    }
    const label result = label_of("%s", ok ? text_of(&values) : why.message);
    text_free(&values);
    numbers_free(&list);
    return result;
}

TEST(expands_lists_and_ranges) {
    static const char *const cases[][2] = {
        {"5", "5"},
        {"3,1,2", "3 1 2"},
        {"1-4", "1 2 3 4"},
        {"64-256+64", "64 128 192 256"},
        {"1,32-512*4", "1 32 128 512"},
        {"3-100*3", "3 9 27 81"},
        {"2,1-3,2", "2 1 3"},
        {"010", "10"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(parse(cases[i][0], 1, 1000).text, cases[i][1]);
    }
}

TEST(stops_before_a_step_overflows) {
    assert_string_equal(parse("4611686018427387904-9223372036854775807*2", 1, LLONG_MAX).text,
                        "4611686018427387904");
    assert_string_equal(parse("9223372036854775806-9223372036854775807+5", 1, LLONG_MAX).text,
                        "9223372036854775806");
}

TEST(says_why_it_refuses) {
    static const char *const cases[][2] = {
        {"", "cannot read"},
        {"1,", "cannot read"},
        {"1.5", "cannot read '1.5'"},
        {"4*2", "cannot read"},
        {"1-", "cannot read"},
        {" 1", "cannot read"},
        {"0", "out of range"},
        {"-3", "out of range"},
        {"99999999999999999999", "out of range"},
        {"8-4", "never reaches"},
        {"1-8*1", "never reaches"},
        {"1-8+0", "never reaches"},
        {"1-99999", "more than"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(parse(cases[i][0], 1, 100000).text, cases[i][1]);
    }
    assert_contains(parse("0-8*2", 0, 10).text, "never reaches");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expands_lists_and_ranges),
        cmocka_unit_test(stops_before_a_step_overflows),
        cmocka_unit_test(says_why_it_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

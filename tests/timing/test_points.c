/* The reader of tables of measured points. */
#include "tests/tools/check.h"
#include "tools/validate/points.h"

#include <stdlib.h>

#define HEADER "experiment,machine,format,m,n,k,variant,threads,metric,value"
#define ROW_WITH(m, value) "int8_square,xeon-8580,int8," m ",512,768,ijk,2,cycles," value
#define ROW ROW_WITH("256", "49.68")

static void assert_reads(const char *bytes, size_t length, size_t rows, double value) {
    points table;
    fault why;
    if (!points_parse(bytes, length, &table, &why)) {
        fail_msg("%s: %s", bytes, why.message);
    }
    assert_int_equal(table.count, rows);
    for (const point *row = table.rows; row < table.rows + rows; row++) {
        const trial *asked = &row->asked;
        assert_string_equal(label_of("%s %s %s %s %s", asked->experiment, row->machine,
                                     asked->format, asked->variant, asked->metric)
                                .text,
                            "int8_square xeon-8580 int8 ijk cycles");
        assert_true(asked->m == 256 && asked->n == 512 && asked->k == 768 && asked->threads == 2);
        assert_true(isnan(value) ? isnan(row->value) : row->value == value);
    }
    points_free(&table);
}

static void assert_refused(const char *bytes, size_t length, const char *words) {
    points table;
    fault why;
    assert_false(points_parse(bytes, length, &table, &why));
    assert_contains(why.message, words);
    points_free(&table);
}

TEST(tables_read_alike_however_they_were_saved) {
    static const char *const forms[] = {
        HEADER "\n" ROW,
        "\xef\xbb\xbf" HEADER "\r\n" ROW "\r\n",
        HEADER "\r" ROW "\r",
        "```csv\n" HEADER "\n" ROW "\n```\n",
        "My points\n\n" HEADER ",,\n,,,\n# a note\n" ROW ",,\n\n",
        HEADER "\n" ROW_WITH(" \"256\" ", "\xc2\xa0 4.968e1"),
        HEADER "\n" ROW_WITH("256.0", "\"49,68\""),
        HEADER ",note\n" ROW ",\"two\nlines, \"\"quoted\"\"\"\n",
        "Value;Metric;Threads;Variant;K;N;M;Format;Machine;Experiment\n"
        "49,68;cycles;2;ijk;768;512;256;int8;xeon-8580;int8_square",
        "experiment\tmachine\tformat\tm\tn\tk\tvariant\tthreads\tmetric\tvalue\n"
        "int8_square\txeon-8580\tint8\t256\t512\t768\tijk\t2\tcycles\t49.68",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_reads(forms[i], strlen(forms[i]), 1, 49.68);
    }
    static const char joined[] = HEADER "\n" ROW "\n" HEADER "\n" ROW;
    assert_reads(joined, strlen(joined), 2, 49.68);

    char wide[2 * sizeof joined] = "\xff\xfe";
    for (size_t i = 0; joined[i] != '\0'; i++) {
        wide[2 + 2 * i] = joined[i];
    }
    assert_reads(wide, sizeof wide, 2, 49.68);
}

TEST(the_value_may_be_left_out) {
    static const char *const forms[] = {
        HEADER "\n" ROW_WITH("256", ""),
        HEADER "\n" ROW_WITH("256", "NaN"),
        HEADER "\n" ROW_WITH("256", "N/A"),
        "experiment,machine,format,m,n,k,variant,threads,metric\n" ROW_WITH("256", ""),
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_reads(forms[i], strlen(forms[i]), 1, NAN);
    }
}

TEST(a_bad_table_is_refused_with_its_line_and_cause) {
    static const char *const cases[][2] = {
        {"", "no header"},
        {ROW, "no header"},
        {HEADER "\n", "no rows"},
        {"experiment,machine,format,m,n\n", "line 1: the header has no column 'k'"},
        {HEADER ",m\n" ROW, "two columns are called 'm'"},
        {HEADER "\r\n\r\n" ROW_WITH("", "1"), "line 3: m is empty"},
        {HEADER "\n" ROW_WITH("-1", "1"), "line 2: m is '-1'"},
        {HEADER "\n" ROW_WITH("2.5", "1"), "whole number"},
        {HEADER "\n" ROW_WITH("0x10", "1"), "whole number"},
        {HEADER "\n" ROW_WITH("99999999999", "1"), "whole number"},
        {HEADER "\n" ROW_WITH("1.024", "1"), "thousands"},
        {HEADER "\n" ROW_WITH("256", "\"48,203\""), "thousands"},
        {HEADER "\n" ROW_WITH("256", "49,68"), "11 cells, but the header has 10"},
        {HEADER "\n" ROW_WITH("256", "inf"), "value is 'inf'"},
        {HEADER "\n" ROW_WITH("256", "\"1"), "line 2: a quote is never closed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
    }
    assert_refused("PK\3\4\0\0", 6, "not text");
}

TEST(size_rows_and_columns_have_limits) {
    char *bytes = must_allocate(POINTS_MOST_BYTES + 1, 1);
    char *end = stpcpy(bytes, HEADER "\n");
    for (int i = 0; i < POINTS_MOST_ROWS; i++) {
        end = stpcpy(end, ROW "\n");
    }
    assert_reads(bytes, end - bytes, POINTS_MOST_ROWS, 49.68);
    assert_refused(bytes, stpcpy(end, ROW) - bytes, "more than 5000 rows");
    assert_refused(bytes, POINTS_MOST_BYTES + 1, "larger than 4 MiB");
    end = bytes + sizeof HEADER;
    for (int i = 0; i < 300; i++) {
        end = stpcpy(end, "1,");
    }
    assert_refused(bytes, end - bytes, "more than 256 columns");
    free(bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_read_alike_however_they_were_saved),
        cmocka_unit_test(the_value_may_be_left_out),
        cmocka_unit_test(a_bad_table_is_refused_with_its_line_and_cause),
        cmocka_unit_test(size_rows_and_columns_have_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The output formats, from made-up records. */
#include "tests/tools/check.h"
#include "tools/report/progress.h"
#include "tools/report/views.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static char shown[8192];

static const char *show(const output_format *format, record **records, size_t count) {
    FILE *stream = must(fmemopen(shown, sizeof shown, "w"));
    fault why;
    output *out = must(output_open(format, &view_results, stream, NULL, &why));
    for (size_t i = 0; i < count; i++) {
        output_put(out, records[i]);
    }
    assert_true(output_close(out, &why));
    fclose(stream);
    return shown;
}

static record *awkward(void) {
    record *item = record_new("result");
    record_set_text(item, "a", "=1+1");
    record_set_text(item, "b", "say \"x\",\ny");
    record_set_number(item, "c", -1.5);
    record_set_number(item, "d", NAN);
    record_set_number(item, "e", INFINITY);
    record_set_count(item, "f", UINT64_MAX);
    return item;
}

TEST(json_has_null_for_what_is_not_finite) {
    assert_string_equal(show(&output_jsonl, (record *[]){awkward()}, 1),
                        "{\"type\":\"result\",\"a\":\"=1+1\",\"b\":\"say \\\"x\\\",\\ny\","
                        "\"c\":-1.5,\"d\":null,\"e\":null,\"f\":18446744073709551615}\n");
}

TEST(csv_quotes_text_and_disarms_formulas) {
    assert_string_equal(show(&output_csv, (record *[]){record_new("context"), awkward()}, 2),
                        "type,a,b,c,d,e,f\n"
                        "result,'=1+1,\"say \"\"x\"\",\ny\",-1.5,,,18446744073709551615\n");
}

static record *result(const char *name, const char *layer, double seconds) {
    record *item = record_new("result");
    record_set_text(item, "task", "mlp");
    record_set_text(item, "layer", layer);
    record_set_text(item, "provider", name);
    record_set_text(item, "label", name);
    record_set_text(item, "status", isnan(seconds) ? "wrong" : "ok");
    record_set_number(item, "seconds", seconds);
    record_set_number(item, "mfu", 0.001 / seconds);
    record_set_number(item, "bandwidth_util", 0.0001 / seconds);
    return item;
}

TEST(the_chain_has_a_task_a_row_with_marks_and_speed_ups) {
    record *rows[] = {result("ours", "kernel", 0.002), result("peer", "kernel", NAN),
                      result("ours", "task", 0.004), result("peer", "task", 0.010)};
    record_set_flag(rows[2], "noisy", true);
    const char *words = show(&output_table, rows, COUNT_OF(rows));
    assert_contains(words,
                    "             ------- ours --------   ------- peer --------   - speed-up --\n"
                    "task  fits   kernel  task     time   kernel  task     time   kernel   task\n"
                    "mlp            50.0  25.0~ 4.00 ms    wrong  10.0  10.0 ms           2.50x\n");
    assert_contains(words, "Mark ~:");
    assert_contains(words, "Wrong:");
}

TEST(decode_leads_with_bandwidth_and_markdown_is_escaped) {
    record *row = result("a|b", "op", 0.002);
    record_set_text(row, "phase", "decode");
    assert_contains(show(&output_md, &row, 1),
                    "| task | fits | a\\|b op | a\\|b MFU | a\\|b time |\n"
                    "|---|---|---:|---:|---:|\n"
                    "| mlp |  | 5.0 | 50.0 | 2.00 ms |\n");
}

TEST(many_rivals_get_a_row_each) {
    record *rows[6];
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i] = result(label_of("rival-%zu", i).text, "op", 0.002);
    }
    assert_contains(show(&output_table, rows, COUNT_OF(rows)), "\nmlp   rival-5 ");
}

TEST(words_are_quoted_for_the_shell) {
    text line = {0};
    text_add_word(&line, "--set=a,b");
    text_add_word(&line, "it's $x*2");
    text_add_word(&line, "");
    assert_string_equal(text_of(&line), "--set=a,b 'it'\\''s $x*2' ''");
    text_free(&line);
}

TEST(progress_is_drawn_only_on_a_terminal) {
    FILE *file = must(tmpfile());
    progress quiet = progress_start(file, 0);
    progress_show(&quiet, 0.25, "step", 30);
    progress_hide(&quiet);
    assert_int_equal(ftell(file), 0);
    fclose(file);

    const int screen = posix_openpt(O_RDWR | O_NOCTTY);
    if (screen < 0 || unlockpt(screen) != 0) {
        skip();
    }
    setenv("TERM", "xterm", 1);
    FILE *terminal = must(fopen(ptsname(screen), "w"));
    progress bar = progress_start(terminal, 0);
    progress_show(&bar, 0.25, "step", 30);
    char drawn[200] = "";
    assert_true(read(screen, drawn, sizeof drawn - 1) > 0);
    assert_contains(drawn, "25%  1:30 left");
    fclose(terminal);
    close(screen);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_has_null_for_what_is_not_finite),
        cmocka_unit_test(csv_quotes_text_and_disarms_formulas),
        cmocka_unit_test(the_chain_has_a_task_a_row_with_marks_and_speed_ups),
        cmocka_unit_test(decode_leads_with_bandwidth_and_markdown_is_escaped),
        cmocka_unit_test(many_rivals_get_a_row_each),
        cmocka_unit_test(words_are_quoted_for_the_shell),
        cmocka_unit_test(progress_is_drawn_only_on_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

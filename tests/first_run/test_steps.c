/* The steps as they go on a Xeon. They start this program again, which is then the real command,
 * but stands in for the two steps that need AMX. */
#include "tests/tools/check.h"
#include "tools/selftest/selftest.h"
#include "tools/timing/machine.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static char *const *program;

static int pretend(char *const *argv) {
    const bool goes_wrong = getenv("GO_WRONG") != NULL;
    if (strcmp(argv[1], "check") == 0) {
        puts("{\"type\":\"result\",\"label\":\"a\",\"status\":\"ok\",\"model_difference\":0}\n"
             "{\"type\":\"result\",\"label\":\"a\",\"status\":\"ok\",\"model_difference\":0.5}");
        fflush(stdout);
        return goes_wrong ? raise(SIGKILL) : 0;
    }
    if (strcmp(argv[1], "machine") != 0) {
        return cli_main(argv);
    }
    if (goes_wrong) {
        say("too noisy");
        return 2;
    }
    timing_machine machine;
    timing_fault why;
    timing_machine_load("xeon-8580", &machine, &why);
    machine.clock_ghz = 1.25;
    char *json = timing_machine_json(&machine);
    fputs("a library's greeting\n", stderr);
    fputs(json, stdout);
    free(json);
    return 0;
}

/* Sets `any_bad`. */
static record_list run_steps(bool *any_bad) {
    session now = {.argv = program};
    selftest self = {.now = &now,
                     .small = true,
                     .has_amx = true,
                     .names = private_names_of(*program),
                     .file = memfd_create("results", MFD_CLOEXEC)};
    selftest_steps(&self);
    close(self.file);
    text_free(&self.machine_file);
    *any_bad = now.any_bad;
    return self.kept;
}

static record *find(const record_list *records, const char *key, const char *value) {
    for (size_t i = 0; i < records->count; i++) {
        if (record_is(records->items[i], key, value)) {
            return records->items[i];
        }
    }
    return NULL;
}

TEST(the_calibrated_machine_is_kept_and_predicted) {
    bool any_bad;
    record_list records = run_steps(&any_bad);
    assert_false(any_bad);
    assert_close(record_number(find(&records, "type", "machine_file"), "clock_ghz"), 1.25);
    assert_close(record_number(find(&records, "command", "predict"), "clock_ghz"), 1.25);
    record *kernel = find(&records, "type", "selftest_kernel");
    assert_close(record_number(kernel, "compared"), 2);
    assert_close(record_number(kernel, "identical"), 1);
    assert_close(record_number(kernel, "model_difference"), 0.5);
    record_list_free(&records);
}

TEST(steps_that_fail_leave_the_others_to_run) {
    bool any_bad;
    setenv("GO_WRONG", "1", 1);
    record_list records = run_steps(&any_bad);
    assert_true(any_bad);
    assert_string_equal(record_text(find(&records, "step", "check"), "status"), "failed");
    assert_contains(record_text(find(&records, "step", "check"), "note"), "signal 9");
    assert_string_equal(record_text(find(&records, "step", "calibrate"), "note"), "too noisy");
    assert_string_equal(record_text(find(&records, "step", "predict"), "status"), "ok");
    assert_contains(record_text(find(&records, "step", "predict"), "note"), "xeon-");
    record_list_free(&records);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        return pretend(argv);
    }
    program = argv;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_calibrated_machine_is_kept_and_predicted),
        cmocka_unit_test(steps_that_fail_leave_the_others_to_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The cache, and guests that fail. Shell commands stand in for the emulator. */
#include "tests/tools/check.h"
#include "tests/trace/writer.h"
#include "tools/trace/recorder.h"

#include <stdio.h>
#include <stdlib.h>

static char folder[] = "/tmp/amx-mfu-traces-XXXXXX";
static const timing_machine xeon = {.l1_kib = 48, .l2_kib = 2048, .l3_mib = 300, .cores = 60};

static int make_folder(void **unused) {
    (void)unused;
    writer w = {0};
    write_end(&w);
    FILE *file = mkdtemp(folder) ? fopen(label_of("%s/sample", folder).text, "wb") : NULL;
    const bool written = file && fwrite(w.data, w.bytes, 1, file) == 1;
    free(w.data);
    return !file || fclose(file) != 0 || !written;
}

static int remove_folder(void **unused) {
    (void)unused;
    return system(label_of("rm -r %s", folder).text); // NOLINT(cert-env33-c)
}

/* Returns the fault, or "". */
static fault get(const char *then, const timing_machine *machine, size_t m, double timeout) {
    const llm_problem problem = job_shape(llm_format_find("bf16"), m, 32, 32);
    const trace_request asked =
        trace_request_for(&problem, LLM_OP, &(rival){.provider = &llm_native_provider}, 1);
    text command = {0};
    text_add(&command, "cd %s; head -c %zu >/dev/null; %s", folder, sizeof asked, then);
    recorder r = {.command = text_of(&command), .folder = folder, .timeout = timeout};
    trace record;
    fault why;
    if (recorder_get(&r, machine, &asked, &record, &why)) {
        trace_free(&record);
        why.message[0] = '\0';
    }
    recorder_close(&r);
    text_free(&command);
    return why;
}

static const char answers[] = "[ \"$2 $3 $4 $5\" = '48 2048 307200 60' ] && cp sample $1 && echo";
static const char stopped[] = "the emulated program stopped";

TEST(a_case_is_recorded_once_for_each_set_of_caches) {
    timing_machine faster = xeon, smaller = xeon;
    faster.clock_ghz = 5;
    smaller.l2_kib = 1024;
    assert_string_equal(get(answers, &xeon, 1, 100).message, "");
    assert_string_equal(get("exit", &faster, 1, 100).message, "");
    assert_string_equal(get("exit", &smaller, 1, 100).message, stopped);
    assert_string_equal(get("exit", &xeon, 2, 100).message, stopped);
}

TEST(a_damaged_trace_is_recorded_again) {
    const fault first = get("head -c 20 sample >$1; echo", &xeon, 3, 100);
    assert_contains(first.message, "damaged");
    assert_string_equal(get(answers, &xeon, 3, 100).message, "");
}

TEST(a_guest_that_hangs_is_stopped) {
    assert_string_equal(get("exec sleep 1000", &xeon, 4, 0.05).message,
                        "tracing took more than 0.05 s; see --timeout");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_case_is_recorded_once_for_each_set_of_caches),
        cmocka_unit_test(a_damaged_trace_is_recorded_again),
        cmocka_unit_test(a_guest_that_hangs_is_stopped),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}

/* Hardware events on a fake PMU, and software events through the real system call. */
#include "tests/tools/check.h"
#include "tests/tools/fake_pmu.h"
#include "tools/machine/counters.h"

#include <errno.h>
#include <omp.h>
#include <sys/mman.h>

enum { THREADS = 3, CALL_UNITS = 10, UNITS = THREADS * CALL_UNITS };

static counter_list extra;
static int calls, failing_call;

static void uncounted(void *context) {
    (void)context;
    fake_pmu_work(777);
}

static bool work(void *context) {
    (void)context;
    fake_pmu_work(CALL_UNITS);
    return ++calls != failing_call;
}

static void parse(const char *words) {
    fault why;
    extra.count = 0;
    if (!counter_list_parse(words, &extra, &why)) {
        fail_msg("%s", why.message);
    }
}

static counter_reading count(const counter_system *system, const char *events) {
    parse(events);
    calls = 0;
    counters *set = counters_open(system, &extra);
    const counter_reading reading =
        counters_count(set, &(counted_work){uncounted, work, NULL, 2, 3});
    counters_close(set);
    assert_int_equal(fake_pmu.open_files, 0);
    return reading;
}

static void assert_xeon_figures(const counter_reading *reading) {
    const counter_figures figures = counters_figures(reading);
    assert_close(figures.cycles, 1000 * UNITS);
    assert_close(figures.ipc, 1.5);
    assert_close(figures.load_clock_ghz, 3.125);
    assert_close(figures.l1_misses, 90 * UNITS);
    assert_close(figures.l2_misses, 20 * UNITS);
    assert_close(figures.l3_misses, 5 * UNITS);
    assert_close(figures.amx_busy, 0.6);
    assert_close(figures.topdown_retiring, 0.3);
    assert_close(figures.topdown_frontend, 0.1);
    assert_close(figures.topdown_bad_speculation, 0.05);
    assert_close(figures.topdown_backend, 0.55);
    assert_close(figures.topdown_memory, 0.4);
    assert_string_equal(reading->note, "");
}

TEST(each_xeon_counts_the_call_alone_on_every_thread) {
    static const unsigned models[] = {0x8f, 0xcf, 0xad, 0xae};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        counter_system system = fake_pmu_start();
        system.cpu.model = models[i];
        const counter_reading reading = count(&system, "default");
        assert_xeon_figures(&reading);
        assert_int_equal(fake_pmu.threads_seen, THREADS);
        assert_int_equal(calls, 2 * 2 * 3);
    }
}

TEST(a_small_or_shared_pmu_takes_more_calls_and_scales_nothing) {
    for (int taken = 0; taken < 4; taken++) {
        const counter_system system = fake_pmu_start();
        fake_pmu.general = 4;
        fake_pmu.taken = taken;
        const counter_reading reading = count(&system, "r1,r2,r3,r4,r5");
        assert_xeon_figures(&reading);
        for (int i = 0; i < 5; i++) {
            assert_close(reading.counts[STANDARD_EVENTS + i], (i + 1) * UNITS);
        }
    }
}

TEST(events_that_cannot_be_counted_are_left_out_with_the_cause) {
    counter_system system = fake_pmu_start();
    fake_pmu.taken = 8;
    counter_reading reading = count(&system, "default");
    assert_close(counters_figures(&reading).ipc, 1.5);
    assert_true(isnan(counters_figures(&reading).amx_busy));
    assert_true(isnan(counters_figures(&reading).topdown_bad_speculation));
    assert_contains(reading.note, "exe.amx_busy: no counter was free");

    system = fake_pmu_start();
    fake_pmu.rejected = 0x1f25;
    reading = count(&system, "default");
    assert_true(isnan(counters_figures(&reading).l2_misses));
    assert_close(counters_figures(&reading).l3_misses, 5 * UNITS);
    assert_string_equal(reading.note, "l2_lines_in.all: not supported here");

    system = fake_pmu_start();
    fake_pmu.withholds = true;
    reading = count(&system, "default");
    assert_close(counters_figures(&reading).ipc, 1.5);
    assert_true(isnan(counters_figures(&reading).amx_busy));
    assert_contains(reading.note, "stayed at zero");
}

TEST(other_cpus_get_generic_events_only) {
    counter_system system = fake_pmu_start();
    system.cpu.model = 0x6a;
    const counter_reading reading = count(&system, "exe.amx_busy");
    const counter_figures figures = counters_figures(&reading);
    assert_close(figures.load_clock_ghz, 2.5);
    assert_close(figures.l1_misses, 70 * UNITS);
    assert_close(figures.l3_misses, 3 * UNITS);
    assert_true(isnan(figures.l2_misses) && isnan(figures.amx_busy));
    assert_true(isnan(figures.topdown_frontend) && isnan(reading.counts[STANDARD_EVENTS]));
    assert_string_equal(reading.note, "exe.amx_busy is not an event of this CPU");
}

TEST(absence_has_its_reason_and_costs_no_call) {
    static const struct {
        int error, paranoid;
        bool guest, seccomp;
        const char *reason;
    } cases[] = {
        {ENOENT, 2, true, true, "this virtual machine has no PMU"},
        {ENOENT, 2, false, false, "no driver"},
        {EACCES, 4, true, true, "perf_event_paranoid is 4"},
        {EPERM, 2, true, true, "seccomp"},
        {EACCES, 2, true, false, "security policy"},
        {ENOSYS, 2, false, false, "no perf_event"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        counter_system system = fake_pmu_start();
        fake_pmu.error = cases[i].error;
        system.paranoid = cases[i].paranoid;
        system.cpu.virtual_machine = cases[i].guest;
        system.seccomp = cases[i].seccomp;
        counters *set = counters_open(&system, NULL);
        assert_contains(counters_missing(set), cases[i].reason);
        const counter_reading reading = count(&system, "r02b7,page-faults");
        assert_string_equal(reading.note, counters_missing(set));
        assert_true(calls == 0 && isnan(counters_figures(&reading).cycles));
        counters_close(set);
    }
}

TEST(a_failed_call_ends_the_counting) {
    const counter_system system = fake_pmu_start();
    failing_call = 8;
    const counter_reading reading = count(&system, "r1");
    failing_call = 0;
    assert_int_equal(calls, 8);
    assert_true(isnan(counters_figures(&reading).cycles));
}

TEST(readings_add_up_and_become_fields) {
    const counter_system system = fake_pmu_start();
    counter_reading sum = count(&system, "r02b7,cpu/event=7,name=seven/");
    const counter_reading part = sum;
    counters_add(&sum, &part);
    record *out = record_new("result");
    counters_record(&sum, out);
    assert_close(record_number(out, "amx_busy_cycles"), 2 * 600 * UNITS);
    assert_close(record_number(out, "event_r02b7"), 2 * 600 * UNITS);
    assert_close(record_number(out, "event_seven"), 2 * 7 * UNITS);
    assert_close(record_number(out, "ipc"), 1.5);
    assert_contains(record_json(out), "\"counters_note\":null");
    record_drop(out);
}

enum { PAGES = 500, PAGE_BYTES = 4096 };

static void fault_pages(void) {
    const size_t bytes = (size_t)PAGES * PAGE_BYTES;
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(pages == MAP_FAILED ? NULL : pages);
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += PAGE_BYTES) {
        pages[at] = 1;
    }
    munmap(pages, bytes);
}

static void fault_before(void *context) {
    (void)context;
    fault_pages();
}

/* The smaller team makes GNU's runtime replace a thread. */
static bool fault_on_two_teams(void *context) {
    (void)context;
#pragma omp parallel num_threads(THREADS - 1)
    fault_pages();
#pragma omp parallel num_threads(THREADS)
    fault_pages();
    return true;
}

TEST(the_kernel_counts_the_faults_of_every_thread_even_a_new_one) {
    parse("task-clock,page-faults");
    counters *set = counters_open(NULL, &extra);
    const counter_reading reading =
        counters_count(set, &(counted_work){fault_before, fault_on_two_teams, NULL, 1, 3});
    const char *missing = counters_missing(set);
    const bool forbidden = missing && !strstr(missing, "PMU");
    counters_close(set);
    if (forbidden) {
        skip();
    }
    /* A new thread's stack, and a sanitizer's shadow, fault too. */
    const double faults = reading.counts[STANDARD_EVENTS + 1], least = (2 * THREADS - 1) * PAGES;
    assert_true(faults >= least && faults < least + PAGES);
    assert_true(reading.counts[STANDARD_EVENTS] > 0);
}

TEST(perf_spellings_give_their_encodings) {
    static const struct {
        const char *words, *name;
        uint32_t type;
        uint64_t config, config1;
    } cases[] = {
        {"r02b7", "r02b7", PERF_TYPE_RAW, 0x2b7, 0},
        {" r0x2B7:u ,default", "r0x2B7", PERF_TYPE_RAW, 0x2b7, 0},
        {"EXE.AMX_BUSY,exe.amx_busy", "exe.amx_busy", PERF_TYPE_RAW, 0x2b7, 0},
        {"cpu/r02b7/u", "cpu/r02b7/", PERF_TYPE_RAW, 0x2b7, 0},
        {"cpu/event=0xb1,umask=1,cmask=10,inv,edge,period=9,name=x/", "x", PERF_TYPE_RAW,
         0x0a8401b1, 0},
        {"cpu/event=0x2a,umask=0x1,offcore_rsp=0x3F3FC04477,name=y/", "y", PERF_TYPE_RAW, 0x12a,
         0x3f3fc04477},
        {"ref-cycles", "ref-cycles", PERF_TYPE_HARDWARE, 9, 0},
        {"dTLB-load-misses", "dTLB-load-misses", PERF_TYPE_HW_CACHE, 0x10003, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        parse(cases[i].words);
        assert_int_equal(extra.count, 1);
        assert_string_equal(extra.events->name, cases[i].name);
        assert_int_equal(extra.events->type, cases[i].type);
        assert_int_equal(extra.events->config, cases[i].config);
        assert_int_equal(extra.events->config1, cases[i].config1);
    }
}

TEST(bad_events_are_refused_with_the_cause) {
    static const char *const cases[][2] = {
        {"cycels", "no event 'cycels'"},
        {"", "int_misc.uop_dropping"},
        {"r10000000000000000", "no event"},
        {"r-1", "no event"},
        {"cycles:k", "only user space"},
        {"cpu/event=0x100/", "event takes a number from 0 to 0xff"},
        {"cpu/event/", "event takes a number"},
        {"cpu/event=1,umask=2", "closing /"},
        {"cpu/mask=1/", "no term 'mask'"},
        {"cpu/event=1,name=a\"b/", "name takes"},
        {"uncore_imc/event=4/", "only cpu/"},
        {"cpu/event=1,name=a/,cpu/event=2,name=a/", "two events are named 'a'"},
        {"r1,r2,r3,r4,r5,r6,r7,r8,r9,ra,rb,rc,rd,re,rf,r10,r11", "at most 16"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fault why;
        extra.count = 0;
        assert_false(counter_list_parse(cases[i][0], &extra, &why));
        assert_contains(why.message, cases[i][1]);
    }
}

int main(void) {
    omp_set_dynamic(0);
    omp_set_num_threads(THREADS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_xeon_counts_the_call_alone_on_every_thread),
        cmocka_unit_test(a_small_or_shared_pmu_takes_more_calls_and_scales_nothing),
        cmocka_unit_test(events_that_cannot_be_counted_are_left_out_with_the_cause),
        cmocka_unit_test(other_cpus_get_generic_events_only),
        cmocka_unit_test(absence_has_its_reason_and_costs_no_call),
        cmocka_unit_test(a_failed_call_ends_the_counting),
        cmocka_unit_test(readings_add_up_and_become_fields),
        cmocka_unit_test(the_kernel_counts_the_faults_of_every_thread_even_a_new_one),
        cmocka_unit_test(perf_spellings_give_their_encodings),
        cmocka_unit_test(bad_events_are_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

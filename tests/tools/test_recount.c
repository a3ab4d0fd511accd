/* Counted and profiled calls, from the runner to the table, on a fake PMU. */
#include "tests/tools/check.h"
#include "tests/tools/fake_pmu.h"
#include "tools/measure/runner.h"
#include "tools/report/output.h"
#include "tools/report/section.h"

#include <stdlib.h>

enum { RUN_UNITS = 10 };

static struct {
    double seconds;
    int runs, refreshes;
    outcome latest[2];
} seen;

static double now(void) { return seen.seconds; }

static void refresh(void *prepared) {
    seen.refreshes++;
    fake_pmu_work(5555);
    llm_native_provider.refresh(prepared);
}

/* A counted call is slower. */
static llm_status run(void *prepared, llm_case_info *info) {
    seen.runs++;
    seen.seconds += fake_pmu.open_files ? 3e-4 : 1e-4;
    fake_pmu_work(RUN_UNITS);
    return llm_native_provider.run(prepared, info);
}

static void report(void *context, const outcome *results, size_t count) {
    (void)context;
    memcpy(seen.latest, results, count * sizeof *results);
}

/* Returns whether any roof was measured. */
static bool run_task(runner all, llm_task task, const stage *stages, size_t stage_count) {
    host machine;
    amx_engine *engine;
    fault why;
    assert_true(host_open(&machine, &(placement_request){0}, false, &why));
    assert_int_equal(amx_engine_create(&(amx_engine_options){.threads = 1}, &engine), AMX_OK);
    llm_provider watched = llm_native_provider;
    watched.refresh = refresh;
    watched.run = run;
    const rival who = {.provider = &watched};
    const llm_problem problem = {.model = llm_model_find("tiny"),
                                 .task = task,
                                 .format = llm_format_find("bf16"),
                                 .tokens = 2,
                                 .batch = 1};
    memset(&seen, 0, sizeof seen);
    all.machine = &machine;
    all.engine = engine;
    all.now = now;
    all.hooks.report = report;
    runner_run(&all, &(job){problem, 1, stages, stage_count, &who, .rival_count = 1}, 1);
    const bool measured = all.limits != NULL;
    runner_close(&all);
    counters_close(all.counters);
    amx_engine_destroy(engine);
    host_close(&machine);
    return measured;
}

TEST(only_the_call_is_counted_and_no_timed_one_is) {
    static const stage stages[] = {{LLM_KERNEL, false}, {LLM_TASK, true}};
    const counter_system system = fake_pmu_start();
    const runner all = {.seconds = 0.01, .counters = counters_open(&system, NULL)};
    assert_true(run_task(all, LLM_BLOCK, stages, COUNT_OF(stages)));
    const outcome *sum = &seen.latest[0], *whole = &seen.latest[1];
    assert_close(counters_figures(&sum->counted).cycles, 6 * RUN_UNITS * 1000);
    assert_close(counters_figures(&sum->counted).amx_busy, 0.6);
    assert_close(counters_figures(&whole->counted).cycles, RUN_UNITS * 1000);
    assert_close(sum->seconds.high, 6e-4);
    assert_close(whole->seconds.high, 1e-4);
}

TEST(a_profiled_case_makes_just_its_calls) {
    static const stage cold = {LLM_OP, true};
    fake_pmu_start();
    assert_false(
        run_task((runner){.mode = RUN_PROFILED, .iterations = 1003}, LLM_PROJ_V, &cold, 1));
    assert_int_equal(seen.runs, 1 + 1003);
    assert_int_equal(seen.refreshes, 1 + 1003);
    assert_close(seen.latest->seconds.median, 1e-4);
}

TEST(the_tables_have_every_figure_and_fit_the_page) {
    static const double counts[] = {2e6, 3e6, 1.6e6, 1.2e6, 999600, 1234, 0,  100,
                                    30,  55,  40,    11,    1,      7,    NAN};
    counter_list extra = {0};
    fault why;
    assert_true(counter_list_parse("r02b7,r1", &extra, &why));
    counter_reading reading = {.extra = &extra, .tsc_ghz = 2, .note = "r1: not supported here"};
    memcpy(reading.counts, counts, sizeof counts);
    record *row = record_new("result");
    record_set_text(row, "task", "proj_q");
    record_set_text(row, "layer", "kernel");
    record_set_text(row, "label", "onednn-fused");
    record_set_text(row, "source", "measured");
    counters_record(&reading, row);

    char *written = NULL;
    size_t size = 0;
    FILE *stream = must(open_memstream(&written, &size));
    page out = {.stream = stream, .style = output_table.style};
    const section part = section_of(&row, 1);
    section_show_counters(&out, &part);
    page_end(&out);
    fclose(stream);
    assert_contains(written, "onednn-fused      2M  2.50  1.50   60.0   1M  1.23k   0\n");
    assert_contains(written, "onednn-fused       30.0   10.0       5.0  55.0      40.0       7\n");
    assert_contains(written, "(memory)   r02b7\n");
    assert_contains(written, "Counters:  r1: not supported here");
    free(written);
    record_drop(row);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_call_is_counted_and_no_timed_one_is),
        cmocka_unit_test(a_profiled_case_makes_just_its_calls),
        cmocka_unit_test(the_tables_have_every_figure_and_fit_the_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

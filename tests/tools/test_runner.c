/* The runner, with the native provider's results on a simulated clock. */
#include "tests/tools/check.h"
#include "tools/measure/contest.h"
#include "tools/measure/runner.h"

#include <stdlib.h>

enum { SETUP_SECONDS = 1000, CHECK_SECONDS = 5000, CASE_BYTES = 1 << 30 };

static struct {
    double seconds, progress;
    int prepared[LLM_GEMM + 1], runs, alive, most_alive;
    outcome results[32];
    job jobs[32];
    size_t count;
} seen;

static host machine;
static amx_engine *engine;

typedef struct {
    void *inner;
    llm_task task;
} wrapped;

static double now(void) { return seen.seconds; }

static uint64_t bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup) {
    (void)problem, (void)layer, (void)setup;
    return CASE_BYTES;
}

static llm_status prepare(const llm_data *data, llm_layer layer, const llm_setup *setup,
                          llm_case_info *info, void **prepared) {
    wrapped *self = *prepared = must_allocate(1, sizeof *self);
    self->task = data->problem.task;
    seen.prepared[self->task]++;
    seen.seconds += SETUP_SECONDS;
    seen.most_alive = ++seen.alive > seen.most_alive ? seen.alive : seen.most_alive;
    return llm_native_provider.prepare(data, layer, setup, info, &self->inner);
}

static void refresh(void *prepared) { llm_native_provider.refresh(((wrapped *)prepared)->inner); }

/* Task number i takes i + 1 seconds. */
static llm_status run(void *prepared, llm_case_info *info) {
    const wrapped *self = prepared;
    seen.runs++;
    seen.seconds += self->task + 1;
    return llm_native_provider.run(self->inner, info);
}

static void read_right(void *prepared, size_t index, const llm_output *output) {
    seen.seconds += CHECK_SECONDS;
    llm_native_provider.read(((wrapped *)prepared)->inner, index, output);
}

static void read_wrong_keys(void *prepared, size_t index, const llm_output *output) {
    read_right(prepared, index, output);
    *(float *)output->data += ((wrapped *)prepared)->task == LLM_PROJ_K ? 1000 : 0;
}

static void destroy(void *prepared) {
    llm_native_provider.destroy(((wrapped *)prepared)->inner);
    free(prepared);
    seen.alive--;
}

#define CALLS .bytes = bytes, .prepare = prepare, .refresh = refresh, .run = run, .destroy = destroy
static const llm_provider right = {.name = "right", .read = read_right, CALLS};
static const llm_provider wrong = {.name = "wrong", .read = read_wrong_keys, CALLS};
static const rival rivals[] = {{.provider = &right}, {.provider = &wrong}};
static const stage stages[] = {{LLM_OP, true}, {LLM_TASK, true}};

static void report(void *context, const outcome *results, size_t count) {
    (void)context;
    for (size_t i = 0; i < count; i++, seen.count++) {
        seen.jobs[seen.count] = *results[i].work;
        seen.results[seen.count] = results[i];
        seen.results[seen.count].work = &seen.jobs[seen.count];
    }
}

static void progress(void *context, double done, const char *step) {
    (void)context;
    assert_contains(step, "bf16");
    assert_true(done >= seen.progress - 1e-9);
    seen.progress = done;
}

static void run_tasks(run_mode mode, double memory, const llm_task *tasks, size_t count) {
    memset(&seen, 0, sizeof seen);
    machine.memory.bytes = memory;
    job jobs[LLM_GEMM];
    for (size_t i = 0; i < count; i++) {
        const llm_problem problem = {.model = llm_model_find("tiny"),
                                     .task = tasks[i],
                                     .format = llm_format_find("bf16"),
                                     .tokens = 4,
                                     .batch = 1};
        jobs[i] =
            (job){problem, 1, stages, COUNT_OF(stages), rivals, .rival_count = COUNT_OF(rivals)};
    }
    runner all = {.machine = &machine,
                  .engine = engine,
                  .mode = mode,
                  .seconds = 0.1,
                  .now = now,
                  .hooks = {.report = report, .progress = progress}};
    runner_run(&all, jobs, count);
    runner_close(&all);
    assert_int_equal(seen.alive, 0);
}

TEST(only_the_calls_are_timed_and_all_cases_share_a_peak) {
    run_tasks(RUN_TIMED, INFINITY, (llm_task[]){LLM_MLP}, 1);
    assert_int_equal(seen.count, 4);
    assert_int_equal(seen.most_alive, 4);
    assert_close(seen.progress, 1);
    for (size_t i = 0; i < seen.count; i++) {
        assert_int_equal(seen.results[i].status, CASE_OK);
        assert_close(seen.results[i].seconds.median, LLM_MLP + 1);
        assert_close(seen.results[i].setup_seconds, SETUP_SECONDS);
        assert_close(outcome_score(&seen.results[i]).peak, outcome_score(seen.results).peak);
    }
}

TEST(a_missed_amx_is_flagged) {
    assert_true(contest_misses_amx(AMX_ISA_AMX, "brg_matmul:avx10_1_512"));
    assert_false(contest_misses_amx(AMX_ISA_AMX, "brg_matmul:avx10_1_512_amx"));
    assert_false(contest_misses_amx(AMX_ISA_AVX512, "brg_matmul:avx10_1_512"));
}

TEST(a_wrong_case_has_no_time_and_spoils_no_other) {
    run_tasks(RUN_REHEARSED, INFINITY, (llm_task[]){LLM_PROJ_K}, 1);
    assert_close(seen.results[0].seconds.median, LLM_PROJ_K + 1);
    assert_int_equal(seen.results[1].status, CASE_WRONG);
    assert_true(seen.results[1].error > seen.results[1].tolerance);
    assert_true(isnan(outcome_score(&seen.results[1]).mfu));
}

TEST(a_block_adds_up_its_tasks_and_measures_none_twice) {
    run_tasks(RUN_REHEARSED, INFINITY, (llm_task[]){LLM_PROJ_Q, LLM_BLOCK}, 2);
    assert_int_equal(seen.count, 8);
    assert_int_equal(seen.prepared[LLM_PROJ_Q], 4);
    assert_int_equal(seen.prepared[LLM_MLP], 2);
    assert_int_equal(seen.prepared[LLM_BLOCK], 2);
    assert_close(seen.progress, 1);
    const outcome *sums = seen.results + 4, *wholes = sums + 2;
    assert_close(sums[0].seconds.median,
                 LLM_PROJ_Q + LLM_PROJ_K + LLM_PROJ_V + LLM_SDPA + LLM_PROJ_O + LLM_MLP + 6);
    assert_int_equal(sums[0].count.flops, wholes[0].count.flops);
    assert_close(outcome_score(&sums[0]).peak, outcome_score(&wholes[0]).peak);
    assert_int_equal(sums[1].status, CASE_WRONG);
    assert_true(isnan(sums[1].seconds.median));
    assert_close(wholes[1].seconds.median, LLM_BLOCK + 1);
}

TEST(rivals_take_turns_in_memory_that_holds_one) {
    run_tasks(RUN_REHEARSED, 1.5 * CASE_BYTES, (llm_task[]){LLM_MLP}, 1);
    assert_int_equal(seen.most_alive, 1);
    assert_close(seen.results[1].seconds.median, LLM_MLP + 1);
    assert_contains(seen.results[1].note, "memory");
}

TEST(layers_take_turns_in_memory_that_holds_the_rivals_of_one) {
    run_tasks(RUN_REHEARSED, 4.0 * CASE_BYTES, (llm_task[]){LLM_MLP}, 1);
    assert_int_equal(seen.most_alive, 2);
    assert_null(strstr(seen.results[1].note, "memory"));
}

TEST(a_checked_case_runs_once) {
    run_tasks(RUN_CHECKED, INFINITY, (llm_task[]){LLM_SDPA}, 1);
    assert_int_equal(seen.runs, 4);
    assert_int_equal(seen.results[0].status, CASE_OK);
    assert_true(isnan(seen.results[0].seconds.median));
    assert_true(isnan(outcome_score(seen.results).peak));
}

static int set_up(void **unused) {
    (void)unused;
    fault why;
    return !host_open(&machine, &(placement_request){0}, false, &why) ||
           amx_engine_create(NULL, &engine) != AMX_OK;
}

static int tear_down(void **unused) {
    (void)unused;
    amx_engine_destroy(engine);
    host_close(&machine);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_calls_are_timed_and_all_cases_share_a_peak),
        cmocka_unit_test(a_missed_amx_is_flagged),
        cmocka_unit_test(a_wrong_case_has_no_time_and_spoils_no_other),
        cmocka_unit_test(a_block_adds_up_its_tasks_and_measures_none_twice),
        cmocka_unit_test(rivals_take_turns_in_memory_that_holds_one),
        cmocka_unit_test(layers_take_turns_in_memory_that_holds_the_rivals_of_one),
        cmocka_unit_test(a_checked_case_runs_once),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}

/* Planted faults must land under their cause. The provider gives the native one's results, on a
 * simulated clock and against a simulated peak, so nothing here depends on real time. */
#include "tests/tools/check.h"
#include "tools/explain/explain.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define PEAK 1e9 /* of one thread */
/* Shares of the time at the peak. */
#define KERNEL_LOSS 0.25
#define FAULT 0.5

typedef enum {
    SOUND,
    EXTRA_REORDER,
    SERIAL_DEQUANT,
    IDLE_THREAD,
    UNFUSED_PASS,
    SLOW_SOFTMAX,
    COPIED_CACHE,
    FULL_SQUARE,
    HIDDEN_STALL,
    UNFUSED_GATE,
} planted;

static planted fault_in_use;
static double clock_seconds, drift;
static host machine;
static amx_engine *engine;
static runner timer;
static measuring_bench real;

typedef struct {
    void *inner;
    llm_problem problem;
    llm_layer layer;
    llm_probe how;
    bool gate_apart;
} planted_case;

static double now(void) { return clock_seconds; }

static llm_status prepare(const llm_data *data, llm_layer layer, const llm_setup *setup,
                          llm_case_info *info, void **prepared) {
    planted_case *c = *prepared = must_allocate(1, sizeof *c);
    *c = (planted_case){.problem = data->problem, .layer = layer};
    for (size_t i = 0; i < setup->param_count; i++) {
        c->gate_apart |= !strcmp(setup->params[i].name, "fuse_gate_up") && !setup->params[i].value;
    }
    const llm_status status = llm_native_provider.prepare(data, layer, setup, info, &c->inner);
    snprintf(info->impl, sizeof info->impl, "vectors");
    info->mask_block = fault_in_use == FULL_SQUARE ? 0 : LLM_SDPA_BLOCK;
    llm_native_provider.refresh(c->inner);
    return status == LLM_OK ? llm_native_provider.run(c->inner, info) : status;
}

static void spend(const planted_case *c, llm_step step, double seconds) {
    if (!(c->how.without & llm_step_work(step))) {
        clock_seconds += seconds * (1 + drift);
        llm_lap(c->how.laps, step);
    }
}

/* 128 tokens meet 12,288 pairs in blocks of 64, and 16,384 unblocked. 8,256 are useful. */
static double executed_flops(const planted_case *c) {
    const double useful = (double)llm_count(&c->problem, c->layer).flops;
    const bool all = fault_in_use == FULL_SQUARE && c->layer == LLM_TASK;
    const double more = 4.0 * 4 * 32 * ((all ? 16384 : 12288) - 8256);
    return useful + (llm_includes(&c->problem, LLM_SDPA) ? more : 0);
}

static llm_status run(void *prepared, llm_case_info *info) {
    (void)info;
    const planted_case *c = prepared;
    const int threads = omp_get_max_threads();
    const int busy = fault_in_use == IDLE_THREAD && threads > 1 ? threads - 1 : threads;
    spend(c, LLM_STEP_MATMUL, executed_flops(c) * (1 + KERNEL_LOSS) / PEAK / busy);
    const double extra = FAULT * (double)llm_count(&c->problem, c->layer).flops / PEAK / threads;
    static const llm_step task_steps[] = {
        [EXTRA_REORDER] = LLM_STEP_REORDER, [UNFUSED_PASS] = LLM_STEP_ELEMENTWISE,
        [SLOW_SOFTMAX] = LLM_STEP_SOFTMAX,  [COPIED_CACHE] = LLM_STEP_KV_CACHE,
        [HIDDEN_STALL] = LLM_STEP_SDPA,     [UNFUSED_GATE] = 0};
    if (c->layer == LLM_TASK && task_steps[fault_in_use]) {
        spend(c, task_steps[fault_in_use], extra);
    } else if (c->layer == LLM_TASK && c->gate_apart) {
        spend(c, LLM_STEP_ELEMENTWISE, extra);
    } else if (c->layer != LLM_KERNEL && fault_in_use == SERIAL_DEQUANT) {
        spend(c, LLM_STEP_DEQUANTIZE, extra);
    }
    return LLM_OK;
}

static void refresh(void *prepared) { (void)prepared; }
static void probe(void *prepared, llm_probe how) { ((planted_case *)prepared)->how = how; }

static void read_output(void *prepared, size_t index, const llm_output *output) {
    llm_native_provider.read(((planted_case *)prepared)->inner, index, output);
}

static void destroy(void *prepared) {
    llm_native_provider.destroy(((planted_case *)prepared)->inner);
    free(prepared);
}

static const llm_provider provider = {.name = "planted",
                                      .has_variants = true,
                                      .prepare = prepare,
                                      .refresh = refresh,
                                      .run = run,
                                      .read = read_output,
                                      .destroy = destroy,
                                      .probe = probe};

static void time_against_simulated_peak(bench *self, trial *trials, size_t count) {
    (void)self;
    real.base.time(&real.base, trials, count);
    for (trial *t = trials; t < trials + count; t++) {
        for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
            t->result.roofs.unit[kind] =
                (unit_roof){.rate = PEAK * t->work.threads, .clock_ghz = 2};
        }
        t->result.roofs.bandwidth = 1e12;
    }
}

static double l2_bandwidth(bench *self, int threads) { return self->l2_bytes * 1e6 * threads; }

static bench simulated = {time_against_simulated_peak, l2_bandwidth, 48e3, 2e6, 1e8, false};

/* The machine is slower in each round than in the last. */
static void slow_down(void *context, double done, const char *step) {
    (void)done, (void)step;
    drift += *(double *)context;
}

static ladder *climb(planted which, llm_task task, const rival *who, double drift_a_round) {
    fault_in_use = which;
    drift = 0;
    timer.hooks = (run_hooks){.progress = slow_down, .context = &drift_a_round};
    const job work = {.problem = {.model = llm_model_find("tiny"),
                                  .task = task,
                                  .format = llm_format_find("woi4"),
                                  .tokens = 128,
                                  .batch = 1},
                      .threads = 2};
    ladder *steps = ladder_climb(&simulated, &work, who, true);
    timer.hooks = (run_hooks){0};
    assert_null(ladder_fault(steps));
    return steps;
}

static void explain(planted which, llm_task task, double drift_a_round, loss losses[CAUSES]) {
    ladder *steps = climb(which, task, &(rival){.provider = &provider}, drift_a_round);
    ladder_losses(steps, NAN, losses);
    double sum = outcome_score(&steps->task->result).mfu;
    for (const loss *each = losses; each < losses + CAUSES; each++) {
        assert_true(each->points.low <= each->points.median + 1e-12);
        assert_true(each->points.high >= each->points.median - 1e-12);
        sum += each->points.median;
    }
    assert_close(sum, 1);
    ladder_free(steps);
}

static void assert_lands_under(planted which, cause expected, double drift_a_round) {
    loss losses[CAUSES];
    explain(which, LLM_BLOCK, drift_a_round, losses);
    for (cause each = CAUSE_THREADS; each < CAUSES; each++) {
        const double points = losses[each].points.median;
        if (each == expected ? points < 0.1 : fabs(points) > 1e-9) {
            fail_msg("fault %d: %s has %.3f", which, cause_name(each), points);
        }
    }
}

TEST(each_planted_fault_lands_under_its_cause_alone) {
    assert_lands_under(SOUND, CAUSES, 0);
    assert_lands_under(EXTRA_REORDER, CAUSE_LAYOUT, 0);
    assert_lands_under(SERIAL_DEQUANT, CAUSE_DEQUANT, 0);
    assert_lands_under(IDLE_THREAD, CAUSE_THREADS, 0);
    assert_lands_under(UNFUSED_PASS, CAUSE_POST_OPS, 0);
    assert_lands_under(SLOW_SOFTMAX, CAUSE_VECTOR, 0);
    assert_lands_under(COPIED_CACHE, CAUSE_KV_CACHE, 0);
    assert_lands_under(FULL_SQUARE, CAUSES, 0);
}

TEST(a_cost_that_no_experiment_adds_is_unexplained) {
    assert_lands_under(HIDDEN_STALL, CAUSE_UNEXPLAINED, 0);
}

TEST(drift_between_rounds_is_nobodys_fault) {
    assert_lands_under(EXTRA_REORDER, CAUSE_LAYOUT, 0.1);
}

TEST(points_are_the_steps_of_the_waterfall) {
    loss losses[CAUSES];
    explain(SERIAL_DEQUANT, LLM_MLP, 0, losses);
    assert_close(losses[CAUSE_KERNEL].points.median, 1 - 1 / 1.25);
    assert_close(losses[CAUSE_DEQUANT].points.median, 1 / 1.25 - 1 / 1.75);
    assert_null(losses[CAUSE_PADDING].experiment);
    assert_null(losses[CAUSE_KV_CACHE].experiment);

    explain(FULL_SQUARE, LLM_SDPA, 0, losses);
    assert_close(losses[CAUSE_KERNEL].points.median, 1 - 1 / 1.25);
    assert_close(losses[CAUSE_PADDING].points.median, (1 - 8256.0 / 16384) / 1.25);
}

TEST(a_lower_clock_takes_its_share_from_the_kernel) {
    ladder *steps = climb(SOUND, LLM_MLP, &(rival){.provider = &provider}, 0);
    loss losses[CAUSES];
    ladder_losses(steps, 1.8, losses);
    assert_close(losses[CAUSE_CLOCK].points.median, 0.1);
    assert_close(losses[CAUSE_KERNEL].points.median, 0.1);
    ladder_free(steps);
}

TEST(tiles_pad_what_vectors_do_not) {
    const job work = {.problem = job_shape(llm_format_find("a8w8"), 24, 40, 96)};
    outcome kernel = outcome_new(&work, (stage){LLM_KERNEL, false}, NULL);
    kernel.roofs.unit[UNIT_INT8].rate = PEAK;
    assert_close(padding_factor(&kernel), 48.0 / 40);
    snprintf(kernel.impl, sizeof kernel.impl, "brg_matmul:avx10_1_512_amx");
    assert_close(padding_factor(&kernel), 32.0 / 24 * 48 / 40 * 128 / 96);
}

static roof_kind roof_of(const outcome *task, double vector_seconds) {
    const loss losses[CAUSES] = {[CAUSE_VECTOR].seconds.median = vector_seconds};
    task_roof all[ROOFS];
    return explain_roofs(&simulated, &(trial){.result = *task}, losses, all);
}

TEST(the_highest_roof_limits) {
    const job work = {.problem = job_shape(llm_format_find("bf16"), 1, 512, 512), .threads = 1};
    outcome task = outcome_new(&work, (stage){LLM_OP, true}, NULL);
    task.roofs = (roof_reading){.unit[UNIT_BF16].rate = 1e9, .bandwidth = 1e10};
    assert_int_equal(roof_of(&task, 0), ROOF_MATRIX);
    assert_int_equal(roof_of(&task, 1), ROOF_VECTOR);
    task.roofs.unit[UNIT_BF16].rate = 1e13;
    assert_int_equal(roof_of(&task, 0), ROOF_MEMORY);
    task.at.cold = false;
    assert_int_equal(roof_of(&task, 0), ROOF_L2);
}

static void assert_best_remedy(const rival *who, bool applied, const char *flags) {
    ladder *steps = climb(UNFUSED_GATE, LLM_MLP, who, 0);
    remedy all[MOST_REMEDIES];
    outcome bad = {0};
    assert_true(explain_remedies(&simulated, steps->task, &(const llm_provider *){0}, all, &bad) >
                1);
    assert_string_equal(all[0].words.text, "fusing gate and up");
    assert_string_equal(all[0].flags.text, flags);
    assert_int_equal(all[0].applied, applied);
    assert_close(all[0].gain.median, 1 / 1.25 - 1 / 1.75);
    assert_true(fabs(all[1].gain.median) < 1e-9);
    assert_int_equal(bad.status, CASE_OK);
    ladder_free(steps);
}

TEST(remedies_are_ranked_by_their_gain) {
    assert_best_remedy(&(rival){.provider = &provider}, true, "--set fuse_gate_up=0");
    assert_best_remedy(&(rival){.provider = &provider, .params = {{"fuse_gate_up", 0}}, 1}, false,
                       "--set fuse_gate_up=1");
}

TEST(a_model_is_its_blocks_and_its_head) {
    ladder *steps = climb(EXTRA_REORDER, LLM_BLOCK, &(rival){.provider = &provider}, 0);
    double seconds[LLM_STEP_KINDS];
    assert_true(explain_model(&simulated, steps->task, seconds, &(outcome){0}));
    const llm_model *model = llm_model_find("tiny");
    const double flops = (double)(model->layers * steps->task->result.count.flops +
                                  2 * model->hidden * model->vocab);
    assert_close(seconds[LLM_STEP_REORDER], FAULT * flops / PEAK / 2);
    assert_true(seconds[LLM_STEP_NORM] == 0);
    ladder_free(steps);
}

static int set_up(void **unused) {
    (void)unused;
    fault why;
    if (!host_open(&machine, &(placement_request){0}, false, &why) ||
        amx_engine_create(NULL, &engine) != AMX_OK) {
        return 1;
    }
    timer = (runner){.machine = &machine, .engine = engine, .mode = RUN_REHEARSED, .now = now};
    real = bench_measuring(&timer);
    return 0;
}

static int tear_down(void **unused) {
    (void)unused;
    runner_close(&timer);
    amx_engine_destroy(engine);
    host_close(&machine);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_planted_fault_lands_under_its_cause_alone),
        cmocka_unit_test(a_cost_that_no_experiment_adds_is_unexplained),
        cmocka_unit_test(drift_between_rounds_is_nobodys_fault),
        cmocka_unit_test(points_are_the_steps_of_the_waterfall),
        cmocka_unit_test(a_lower_clock_takes_its_share_from_the_kernel),
        cmocka_unit_test(tiles_pad_what_vectors_do_not),
        cmocka_unit_test(the_highest_roof_limits),
        cmocka_unit_test(remedies_are_ranked_by_their_gain),
        cmocka_unit_test(a_model_is_its_blocks_and_its_head),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}

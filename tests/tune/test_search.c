/* The search, on a track whose times follow from the settings; and the real track's check. */
#include "llm_tasks/native.h"
#include "tests/tools/check.h"
#include "tools/machine/stopwatch.h"
#include "tools/tune/course.h"

#include <math.h>

typedef struct {
    track base;
    double (*cost)(const plan_choices *plan, size_t race);
    double noise; /* how far the interval reaches to each side */
    size_t races;
} landscape;

static size_t place_of(const char *name) {
    size_t i = 0;
    while (strcmp(amx_param_at(i)->name, name) != 0) {
        i++;
    }
    return i;
}

static double value(const plan_choices *plan, const char *name) {
    return (double)plan->params[place_of(name)];
}

/* The variant "plain" has no prefetch. */
static bool resolve(track *self, const rival *who, plan_choices *out) {
    (void)self;
    out->kernel = who->kernel ? who->kernel : "usual";
    for (size_t i = 0; i < MOST_PARAMS; i++) {
        out->params[i] = -1;
    }
    out->params[place_of("kc")] = out->params[place_of("mc")] = 256;
    out->params[place_of("split_m")] = 1;
    out->params[place_of("prefetch")] = strcmp(out->kernel, "plain") == 0 ? -1 : 8;
    for (size_t i = 0; i < who->param_count; i++) {
        long *param = &out->params[place_of(who->params[i].name)];
        *param = *param < 0 ? -1 : who->params[i].value;
    }
    return true;
}

static void race(track *self, contender *field, size_t count, double seconds, size_t rounds) {
    landscape *land = (landscape *)self;
    (void)seconds, (void)rounds;
    for (size_t i = 0; i < count; i++) {
        plan_choices plan;
        resolve(self, &field[i].who, &plan);
        const double cost = land->cost(&plan, land->races);
        field[i].seconds = (summary){cost, cost, cost};
        const double gain = field->seconds.median / cost;
        field[i].gain = (summary){gain, gain - land->noise, gain + land->noise};
    }
    land->races++;
}

static search_result search(double (*cost)(const plan_choices *, size_t), double noise,
                            const setting *given) {
    static const char *const kernels[] = {"usual", "plain", "quick"};
    landscape land = {.base = {resolve, race, 6, 1}, .cost = cost, .noise = noise};
    return search_run(&land.base, &(search_space){kernels, 3, given, given != NULL, 1});
}

static void assert_settings(search_result found, const char *expected) {
    text settings = search_settings(&found.best.who);
    assert_string_equal(text_of(&settings), expected);
    text_free(&settings);
}

static double far_valley(const plan_choices *plan, size_t race) {
    (void)race;
    return 4 + fabs(log2(value(plan, "kc") / 8192)) + fabs(log2(value(plan, "mc") / 128)) +
           (value(plan, "split_m") != 3) + (strcmp(plan->kernel, "quick") != 0);
}

TEST(a_far_optimum_is_reached_on_every_axis) {
    const search_result found = search(far_valley, 0, NULL);
    plan_choices plan;
    resolve(NULL, &found.best.who, &plan);
    assert_true(found.confirmed && far_valley(&plan, 0) == 4 && found.best.gain.median == 3);
}

TEST(a_gain_within_the_noise_is_not_confirmed) {
    const search_result found = search(far_valley, 2.5, NULL);
    assert_true(found.challenged && !found.confirmed);
}

static double fluke(const plan_choices *plan, size_t race) {
    return value(plan, "mc") == 512 && race < 2 ? 0.5 : 1;
}

TEST(a_fluke_of_the_search_is_not_confirmed) {
    const search_result found = search(fluke, 0, NULL);
    assert_settings(found, "mc=512");
    assert_true(!found.confirmed && found.best.gain.median == 1);
}

static double all_others_fail(const plan_choices *plan, size_t race) {
    (void)race;
    return value(plan, "kc") != 256 ? NAN : value(plan, "mc") != 256 ? 0.995 : 1;
}

TEST(failures_and_trifles_leave_the_defaults) {
    const search_result found = search(all_others_fail, 0, NULL);
    assert_settings(found, "");
    assert_true(!found.challenged && !found.confirmed && found.candidates > 15);
}

static double no_prefetch(const plan_choices *plan, size_t race) {
    (void)race;
    return (value(plan, "prefetch") < 0 ? 1 : 2 + value(plan, "prefetch")) +
           (value(plan, "kc") != 100) + (value(plan, "kc") != 100 && value(plan, "kc") != 512);
}

TEST(given_values_replace_the_usual_and_idle_settings_go) {
    assert_settings(search(no_prefetch, 0, NULL), "kernel=plain kc=512");
    const setting given = {"kc", {(long long[]){100, 200}, 2}};
    assert_settings(search(no_prefetch, 0, &given), "kernel=plain kc=100");
    const setting of_attention = {"br", {(long long[]){6}, 1}};
    assert_int_equal(search(all_others_fail, 0, &of_attention).candidates,
                     search(all_others_fail, 0, NULL).candidates);
}

/* One variant leaves its output as the candidate before it wrote it. */
static llm_status run_lazily(void *prepared, llm_case_info *info) {
    const native_case *c = prepared;
    const bool lazy = strcmp(amx_matmul_kernel(c->matmuls[0].plan), "amx-l1") == 0;
    return lazy ? LLM_OK : llm_native_provider.run(prepared, info);
}

TEST(a_wrong_candidate_is_named_and_never_timed) {
    host machine;
    fault why;
    amx_engine *engine;
    assert_true(host_open(&machine, &(placement_request){0}, false, &why));
    const amx_engine_options options = {.isa = AMX_ISA_MODEL, .threads = 1};
    assert_int_equal(amx_engine_create(&options, &engine), AMX_OK);
    runner run = {.machine = &machine,
                  .engine = engine,
                  .isa = AMX_ISA_MODEL,
                  .mode = RUN_REHEARSED,
                  .now = stopwatch_now};
    llm_provider provider = llm_native_provider;
    provider.run = run_lazily;
    for (llm_layer layer = LLM_KERNEL; layer <= LLM_OP; layer++) {
        const stage at = {layer, false};
        const rival who = {.provider = &provider};
        const job work = {
            job_shape(llm_format_find("bf16"), 20, 40, 33), 1, &at, 1, &who, .rival_count = 1};
        runner_use_threads(&run, 1);
        runner_open_window(&run, &work);
        course c;
        course_open(&c, &run, &work);
        contender field[] = {{.who.kernel = NULL}, {.who.kernel = "amx-l1"}, {.who.kernel = NULL}};
        c.base.race(&c.base, field, 3, 0, 3);
        assert_true(field[0].gain.median == 1 && isnan(field[1].gain.median));
        assert_int_equal(c.checked.status, CASE_WRONG);
        assert_non_null(strstr(c.checked.note, "kernel=amx-l1: "));
        course_close(&c);
    }
    runner_close(&run);
    amx_engine_destroy(engine);
    host_close(&machine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_far_optimum_is_reached_on_every_axis),
        cmocka_unit_test(a_gain_within_the_noise_is_not_confirmed),
        cmocka_unit_test(a_fluke_of_the_search_is_not_confirmed),
        cmocka_unit_test(failures_and_trifles_leave_the_defaults),
        cmocka_unit_test(given_values_replace_the_usual_and_idle_settings_go),
        cmocka_unit_test(a_wrong_candidate_is_named_and_never_timed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The statistics, and the rounds on a simulated clock. */
#include "tests/tools/check.h"
#include "tools/measure/rounds.h"

static double clock_seconds;
static double drift; /* each call slows all later ones by this share */
static double slowdown;
/* f: flush, r: refresh, a capital: that entrant's call, |: between rounds. */
static text trace;

typedef struct {
    char name;
    double seconds;
    int fails_at, calls, layers_up;
    bool cacheable;
} fake;

static double now(void) { return clock_seconds; }

static void note(char event, double seconds) {
    if (trace.length < 200) {
        text_add(&trace, "%c", event);
    }
    clock_seconds += seconds;
}

static void flush(const amx_region *regions, size_t count) {
    assert_int_equal(count, 1);
    assert_int_equal(regions->bytes, 123);
    note('f', 1e-3);
}

static void between(void *context, double share) {
    (void)context;
    assert_true(share >= 0 && share <= 1);
    note('|', 7);
}

static void refresh(void *prepared) {
    (void)prepared;
    note('r', 1e-3);
}

static llm_status run(void *prepared, llm_case_info *info) {
    (void)info;
    fake *self = prepared;
    note(self->name, self->seconds * slowdown);
    slowdown += drift;
    return ++self->calls == self->fails_at ? LLM_FAILED : LLM_OK;
}

typedef struct {
    llm_layer layer;
    bool cold;
    double seconds;
} rounds_plan;

static void race(rounds_plan plan, fake *fakes, entrant *entrants, size_t count) {
    static const llm_provider provider = {.refresh = refresh, .run = run};
    static llm_case_info info = {.cold = {{.bytes = 123}}, .cold_count = 1};
    text_free(&trace);
    clock_seconds = 0;
    slowdown = 1;
    for (size_t i = 0; i < count; i++) {
        entrants[i] = (entrant){.provider = &provider,
                                .prepared = &fakes[i],
                                .info = &info,
                                .layer = plan.layer + fakes[i].layers_up,
                                .cold = plan.cold || fakes[i].layers_up,
                                .cacheable = fakes[i].cacheable,
                                .call_seconds = fakes[i].seconds};
    }
    rounds_run(&(rounds_rig){now, flush, between, NULL}, plan.seconds, entrants, count);
    drift = 0;
}

TEST(the_interval_is_the_textbook_pair_of_ranks) {
    static const size_t ranks[][3] = {{1, 1, 1},   {3, 1, 3},     {8, 1, 8},        {9, 2, 8},
                                      {20, 6, 15}, {100, 40, 61}, {2000, 956, 1045}};
    static double samples[2000];
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        const size_t count = ranks[i][0];
        for (size_t at = 0; at < count; at++) {
            samples[at] = (double)(count - at);
        }
        const summary figures = stats_summarize(samples, count);
        assert_close(figures.median, (double)(count + 1) / 2);
        assert_close(figures.low, (double)ranks[i][1]);
        assert_close(figures.high, (double)ranks[i][2]);
    }
    assert_true(isnan(stats_summarize(samples, 0).median));
}

TEST(an_outlier_moves_nothing_but_a_wide_interval_is_noisy) {
    double steady[] = {1, 1, 1, 1, 900, 1, 1, 1, 1}, wide[] = {1, 1.2, 1.1};
    assert_false(stats_noisy(stats_summarize(steady, COUNT_OF(steady))));
    assert_true(stats_noisy(stats_summarize(wide, COUNT_OF(wide))));
}

TEST(a_cold_call_follows_a_flush_and_a_refresh_in_rotating_order) {
    fake fakes[] = {
        {.name = 'A', .seconds = 1}, {.name = 'B', .seconds = 2}, {.name = 'C', .seconds = 3}};
    entrant entrants[3];
    race((rounds_plan){LLM_OP, true, 0.2}, fakes, entrants, 3);
    assert_string_equal(text_of(&trace), "|frAfrBfrC|frBfrCfrA|frCfrAfrB|");
    for (size_t i = 0; i < 3; i++) {
        assert_close(entrants[i].seconds.median, fakes[i].seconds);
    }
}

TEST(a_kernel_is_never_refreshed_and_a_long_call_never_warmed) {
    fake fakes[] = {{.name = 'A', .seconds = 1}, {.name = 'B', .seconds = 0.01}};
    entrant entrants[2];
    race((rounds_plan){LLM_KERNEL, false, 0.1}, fakes, entrants, 2);
    assert_string_equal(text_of(&trace), "|ABB|BBA|ABB|");
}

TEST(layers_share_the_rounds_and_their_rivals_stay_together) {
    fake fakes[] = {{.name = 'A', .seconds = 1, .cacheable = true},
                    {.name = 'B', .seconds = 1},
                    {.name = 'C', .seconds = 1, .layers_up = 1},
                    {.name = 'D', .seconds = 1, .layers_up = 1}};
    entrant entrants[4];
    race((rounds_plan){LLM_KERNEL, false, 0.1}, fakes, entrants, 4);
    assert_string_equal(text_of(&trace), "|AABfrCfrD|BAAfrDfrC|AABfrCfrD|");
}

TEST(short_hot_calls_are_batched_and_refreshed_off_the_clock) {
    fake one = {.name = 'A', .seconds = 1e-3};
    entrant only;
    race((rounds_plan){LLM_TASK, false, 0.7}, &one, &only, 1);
    assert_memory_equal(text_of(&trace), "|rArArArA|", 10);
    assert_close(only.seconds.median, 1e-3);
}

TEST(more_time_buys_more_rounds_in_balanced_number) {
    fake fakes[] = {{.name = 'A', .seconds = 0.1}, {.name = 'B', .seconds = 0.1}};
    entrant entrants[2];
    race((rounds_plan){LLM_KERNEL, false, 2.05}, fakes, entrants, 2);
    assert_int_equal(entrants[0].samples, 22);
    assert_int_equal(entrants[1].samples, 22);
}

TEST(a_drifting_machine_favours_neither_rival) {
    fake fakes[] = {{.name = 'A', .seconds = 0.1}, {.name = 'B', .seconds = 0.1}};
    entrant entrants[2];
    drift = 0.05;
    race((rounds_plan){LLM_KERNEL, false, 0.8}, fakes, entrants, 2);
    assert_true(slowdown > 1.5);
    assert_close(entrants[0].seconds.median, entrants[1].seconds.median);
}

TEST(one_that_fails_leaves_and_has_no_time) {
    fake fakes[] = {{.name = 'A', .seconds = 1, .fails_at = 2}, {.name = 'B', .seconds = 1}};
    entrant entrants[2];
    race((rounds_plan){LLM_KERNEL, false, 0.1}, fakes, entrants, 2);
    assert_string_equal(text_of(&trace), "|AB|BA|B|");
    assert_int_equal(entrants[0].status, LLM_FAILED);
    assert_true(isnan(entrants[0].seconds.median));
    assert_close(entrants[1].seconds.median, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_is_the_textbook_pair_of_ranks),
        cmocka_unit_test(an_outlier_moves_nothing_but_a_wide_interval_is_noisy),
        cmocka_unit_test(a_cold_call_follows_a_flush_and_a_refresh_in_rotating_order),
        cmocka_unit_test(a_kernel_is_never_refreshed_and_a_long_call_never_warmed),
        cmocka_unit_test(layers_share_the_rounds_and_their_rivals_stay_together),
        cmocka_unit_test(short_hot_calls_are_batched_and_refreshed_off_the_clock),
        cmocka_unit_test(more_time_buys_more_rounds_in_balanced_number),
        cmocka_unit_test(a_drifting_machine_favours_neither_rival),
        cmocka_unit_test(one_that_fails_leaves_and_has_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

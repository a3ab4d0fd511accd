/* Sampling a long stream: the timed slices must stand for all of it, kind by kind. */
#include "tests/tools/check.h"
#include "tools/predict/sample.h"

enum { COUNT = 5000, KINDS = 4, ENOUGH = 96 };

static slice slices[COUNT];

/* Two kinds alternate, a third comes in one run, and the fourth only once. */
static void make_stream(void) {
    for (size_t i = 0; i < COUNT; i++) {
        const uint64_t kind = i == 3001 ? 3 : i >= 1000 && i < 1200 ? 2 : i % 2;
        slices[i] = (slice){.events = 1, .likeness = kind, .effort = (double)(100 + i * 7 % 31)};
    }
}

TEST(weights_restore_each_kind) {
    make_stream();
    sample_choose(slices, COUNT, ENOUGH);
    double missing[KINDS] = {0};
    size_t timed = 0;
    for (size_t i = 0; i < COUNT; i++) {
        missing[slices[i].likeness] += slices[i].effort * (1 - slices[i].weight);
        timed += slices[i].role == SLICE_TIMED;
        assert_true((slices[i].weight > 0) == (slices[i].role == SLICE_TIMED));
    }
    for (size_t kind = 0; kind < KINDS; kind++) {
        assert_true(fabs(missing[kind]) < 1e-3);
    }
    assert_true(timed >= ENOUGH / 2 && timed / 2 <= ENOUGH);
}

TEST(timed_slices_follow_warming) {
    make_stream();
    sample_choose(slices, COUNT, ENOUGH);
    for (size_t i = SAMPLE_WARMING; i < COUNT; i++) {
        for (size_t back = 1; slices[i].role == SLICE_TIMED && back <= SAMPLE_WARMING; back++) {
            assert_true(slices[i - back].role >= (back == 1 ? SLICE_STARTING : SLICE_WARMING));
        }
    }
}

TEST(a_short_stream_is_timed_whole) {
    make_stream();
    sample_choose(slices, ENOUGH, ENOUGH);
    for (size_t i = 0; i < ENOUGH; i++) {
        assert_true(slices[i].weight == 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_restore_each_kind),
        cmocka_unit_test(timed_slices_follow_warming),
        cmocka_unit_test(a_short_stream_is_timed_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

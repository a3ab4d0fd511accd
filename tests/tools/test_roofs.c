/* From timings to peaks, and from peaks to MFU. */
#include "tests/tools/check.h"
#include "tools/measure/bandwidth.h"
#include "tools/measure/job.h"

static const amx_peak_loop tiles = {"tdpbf16ps", AMX_ISA_AMX, 16384, 65536, NULL};
static const amx_peak_loop wide_fma = {"vfmadd231ps", AMX_ISA_AVX512, 32, 320, NULL};

TEST(the_peak_adds_up_each_cores_best_burst) {
    const team crew = {.threads = 2, .cores = 2, .core = (int[]){0, 1}};
    const peak_burst timings[] = {{0, 1, 100}, {0, 4, 100}, {4, 8, 100}, {4, 5, 100}};
    const peak_sample sample = peak_from_bursts(timings, 2, &crew);
    assert_close(sample.rate, 200);
    assert_close(sample.evenness, 0.25);
}

TEST(threads_that_take_turns_on_a_core_count_once) {
    const team crew = {.threads = 2, .cores = 1, .core = (int[]){0, 0}};
    const peak_burst timings[] = {{0, 1, 100}, {1, 2, 100}};
    assert_close(peak_from_bursts(timings, 1, &crew).rate, 100);
}

TEST(one_noisy_sample_neither_lowers_the_peak_nor_marks_it) {
    const peak_trial trial = {.loop = &tiles, .nominal = {1024, false}};
    const peak_sample samples[] = {{4000e9, 0.99, 2}, {900e9, 0.3, 1}, {4090e9, 0.98, 2}};
    const unit_roof roof = roof_from_samples(&trial, samples, 3, 2, 2.5, 4090e9);
    assert_close(roof.rate, 4090e9);
    assert_close(roof.nominal_rate, 1024 * 2 * 2.5e9);
    assert_close(roof.clock_ghz, 2);
    assert_false(roof.contended);
}

TEST(an_uneven_or_slow_loop_is_contended) {
    peak_trial trial = {.loop = &tiles, .nominal = {1024, false}};
    const peak_sample uneven = {2040e9, 0.5, 2}, even = {2040e9, 1, 2}, halved = {1020e9, 1, 2};
    assert_true(roof_from_samples(&trial, &uneven, 1, 1, 2, 2040e9).contended);
    assert_true(roof_from_samples(&trial, &even, 1, 1, 2, 3000e9).contended);
    assert_true(roof_from_samples(&trial, &halved, 1, 1, 2, 1020e9).contended);
    trial.nominal.assumed = true;
    assert_false(roof_from_samples(&trial, &halved, 1, 1, 2, 1020e9).contended);
}

TEST(the_nominal_rate_follows_the_core) {
    const amx_cpu xeon = {.vendor = "GenuineIntel", .family = 6, .model = 0xcf};
    const amx_cpu zen4 = {.vendor = "AuthenticAMD", .family = 0x19, .model = 0x11};
    const amx_cpu zen5 = {.vendor = "AuthenticAMD", .family = 0x1a, .model = 2};
    const amx_cpu stranger = {.vendor = "CentaurHauls", .family = 6, .model = 0xcf};
    assert_close(nominal_rate_of(&xeon, &tiles).ops_per_cycle, 1024);
    assert_close(nominal_rate_of(&zen4, &wide_fma).ops_per_cycle, 32);
    assert_close(nominal_rate_of(&zen5, &wide_fma).ops_per_cycle, 64);
    assert_false(nominal_rate_of(&zen5, &wide_fma).assumed);
    assert_true(nominal_rate_of(&stranger, &wide_fma).assumed);
    assert_close(nominal_ghz_in_brand("Intel(R) Xeon(R) Gold 6248 CPU @ 2.50GHz"), 2.5);
    assert_true(isnan(nominal_ghz_in_brand("INTEL(R) XEON(R) PLATINUM 8580")));
}

static outcome mixed_case(double seconds) {
    static const job work = {.threads = 2};
    return (outcome){
        .work = &work,
        .count = {.flops = 900, .int8_flops = 800, .bytes = 50},
        .seconds = {seconds, seconds, seconds},
        .calls = 1,
        .roofs = {.unit = {[UNIT_BF16] = {"tdpbf16ps", 100, 50, 2, false, false},
                           [UNIT_INT8] = {"tdpbusd", 200, 100, 3, false, false}},
                  .bandwidth = 20,
                  .region_seconds = 2},
    };
}

TEST(a_mixed_task_has_each_part_at_its_own_peak) {
    const outcome result = mixed_case(10);
    const score figures = outcome_score(&result);
    assert_close(figures.peak, 900.0 / (1 + 4));
    assert_close(figures.mfu, 0.5);
    assert_close(figures.mfu_nominal, 1);
    assert_close(figures.bandwidth_share, 0.25);
    assert_close(figures.clock_ghz, 3);
    assert_false(figures.contended || figures.region_bound);
}

TEST(beating_the_peak_is_flagged_and_not_hidden) {
    const outcome result = mixed_case(4);
    const score figures = outcome_score(&result);
    assert_close(figures.mfu, 1.25);
    assert_true(figures.contended);
    assert_true(figures.region_bound);
}

TEST(every_read_loop_reads_every_word_once) {
    enum { WORDS_IN_LINE = 8, MOST_LINES = 300 };
    static const uint32_t widths[] = {0, AMX_FEATURE_AVX2, AMX_FEATURE_AVX512};
    static _Alignas(64) uint64_t words[MOST_LINES * WORDS_IN_LINE];
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        words[i] = (i + 1) * (i + 7) * 0x9e3779b97f4a7c15U;
    }
    uint64_t expected = 0;
    for (size_t lines = 0; lines < MOST_LINES; lines++) {
        for (size_t loop = 0; read_loop_at(loop); loop++) {
            for (size_t i = 0; i < COUNT_OF(widths); i++) {
                const uint32_t features = widths[i] & amx_cpu_detect()->features;
                assert_true(read_loop_run(read_loop_at(loop), features, words, 64 * lines) ==
                            expected);
            }
        }
        for (size_t i = 0; i < WORDS_IN_LINE; i++) {
            expected ^= words[lines * WORDS_IN_LINE + i];
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peak_adds_up_each_cores_best_burst),
        cmocka_unit_test(threads_that_take_turns_on_a_core_count_once),
        cmocka_unit_test(one_noisy_sample_neither_lowers_the_peak_nor_marks_it),
        cmocka_unit_test(an_uneven_or_slow_loop_is_contended),
        cmocka_unit_test(the_nominal_rate_follows_the_core),
        cmocka_unit_test(a_mixed_task_has_each_part_at_its_own_peak),
        cmocka_unit_test(beating_the_peak_is_flagged_and_not_hidden),
        cmocka_unit_test(every_read_loop_reads_every_word_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The rebuilt experiments, against their published values and beyond them. */
#include "tests/timing/support.h"
#include "tools/validate/experiment.h"
#include "tools/validate/validate.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HEADER "experiment,machine,format,m,n,k,variant,threads,metric,value\n"

static double predict(const char *machine_name, trial asked) {
    timing_machine machine;
    fault why;
    double predicted = NAN;
    asked.format = experiment_named(asked.experiment)->format;
    asked.metric = asked.metric ? asked.metric : "utilisation_pct";
    asked.threads = 1;
    if (!experiment_machine(machine_name, &machine, &why) ||
        !experiment_predict(&machine, &asked, &predicted, &why)) {
        fail_msg("%s", why.message);
    }
    return predicted;
}

static double strip(uint64_t k) {
    return predict("xeon-w7-3565x",
                   (trial){"int8_k_sweep", .variant = "no_c_traffic", .m = 32, .n = 32, .k = k});
}

static double square(const char *variant, uint64_t side) {
    const char *name = strcmp(variant, "ijk") == 0 ? "int8_square" : "int8_blocked";
    return predict("xeon-8580", (trial){name, .variant = variant, .m = side, .n = side, .k = side});
}

static validation validate_text(const char *csv, const timing_machine *machine) {
    char path[] = "/tmp/amx-mfu-points-XXXXXX";
    FILE *file = must(fdopen(mkstemp(path), "w"));
    fputs(csv, file);
    fclose(file);
    validation out = {0};
    fault why;
    const bool read = validate_file(path, machine, &out, &why);
    unlink(path);
    if (!read) {
        fail_msg("%s", why.message);
    }
    return out;
}

TEST(the_published_gemms_are_met_as_the_summary_says) {
    if (SANITIZED) {
        skip(); /* it would take a minute, on code that the other tests reach */
    }
    validation all = {0};
    assert_true(validate_file(NULL, NULL, &all, &(fault){""}));
    assert_int_equal(all.unsupported, 0);
    const validation_error found = validation_summary(&all, NULL), said = validation_shipped();
    assert_between(found.median, 0, 0.07);
    assert_between(found.within_15, 0.9, 1);
    assert_int_equal(found.rows, said.rows);
    assert_between(found.median - said.median, -0.0006, 0.0006);
    assert_between(found.ninth_decile - said.ninth_decile, -0.0006, 0.0006);
    assert_between(found.worst - said.worst, -0.0006, 0.0006);
    assert_between(found.within_15 - said.within_15, -0.0006, 0.0006);
    validation_free(&all);
}

TEST(the_56_core_figures_are_met_as_the_docs_say) {
    const double errors[] = {0.18, 0.03, -0.09};
    validation all = {0};
    assert_true(validate_file(ROOT "/tools/validate/many_cores.csv", NULL, &all, &(fault){""}));
    assert_int_equal(all.count, COUNT_OF(errors));
    for (size_t i = 0; i < all.count; i++) {
        assert_between(record_number(all.rows[i], "error") - errors[i], -0.006, 0.006);
    }
    validation_free(&all);
}

TEST(a_strip_that_outgrows_l1_drops_and_then_feels_its_stride) {
    assert_between(strip(1280), 94, 98);
    for (uint64_t k = 2304; k < 6000; k += 640) {
        assert_between(strip(k + 64), 72, 78);
        assert_between(strip(k), 65, 71);
    }
}

TEST(an_unblocked_gemm_drops_at_l2_and_l3_and_blocks_win_it_back) {
    const double in_l3 = square("ijk", 3072);
    assert_between(square("ijk", 512), 55, 70);
    assert_between(in_l3, 26, 30);
    assert_between(square("ijk", 18432), 9, 15);
    assert_between(square("block512", 3072), 1.5 * in_l3, square("ijk", 512));
    assert_close(square("block4096", 256), square("ijk", 256));
}

TEST(a_sample_counts_short_last_blocks_as_they_are) {
    assert_about(square("block1024", 2304), 53.9); /* from running every step */
}

TEST(every_described_variant_runs_at_any_shape) {
    static const char *const gemms[] = {"int8_k_sweep", "int8_square", "bf16_l2", "bf16_prefetch"};
    static const uint64_t shapes[][3] = {{1, 1, 1}, {33, 95, 130}};
    static const char *const others[] = {"bf16_loops", "instructions", "gnr_loops", "mxfp4_step"};
    for (size_t i = 0; i < COUNT_OF(gemms) + COUNT_OF(others); i++) {
        const bool gemm = i < COUNT_OF(gemms);
        const experiment *kind = experiment_named(gemm ? gemms[i] : others[i - COUNT_OF(gemms)]);
        char *list = must(strdup(kind->variants));
        for (char *name = strtok(list, ", "); name != NULL; name = strtok(NULL, ", ")) {
            const int length = (int)strcspn(name, "X");
            const label variant = label_of("%.*s%s", length, name, name[length] ? "192" : "");
            for (size_t s = 0; s < (gemm ? COUNT_OF(shapes) : 1); s++) {
                const uint64_t *side = shapes[s];
                const double cycles =
                    predict("spr", (trial){kind->name, NULL, variant.text, "cycles", side[0],
                                           side[1], side[2], 1});
                const double least = 2.0 * side[0] * side[1] * side[2] / 2048;
                assert_between(cycles, gemm ? fmax(64, least) : 0.3, 2e4);
            }
        }
        free(list);
    }
}

TEST(a_prediction_never_reads_the_value) {
#define POINT "bf16_l2,spr-56c,bf16,64,64,256,a_plain,1,ops_per_cycle,"
    validation all = validate_text(HEADER POINT "700\n" POINT "1\n" POINT "\n", NULL);
    const double predicted = record_number(all.rows[0], "predicted");
    assert_true(record_number(all.rows[1], "predicted") == predicted);
    assert_true(record_number(all.rows[2], "predicted") == predicted);
    assert_close(record_number(all.rows[0], "error"), predicted / 700 - 1);
    const validation_error summary = validation_summary(&all, "bf16_l2");
    assert_int_equal(summary.rows, 2);
    assert_close(summary.worst, predicted - 1);
    assert_close(summary.within_15, 0.5);
    validation_free(&all);
}

TEST(a_given_machine_replaces_each_rows_own) {
    timing_machine slow = xeon();
    slow.product_cycles = 40;
    validation all = validate_text(HEADER "bf16_loops,mine,bf16,0,0,0,tdp4,1,cycles,\n", &slow);
    assert_close(record_number(all.rows[0], "predicted"), 160);
    validation_free(&all);
}

TEST(a_row_that_cannot_be_rebuilt_says_why) {
    static const char *const cases[][2] = {
        {"gemm,spr,int8,64,64,64,ijk,1,cycles", "there are int8_k_sweep"},
        {"int8_square,/dev/zero,int8,64,64,64,ijk,1,cycles", "no built-in machine"},
        {"int8_square,spr,bf16,64,64,64,ijk,1,cycles", "is in int8"},
        {"int8_square,spr,int8,64,0,64,ijk,1,cycles", "n must be from 1"},
        {"int8_square,spr,int8,64,64,2000000,ijk,1,cycles", "k must be from 1 to 1048576"},
        {"int8_square,spr,int8,64,64,64,kji,1,cycles", "it has ijk"},
        {"int8_square,spr,int8,64,64,64,ijk,57,cycles", "the 56 cores"},
        {"int8_square,spr,int8,64,64,64,ijk,1,watts", "no metric"},
        {"int8_blocked,spr,int8,64,64,64,block0,1,cycles", "multiple of 64"},
        {"int8_blocked,spr,int8,64,64,64,block100,1,cycles", "multiple of 64"},
        {"bf16_loops,spr,bf16,0,0,0,load2_stride,1,cycles", "load2_strideX"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        validation all = validate_text(label_of(HEADER "%s", cases[i][0]).text, NULL);
        assert_int_equal(all.unsupported, 1);
        assert_true(record_is(all.rows[0], "status", "unsupported"));
        assert_contains(record_text(all.rows[0], "note"), cases[i][1]);
        validation_free(&all);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_published_gemms_are_met_as_the_summary_says),
        cmocka_unit_test(the_56_core_figures_are_met_as_the_docs_say),
        cmocka_unit_test(a_strip_that_outgrows_l1_drops_and_then_feels_its_stride),
        cmocka_unit_test(an_unblocked_gemm_drops_at_l2_and_l3_and_blocks_win_it_back),
        cmocka_unit_test(a_sample_counts_short_last_blocks_as_they_are),
        cmocka_unit_test(every_described_variant_runs_at_any_shape),
        cmocka_unit_test(a_prediction_never_reads_the_value),
        cmocka_unit_test(a_given_machine_replaces_each_rows_own),
        cmocka_unit_test(a_row_that_cannot_be_rebuilt_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

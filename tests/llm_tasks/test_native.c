/* The native provider against the FP64 references, on the best unit and on the tile model. */
#include "tests/llm_tasks/provider_checks.h"

static const amx_isa units[] = {AMX_ISA_AUTO, AMX_ISA_MODEL};
enum { UNITS = sizeof units / sizeof *units };

static void every_case_is_right(void **state) {
    (void)state;
    for (int i = 0; i < 2 * UNITS; i++) {
        const llm_setup setup = make_setup(units[i % UNITS], 1 + i / UNITS);
        /* One team's prefill passes LLM_SDPA_BLOCK; the other's has two sequences. */
        const bool alone = setup.threads == 1;
        assert_all_cases_right(&llm_native_provider, &setup, alone ? 67 : 19, 9, alone ? 1 : 2);
        assert_all_cases_right(&llm_native_provider, &setup, 1, 33, 3);
    }
}

static void one_sequence_with_no_context_is_right(void **state) {
    (void)state;
    for (int i = 0; i < UNITS; i++) {
        const llm_setup setup = make_setup(units[i], 1);
        assert_all_cases_right(&llm_native_provider, &setup, 5, 0, 1);
        assert_all_cases_right(&llm_native_provider, &setup, 1, 0, 1);
    }
}

static void every_family_is_right(void **state) {
    (void)state;
    for (int i = 0; i < UNITS; i++) {
        const llm_setup setup = make_setup(units[i], 1 + i);
        assert_families_right(&llm_native_provider, &setup);
    }
}

/* A block holds every task that has a fusion. */
static void assert_blocks_right(const llm_param *params, size_t count) {
    for (int i = 0; i < UNITS; i++) {
        llm_setup setup = make_setup(units[i], 2);
        setup.params = params;
        setup.param_count = count;
        for (size_t f = 0; llm_format_at(f) && llm_format_at(f)->by_default; f++) {
            const char *format = llm_format_at(f)->name;
            const llm_problem prefill = make_problem("tiny", LLM_BLOCK, format, 35, 9, 1);
            const llm_problem decode = make_problem("tiny", LLM_BLOCK, format, 1, 33, 2);
            assert_case_right(&llm_native_provider, &prefill, LLM_TASK, &setup);
            assert_case_right(&llm_native_provider, &decode, LLM_TASK, &setup);
        }
    }
}

static void each_fusion_can_be_switched_off(void **state) {
    (void)state;
    llm_param off[32];
    size_t count = 0;
    for (size_t i = 0; amx_param_at(i); i++) {
        const char *name = amx_param_at(i)->name;
        if (strncmp(name, "fuse_", 5) == 0 || strcmp(name, "first_block") == 0) {
            assert_true(count < sizeof off / sizeof *off);
            off[count] = (llm_param){name, 0};
            print_message("%s=0\n", name);
            assert_blocks_right(&off[count++], 1);
        }
    }
    assert_true(count > 1);
    print_message("all of them\n");
    assert_blocks_right(off, count);
}

static void work_can_be_left_out_and_timed(void **state) {
    (void)state;
    for (int i = 0; i < UNITS; i++) {
        llm_setup setup = make_setup(units[i], 2);
        setup.params = &(llm_param){"fuse_gate_up", 0};
        setup.param_count = units[i] == AMX_ISA_MODEL ? 0 : 1;
        assert_probes_work(&llm_native_provider, &setup,
                           1U << LLM_STEP_MATMUL | 1U << LLM_STEP_SDPA);
    }
}

static void any_refused_buffer_is_survived(void **state) {
    (void)state;
    for (llm_layer layer = 0; llm_layer_name(layer); layer++) {
        const llm_task task = layer == LLM_TASK ? LLM_BLOCK : LLM_MLP;
        const llm_problem problem = make_problem("tiny", task, "woi4", 3, 7, 2);
        assert_refusals_survived(&llm_native_provider, &problem, layer, AMX_ISA_AUTO);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_case_is_right),
        cmocka_unit_test(one_sequence_with_no_context_is_right),
        cmocka_unit_test(every_family_is_right),
        cmocka_unit_test(each_fusion_can_be_switched_off),
        cmocka_unit_test(work_can_be_left_out_and_timed),
        cmocka_unit_test(any_refused_buffer_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The check passes what a format allows, and catches planted faults. */
#include "tests/llm_tasks/plain_provider.h"
#include "tests/llm_tasks/provider_checks.h"

#define BIT(fault) (1U << FAULT_##fault)

enum {
    OUTPUT_FAULTS = BIT(BAD_TILE) | BIT(NAN),
    GEMM_FAULTS = OUTPUT_FAULTS | BIT(K_TAIL),
    NORM_FAULTS = BIT(NO_NORM) | BIT(NO_NORM_WEIGHT),
    ROPE_FAULTS = BIT(NO_ROPE) | BIT(ROPE_IGNORES_CONTEXT),
};

static const unsigned task_faults[] = {
    [LLM_PROJ_Q] = GEMM_FAULTS | NORM_FAULTS | ROPE_FAULTS | BIT(NO_BIAS),
    [LLM_PROJ_K] = GEMM_FAULTS | ROPE_FAULTS | BIT(NO_BIAS),
    [LLM_PROJ_V] = GEMM_FAULTS | BIT(NO_BIAS),
    [LLM_SDPA] = OUTPUT_FAULTS | BIT(NO_MASK) | BIT(HEAD_GROUPING),
    [LLM_PROJ_O] = GEMM_FAULTS | BIT(NO_RESIDUAL),
    [LLM_MLP] = GEMM_FAULTS | NORM_FAULTS | BIT(NO_RESIDUAL) | BIT(NO_ACTIVATION),
    [LLM_BLOCK] = ~BIT(NONE),
    [LLM_LM_HEAD] = GEMM_FAULTS | NORM_FAULTS,
};

typedef struct {
    llm_data *data;
    llm_reference *reference;
    void *prepared;
} open_case;

/* With 7 bits, 8-bit activations have their widest tolerance. */
static open_case open_plain(const llm_problem *problem, llm_layer layer) {
    llm_setup setup = make_setup(amx_isa_missing(AMX_ISA_AVX2) ? AMX_ISA_AUTO : AMX_ISA_AVX2, 1);
    open_case c = {.data = llm_data_create(problem, &setup, 1)};
    assert_non_null(c.data);
    c.reference = llm_reference_create(c.data, layer);
    assert_non_null(c.reference);
    plain = (plain_options){.rounds = true};
    assert_int_equal(plain_provider.prepare(c.data, layer, &setup, NULL, &c.prepared), LLM_OK);
    assert_int_equal(plain_provider.run(c.prepared, NULL), LLM_OK);
    return c;
}

static void close_plain(const open_case *c) {
    plain_provider.destroy(c->prepared);
    llm_reference_destroy(c->reference);
    llm_data_destroy(c->data);
}

static llm_verdict judge(const open_case *c) {
    llm_verdict verdict;
    assert_int_equal(llm_verify(c->reference, &plain_provider, c->prepared, &verdict), LLM_OK);
    return verdict;
}

static unsigned faults_of(const llm_problem *problem, llm_layer layer) {
    if (layer == LLM_TASK) {
        return task_faults[problem->task] & ~(problem->model->qkv_bias ? 0 : BIT(NO_BIAS));
    }
    if (problem->task == LLM_SDPA) {
        return OUTPUT_FAULTS | BIT(HEAD_GROUPING);
    }
    bool biased = layer == LLM_OP && problem->task <= LLM_PROJ_V && problem->model->qkv_bias;
    return GEMM_FAULTS | (biased ? BIT(NO_BIAS) : 0);
}

static void assert_faults_caught(const llm_problem *problem, llm_layer layer) {
    open_case c = open_plain(problem, layer);
    llm_verdict verdict = judge(&c);
    if (!verdict.right) {
        fail_msg("%s: %s", problem->format->name, verdict.note);
    }
    /* From the last, since those that spoil only the output need no run of their own. */
    for (plain_fault fault = FAULT_NAN; fault != FAULT_NONE; fault--) {
        if (!(faults_of(problem, layer) >> fault & 1)) {
            continue;
        }
        plain = (plain_options){.rounds = true, .fault = fault, .fault_rows = llm_rows(problem)};
        if (!(OUTPUT_FAULTS >> fault & 1)) {
            assert_int_equal(plain_provider.run(c.prepared, NULL), LLM_OK);
        }
        verdict = judge(&c);
        if (verdict.right) {
            fail_msg("fault %d passed in %s %s %s", fault, llm_task_name(problem->task),
                     problem->format->name, llm_layer_name(layer));
        }
        assert_non_null(strstr(verdict.note, "row"));
    }
    close_plain(&c);
}

static void right_results_pass(void **state) {
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        plain = (plain_options){.rounds = variant & 1};
        amx_isa isa = variant & 2 && !amx_isa_missing(AMX_ISA_AVX2) ? AMX_ISA_AVX2 : AMX_ISA_AUTO;
        llm_setup setup = make_setup(isa, 1);
        assert_all_cases_right(&plain_provider, &setup, 67, 0, 1);
        assert_all_cases_right(&plain_provider, &setup, 5, 19, 3);
        assert_all_cases_right(&plain_provider, &setup, 1, 130, 2);
    }
}

static void faults_are_caught_in_every_case(void **state) {
    (void)state;
    for (llm_task task = 0; llm_task_name(task); task++) {
        for (size_t f = 0; llm_format_at(f); f++) {
            llm_problem problem = make_problem("tiny", task, llm_format_at(f)->name, 7, 5, 2);
            for (llm_layer layer = 0; llm_layer_name(layer); layer++) {
                if (has_layer(task, layer) && tries_format(task, f)) {
                    assert_faults_caught(&problem, layer);
                }
            }
        }
    }
}

static void faults_are_caught_at_real_widths(void **state) {
    (void)state;
    llm_model model = *llm_model_find("llama-3.2-1b");
    model.qkv_bias = true;
    model.vocab = 1000;
    const char *const formats[] = {"a8w8", "woi4"}; /* those with the widest tolerances */
    for (size_t f = 0; f < 2; f++) {
        for (llm_task task = 0; task < LLM_GEMM; task++) {
            llm_problem problem = make_problem(model.name, task, formats[f], 2, 3, 1);
            problem.model = &model;
            if (has_layer(task, LLM_TASK)) {
                assert_faults_caught(&problem, LLM_TASK);
            }
            if (task == LLM_PROJ_K) {
                assert_faults_caught(&problem, LLM_OP);
                assert_faults_caught(&problem, LLM_KERNEL);
            }
        }
    }
}

/* Returns how many of the faults only a checksum found. */
static size_t assert_found_anywhere(const char *format, llm_layer layer, size_t height) {
    llm_model model = *llm_model_find("tiny");
    model.hidden = 1024;
    llm_problem problem = make_problem(model.name, LLM_PROJ_V, format, 528, 0, 1);
    problem.model = &model;
    open_case c = open_plain(&problem, layer);
    assert_true(judge(&c).right);
    size_t by_checksum = 0;
    for (size_t row = 0; row < problem.tokens; row += height) {
        plain = (plain_options){.fault = FAULT_BAD_TILE, .fault_row = row, .fault_rows = height};
        llm_verdict verdict = judge(&c);
        assert_false(verdict.right);
        by_checksum += strstr(verdict.note, "checksum") != NULL;
        plain.fault = FAULT_NAN;
        assert_false(judge(&c).right);
    }
    close_plain(&c);
    return by_checksum;
}

static void faults_are_caught_in_unsampled_rows(void **state) {
    (void)state;
    for (size_t f = 0; llm_format_at(f)->by_default; f++) {
        assert_true(assert_found_anywhere(llm_format_at(f)->name, LLM_KERNEL, 1) > 0);
        assert_true(assert_found_anywhere(llm_format_at(f)->name, LLM_OP, 1) > 0);
        assert_found_anywhere(llm_format_at(f)->name, LLM_TASK, 16);
    }
}

static void tolerances_follow_the_format(void **state) {
    (void)state;
    const struct {
        const char *format;
        llm_layer layer;
        double most;
    } limits[] = {{"a8w8", LLM_KERNEL, 0},       {"bf16", LLM_KERNEL, 1e-4},
                  {"womxfp4", LLM_KERNEL, 1e-4}, {"woi4", LLM_KERNEL, 0.05},
                  {"a8w8", LLM_OP, 0.15},        {"bf16", LLM_TASK, 0.15}};
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        llm_problem problem = make_problem("llama-3.2-1b", LLM_PROJ_V, limits[i].format, 3, 0, 1);
        open_case c = open_plain(&problem, limits[i].layer);
        llm_verdict verdict = judge(&c);
        assert_true(verdict.right);
        assert_true(verdict.tolerance <= limits[i].most);
        close_plain(&c);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_results_pass),
        cmocka_unit_test(faults_are_caught_in_every_case),
        cmocka_unit_test(faults_are_caught_at_real_widths),
        cmocka_unit_test(faults_are_caught_in_unsampled_rows),
        cmocka_unit_test(tolerances_follow_the_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

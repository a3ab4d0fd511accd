/* test_onednn_providers [ISA [PATTERN]]: both providers under one cap, or the tests so named. */
#include "onednn_compare/providers.h"
#include "tests/llm_tasks/provider_checks.h"

enum { SKIPPED = 77, PROVIDERS = 2 };

static const llm_provider *const providers[PROVIDERS] = {&onednn_provider, &onednn_fused_provider};
static amx_isa isa;

static void every_case_is_right(void **state) {
    (void)state;
    for (int i = 0; i < 2 * PROVIDERS; i++) {
        llm_setup setup = make_setup(isa, 1 + i / PROVIDERS);
        assert_all_cases_right(providers[i % PROVIDERS], &setup, 67, 9, 2);
        assert_all_cases_right(providers[i % PROVIDERS], &setup, 1, 33, 3);
    }
}

static void one_sequence_with_no_context_is_right(void **state) {
    (void)state;
    llm_setup setup = make_setup(isa, 1);
    for (int i = 0; i < PROVIDERS; i++) {
        assert_all_cases_right(providers[i], &setup, 5, 0, 1);
        assert_all_cases_right(providers[i], &setup, 1, 0, 1);
    }
}

static void every_family_is_right(void **state) {
    (void)state;
    const llm_setup setup = make_setup(isa, 1);
    for (int i = 0; i < PROVIDERS; i++) {
        assert_families_right(providers[i], &setup);
    }
}

/* `tiny` with widths that whole 4-bit groups fit, as a real model's do. */
static llm_problem aligned_problem(llm_task task, const char *format, size_t tokens) {
    static llm_model model;
    model = *llm_model_find("tiny");
    model.hidden = 256;
    model.intermediate = 384;
    llm_problem problem = make_problem(model.name, task, format, tokens, 7, 2);
    problem.model = &model;
    return problem;
}

/* Timing may pick any of them. */
static void every_way_is_right(void **state) {
    (void)state;
    enum { MOST_WAYS = 12 };
    const struct {
        const char *name;
        long ways;
    } formats[] = {{"bf16", 4}, {"a8w8", MOST_WAYS}, {"woi4", 10}, {"woi4-zp", 5}};
    llm_setup setup = make_setup(isa, 2);
    llm_param way = {"way", 0};
    setup.params = &way;
    setup.param_count = 1;
    for (; way.value < MOST_WAYS; way.value++) {
        for (size_t f = 0; f < sizeof formats / sizeof *formats; f++) {
            for (size_t tokens = 1; way.value < formats[f].ways && tokens <= 19; tokens += 18) {
                llm_problem problem = aligned_problem(LLM_BLOCK, formats[f].name, tokens);
                assert_case_right(&onednn_fused_provider, &problem, LLM_TASK, &setup);
                problem.task = LLM_PROJ_V;
                assert_case_right(&onednn_provider, &problem, LLM_OP, &setup);
            }
        }
        llm_problem problem = aligned_problem(LLM_SDPA, "bf16", 259);
        for (llm_layer layer = 0; way.value < MOST_WAYS / 2 && llm_layer_name(layer); layer++) {
            assert_case_right(&onednn_fused_provider, &problem, layer, &setup);
        }
    }
}

static void a_timed_choice_is_right(void **state) {
    (void)state;
    llm_setup setup = make_setup(isa, 1);
    setup.quick = false;
    for (size_t f = 0; llm_format_at(f)->by_default; f++) {
        llm_problem problem = aligned_problem(LLM_BLOCK, llm_format_at(f)->name, 3);
        llm_case_info first = assert_case_right(&onednn_fused_provider, &problem, LLM_TASK, &setup);
        llm_case_info again = assert_case_right(&onednn_fused_provider, &problem, LLM_TASK, &setup);
        assert_string_equal(first.impl, again.impl);
        assert_string_equal(first.note, again.note);
    }
}

static void int4_is_decompressed_by_onednn(void **state) {
    (void)state;
    if (onednn_warning() || isa == AMX_ISA_GENERIC) {
        skip();
    }
    llm_setup setup = make_setup(isa, 1);
    for (size_t f = 0; llm_format_at(f); f++) {
        llm_problem problem = aligned_problem(LLM_MLP, llm_format_at(f)->name, 3);
        if (problem.format->weights == AMX_FORMAT_INT4) {
            llm_case_info info = assert_case_right(&onednn_provider, &problem, LLM_OP, &setup);
            assert_null(strstr(info.note, "dequantises"));
        }
    }
}

static size_t occurrences(const char *text, const char *word) {
    size_t count = 0;
    for (text = strstr(text, word); text; text = strstr(text + 1, word)) {
        count++;
    }
    return count;
}

static void matmuls_run_on_the_best_unit(void **state) {
    (void)state;
    if (onednn_warning()) {
        skip();
    }
    bool amx = isa <= AMX_ISA_AMX && !amx_isa_missing(AMX_ISA_AMX);
    llm_setup setup = make_setup(isa, 1);
    for (size_t f = 0; llm_format_at(f); f++) {
        /* A kernel, an op, and the task from each provider. */
        for (llm_layer i = 0; i < LLM_TASK + PROVIDERS; i++) {
            llm_layer layer = i < LLM_TASK ? i : LLM_TASK;
            llm_task task = layer == LLM_TASK ? LLM_BLOCK : LLM_PROJ_Q;
            llm_problem problem = aligned_problem(task, llm_format_at(f)->name, 33);
            llm_case_info info =
                assert_case_right(providers[i > LLM_TASK], &problem, layer, &setup);
            size_t matmuls = occurrences(info.impl, "matmul");
            if (strstr(info.note, "reference") ||
                occurrences(info.impl, "amx") != (amx ? matmuls : 0) || (amx && !matmuls) ||
                (isa > AMX_ISA_AVX512 && strstr(info.impl, "512"))) {
                fail_msg("%s %s: %s (%s)", problem.format->name, llm_layer_name(layer), info.impl,
                         info.note);
            }
        }
    }
}

static void stand_ins_are_noted(void **state) {
    (void)state;
    llm_setup setup = make_setup(isa, 1);
    /* A partial group is something that oneDNN cannot decompress. */
    llm_problem problem = make_problem("tiny", LLM_PROJ_Q, "woi4-g64", 3, 0, 1);
    llm_case_info info = assert_case_right(&onednn_provider, &problem, LLM_OP, &setup);
    assert_non_null(strstr(info.note, "dequantises"));
    if (isa == AMX_ISA_AVX2) {
        assert_non_null(strstr(info.note, "FP32"));
        problem.format = llm_format_find("a8w8");
        info = assert_case_right(&onednn_provider, &problem, LLM_OP, &setup);
        assert_non_null(strstr(info.note, "7-bit"));
    }
}

static void weights_and_cache_are_cold(void **state) {
    (void)state;
    llm_setup setup = make_setup(isa, 1);
    for (size_t i = 0; llm_format_at(i / PROVIDERS); i++) {
        llm_problem problem = aligned_problem(LLM_BLOCK, llm_format_at(i / PROVIDERS)->name, 1);
        problem.context = 500;
        llm_case_info info =
            assert_case_right(providers[i % PROVIDERS], &problem, LLM_TASK, &setup);
        uint64_t cold = 0, activations = 2 * problem.batch * problem.model->hidden * 2;
        for (size_t r = 0; r < info.cold_count; r++) {
            cold += info.cold[r].bytes;
        }
        assert_true(cold + activations >= llm_count(&problem, LLM_TASK).bytes);
    }
}

static void work_can_be_left_out_and_timed(void **state) {
    (void)state;
    const llm_setup setup = make_setup(isa, 2);
    const unsigned every_step = (1U << LLM_STEP_CONV) - 1; /* of a transformer */
    assert_probes_work(&onednn_provider, &setup, every_step & ~(1U << LLM_STEP_DEQUANTIZE));
}

static void any_refused_buffer_is_survived(void **state) {
    (void)state;
    for (int i = 0; i < 2 * PROVIDERS; i++) {
        const llm_provider *provider = providers[i % PROVIDERS];
        llm_problem problem = aligned_problem(LLM_BLOCK, i / PROVIDERS ? "a8w8" : "woi4", 3);
        assert_refusals_survived(provider, &problem, LLM_TASK, isa);
    }
}

static void the_tile_model_is_unsupported(void **state) {
    (void)state;
    llm_problem problem = make_problem("tiny", LLM_PROJ_Q, "bf16", 3, 0, 1);
    llm_setup setup = make_setup(AMX_ISA_MODEL, 1);
    llm_data *data = llm_data_create(&problem, &setup, 1);
    assert_non_null(data);
    llm_case_info info = {0};
    void *prepared = NULL;
    assert_int_equal(onednn_provider.prepare(data, LLM_OP, &setup, &info, &prepared),
                     LLM_UNSUPPORTED);
    assert_non_null(strstr(info.note, "tile model"));
    llm_data_destroy(data);
}

int main(int argc, char **argv) {
    while (argc > 1 && amx_isa_name(isa) && strcmp(amx_isa_name(isa), argv[1]) != 0) {
        isa++;
    }
    if (!amx_isa_name(isa) || amx_isa_missing(isa)) {
        return amx_isa_name(isa) ? SKIPPED : 2;
    }
    if (argc > 2) {
        cmocka_set_test_filter(argv[2]);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_case_is_right),
        cmocka_unit_test(one_sequence_with_no_context_is_right),
        cmocka_unit_test(every_family_is_right),
        cmocka_unit_test(every_way_is_right),
        cmocka_unit_test(a_timed_choice_is_right),
        cmocka_unit_test(int4_is_decompressed_by_onednn),
        cmocka_unit_test(matmuls_run_on_the_best_unit),
        cmocka_unit_test(stand_ins_are_noted),
        cmocka_unit_test(weights_and_cache_are_cold),
        cmocka_unit_test(work_can_be_left_out_and_timed),
        cmocka_unit_test(any_refused_buffer_is_survived),
        cmocka_unit_test(the_tile_model_is_unsupported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

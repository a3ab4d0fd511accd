#include "tests/llm_tasks/provider_checks.h"

#include <omp.h>
#include <stdlib.h>

llm_problem make_problem(const char *model, llm_task task, const char *format, size_t tokens,
                         size_t context, size_t batch) {
    if (task == LLM_GEMM) {
        return (llm_problem){.task = task,
                             .format = llm_format_find(format),
                             .m = batch * tokens,
                             .n = 45,
                             .k = 161};
    }
    return (llm_problem){.model = llm_model_find(model),
                         .task = task,
                         .format = llm_format_find(format),
                         .phase = tokens == 1 ? LLM_DECODE : LLM_PREFILL,
                         .tokens = tokens,
                         .context = context,
                         .batch = batch};
}

bool has_layer(llm_task task, llm_layer layer) {
    const bool in_tiny = task == LLM_GEMM || llm_task_layers(llm_model_find("tiny"), task);
    return in_tiny && task != (layer == LLM_TASK ? LLM_GEMM : LLM_BLOCK);
}

llm_setup make_setup(amx_isa isa, int threads) {
    omp_set_num_threads(threads);
    return (llm_setup){.isa = isa, .threads = threads, .quick = true};
}

static void *allocate(void *context, size_t bytes) {
    memory_ledger *ledger = context;
    if (++ledger->requests == ledger->refuse) {
        return NULL;
    }
    ledger->bytes += bytes;
    ledger->most_bytes = ledger->bytes > ledger->most_bytes ? ledger->bytes : ledger->most_bytes;
    return aligned_alloc(64, (bytes + 63) / 64 * 64);
}

static void release(void *context, void *memory, size_t bytes) {
    ((memory_ledger *)context)->bytes -= bytes;
    free(memory);
}

amx_allocator ledger_allocator(memory_ledger *ledger) {
    return (amx_allocator){allocate, release, ledger};
}

llm_case_info assert_case_right(const llm_provider *provider, const llm_problem *problem,
                                llm_layer layer, const llm_setup *setup) {
    assert_null(llm_problem_fault(problem));
    llm_data *data = llm_data_create(problem, setup, problem->tokens + problem->context);
    assert_non_null(data);
    llm_reference *reference = llm_reference_create(data, layer);
    assert_non_null(reference);

    llm_case_info info = {0};
    void *prepared = NULL;
    llm_status status = provider->prepare(data, layer, setup, &info, &prepared);
    for (int run = 0; run < 2 && status == LLM_OK; run++) {
        if (layer != LLM_KERNEL) {
            provider->refresh(prepared);
        }
        status = provider->run(prepared, &info);
    }
    llm_verdict verdict = {0};
    if (status == LLM_OK) {
        assert_int_equal(llm_verify(reference, provider, prepared, &verdict), LLM_OK);
        provider->destroy(prepared);
    }
    llm_reference_destroy(reference);
    llm_data_destroy(data);
    if (!verdict.right) {
        fail_msg("%s (%s), %s %s %s, %zu x %zu tokens after %zu, %d threads: %s", provider->name,
                 info.impl, llm_task_name(problem->task), problem->format->name,
                 llm_layer_name(layer), problem->batch, problem->tokens, problem->context,
                 setup->threads, status == LLM_OK ? verdict.note : info.note);
    }
    assert_true(verdict.error <= verdict.tolerance);
    return info;
}

bool tries_format(llm_task task, size_t index) {
    return llm_format_at(index)->by_default || (task + index) % 3 == 0;
}

void assert_all_cases_right(const llm_provider *provider, const llm_setup *setup, size_t tokens,
                            size_t context, size_t batch) {
    for (llm_task task = 0; llm_task_name(task); task++) {
        /* Attention is the same in every format. */
        for (size_t f = 0; llm_format_at(f) && (f == 0 || task != LLM_SDPA); f++) {
            if (!tries_format(task, f)) {
                continue;
            }
            llm_problem problem =
                make_problem("tiny", task, llm_format_at(f)->name, tokens, context, batch);
            for (llm_layer layer = 0; llm_layer_name(layer); layer++) {
                if (has_layer(task, layer)) {
                    assert_case_right(provider, &problem, layer, setup);
                }
            }
        }
    }
}

/* The tiny model, changed into one of each family; false past the last. */
static bool make_family(size_t index, llm_model *model) {
    *model = *llm_model_find("tiny");
    switch (index) {
    case 0: /* BERT */
    case 1: /* OPT */
        model->encoder = index == 0;
        model->activation = index == 0 ? LLM_GELU : LLM_RELU;
        model->norm = LLM_LAYER_NORM;
        model->o_bias = model->mlp_bias = model->head_bias = true;
        model->gated = false;
        model->rope_theta = 0;
        return true;
    case 2: /* Gemma */
    case 3: /* Mistral */
        model->activation = index == 2 ? LLM_GELU_TANH : LLM_RELU_SQUARED;
        model->window = index == 2 ? 40 : 7;
        model->window_layers = index - 1;
        model->rope_dim = 16;
        return true;
    case 4: /* DeepSeek, with Qwen3-Next's mixer and gate */
        model->layers = 3;
        model->kv_heads = model->heads;
        model->latent = (llm_latent){.q_rank = 48, .kv_rank = 40, .rope_dim = 8, .value_dim = 16};
        model->experts = (llm_experts){8, 2, 72, 144, .layers = 2};
        model->mixer = (llm_mixer){"a recurrence", .layers = 1, .in = 210, .out = 80};
        model->attention_gate = 64;
        return true;
    case 5: /* Mamba */
    case 6: /* Vision Mamba */
        model->heads = model->kv_heads = model->head_dim = model->intermediate = 0;
        model->encoder = index == 6;
        model->ssm = index == 5 ? (llm_ssm){88, 16, 4, 6, .conv_bias = true}
                                : (llm_ssm){75, 5, 3, 7, .bidirectional = true, .bias = true};
        return true;
    case 7: /* Jamba */
        model->ssm = (llm_ssm){48, 20, 2, 33, .layers = 1};
        return true;
    default:
        return false;
    }
}

void assert_families_right(const llm_provider *provider, const llm_setup *setup) {
    static const char *const formats[] = {"bf16", "a8w8", "woi4"};
    llm_model model;
    llm_phrase why;
    size_t turn = 0;
    for (size_t family = 0; make_family(family, &model); family++) {
        for (size_t i = 0; i < (size_t)2 * LLM_GEMM; i++) {
            const bool decode = i % 2;
            llm_problem problem = make_problem("tiny", (llm_task)(i / 2), formats[turn++ % 3],
                                               decode ? 1 : 70, decode ? 50 : 3, decode ? 2 : 1);
            problem.model = &model;
            for (llm_layer layer = LLM_OP; layer <= LLM_TASK; layer++) {
                if (llm_task_layers(&model, problem.task) && !llm_is_sum(&problem, layer) &&
                    !llm_unsupported(&problem, layer, &why)) {
                    assert_case_right(provider, &problem, layer, setup);
                }
            }
        }
    }
}

static double count_calls(void) {
    static double calls;
    return ++calls;
}

static bool is_right_with(const llm_provider *provider, void *prepared,
                          const llm_reference *reference, llm_probe how) {
    llm_case_info info = {0};
    llm_verdict verdict = {0};
    provider->probe(prepared, how);
    provider->refresh(prepared);
    assert_int_equal(provider->run(prepared, &info), LLM_OK);
    assert_int_equal(llm_verify(reference, provider, prepared, &verdict), LLM_OK);
    return verdict.right;
}

static unsigned probe_task(const llm_provider *provider, const llm_setup *setup,
                           const llm_problem *problem) {
    llm_data *data = llm_data_create(problem, setup, 1);
    llm_reference *reference = llm_reference_create(data, LLM_TASK);
    llm_case_info info = {0};
    void *prepared = NULL;
    unsigned needed =
        problem->task == LLM_PROJ_K || problem->task == LLM_PROJ_V ? LLM_WORK_KV_CACHE : 0;
    needed |= llm_includes(problem, LLM_PROJ_O) || problem->task == LLM_MLP ? LLM_WORK_POST_OPS : 0;
    needed |= llm_includes(problem, LLM_SDPA) ? LLM_WORK_VECTOR : 0;
    /* Each on a new case, whose buffers hold no earlier run's results. */
    for (; needed; needed &= needed - 1) {
        const llm_probe how = {.without = needed & -needed};
        assert_int_equal(provider->prepare(data, LLM_TASK, setup, &info, &prepared), LLM_OK);
        assert_false(is_right_with(provider, prepared, reference, how));
        provider->destroy(prepared);
        info = (llm_case_info){0};
    }
    assert_int_equal(provider->prepare(data, LLM_TASK, setup, &info, &prepared), LLM_OK);
    for (unsigned without = LLM_WORK_ALL; without; without--) {
        is_right_with(provider, prepared, reference, (llm_probe){.without = without});
    }
    llm_laps laps = {.now = count_calls, .last = count_calls()};
    assert_true(is_right_with(provider, prepared, reference, (llm_probe){.laps = &laps}));
    provider->destroy(prepared);
    llm_reference_destroy(reference);
    llm_data_destroy(data);
    unsigned steps = 0;
    for (llm_step step = 0; step < LLM_STEP_KINDS; step++) {
        steps |= (unsigned)(laps.seconds[step] > 0) << step;
    }
    return steps;
}

void assert_probes_work(const llm_provider *provider, const llm_setup *setup, unsigned steps) {
    static const char *const formats[] = {"bf16", "a8w8"};
    unsigned seen = 0;
    for (int i = 0; i < 2 * LLM_GEMM; i++) {
        const llm_problem problem = make_problem("tiny", i / 2, formats[i % 2], 7, 3, 1);
        const unsigned found =
            has_layer(problem.task, LLM_TASK) ? probe_task(provider, setup, &problem) : 0;
        seen |= problem.task == LLM_BLOCK ? found : 0;
    }
    /* Whether token scales are a pass depends on the CPU. */
    assert_int_equal(seen & ~(1U << LLM_STEP_DEQUANTIZE), steps);
}

void assert_refusals_survived(const llm_provider *provider, const llm_problem *problem,
                              llm_layer layer, amx_isa isa) {
    llm_setup setup = make_setup(isa, 1);
    llm_data *data = llm_data_create(problem, &setup, 1);
    assert_non_null(data);
    llm_status status = LLM_FAILED;
    for (size_t refuse = 1; status != LLM_OK; refuse++) {
        memory_ledger ledger = {.refuse = refuse};
        llm_case_info info = {0};
        void *prepared = NULL;
        setup.allocator = ledger_allocator(&ledger);
        status = provider->prepare(data, layer, &setup, &info, &prepared);
        assert_int_equal(status, ledger.requests < refuse ? LLM_OK : LLM_FAILED);
        if (status == LLM_OK) {
            provider->destroy(prepared);
        }
        assert_int_equal(ledger.bytes, 0);
        assert_true(ledger.most_bytes <= provider->bytes(problem, layer, &setup));
    }
    llm_data_destroy(data);
}

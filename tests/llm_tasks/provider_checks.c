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
    return task != (layer == LLM_TASK ? LLM_GEMM : LLM_BLOCK);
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

void assert_all_cases_right(const llm_provider *provider, const llm_setup *setup, size_t tokens,
                            size_t context, size_t batch) {
    for (llm_task task = 0; llm_task_name(task); task++) {
        /* Attention is the same in every format. */
        for (size_t f = 0; llm_format_at(f) && (f == 0 || task != LLM_SDPA); f++) {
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

/* What the library allocates on Llama-3.2-1B's shapes. Running a plan never allocates (tests/amx
 * checks that on every call), so the peak is reached once a case is prepared. */
#include "tests/llm_tasks/provider_checks.h"

static const amx_isa units[] = {AMX_ISA_AUTO, AMX_ISA_MODEL};
enum { UNITS = sizeof units / sizeof *units };

static size_t attention_scratch(amx_isa unit, int threads, size_t tokens, size_t context) {
    const llm_model *model = llm_model_find("llama-3.2-1b");
    const amx_kv_shape shape = {.batch = 1,
                                .kv_heads = model->kv_heads,
                                .head_dim = model->head_dim,
                                .capacity = context + tokens};
    const amx_attention_desc desc = {.heads = model->heads, .tokens = tokens, .causal = true};
    memory_ledger ledger = {0};
    const amx_engine_options options = {
        .isa = unit, .threads = threads, .allocator = ledger_allocator(&ledger)};
    amx_engine *engine = NULL;
    amx_kv_cache *cache = NULL;
    amx_attention *plan = NULL;
    assert_int_equal(amx_engine_create(&options, &engine), AMX_OK);
    assert_int_equal(amx_kv_cache_create(engine, &shape, &cache), AMX_OK);
    const size_t cache_bytes = ledger.bytes;
    assert_int_equal(amx_attention_create(engine, cache, &desc, &plan), AMX_OK);
    const size_t scratch = ledger.most_bytes - cache_bytes;
    print_message(
        "%-7s %2d threads, %5zu tokens after %5zu: %8zu bytes of scratch, %8zu of cache\n",
        amx_isa_name(amx_engine_isa(engine)), threads, tokens, context, scratch, cache_bytes);
    amx_attention_destroy(plan);
    amx_kv_cache_destroy(cache);
    amx_engine_destroy(engine);
    return scratch;
}

static void attention_scratch_does_not_grow(void **state) {
    (void)state;
    for (int i = 0; i < 2 * UNITS; i++) {
        const amx_isa unit = units[i / 2];
        const int threads = i % 2 ? 60 : 1;
        const size_t prefill = attention_scratch(unit, threads, 1024, 0);
        assert_true(prefill > 0 && attention_scratch(unit, threads, 16384, 0) <= prefill);
        const size_t decode = attention_scratch(unit, threads, 1, 1023);
        assert_true(decode > 0 && attention_scratch(unit, threads, 1, 16383) <= decode);
    }
}

static size_t peak_bytes(const llm_data *data, llm_layer layer, llm_setup setup) {
    memory_ledger ledger = {0};
    llm_case_info info = {0};
    void *prepared = NULL;
    setup.allocator = ledger_allocator(&ledger);
    assert_int_equal(llm_native_provider.prepare(data, layer, &setup, &info, &prepared), LLM_OK);
    llm_native_provider.destroy(prepared);
    return ledger.most_bytes;
}

static void assert_no_dequantised_copy(amx_isa unit, const char *format, size_t tokens) {
    const llm_setup setup = make_setup(unit, 2);
    const llm_problem problem = make_problem("llama-3.2-1b", LLM_PROJ_O, format, tokens, 0, 1);
    const size_t copy = problem.model->hidden * problem.model->hidden * sizeof(amx_bf16);
    llm_data *data = llm_data_create(&problem, &setup, 1);
    assert_non_null(data);
    const size_t op = peak_bytes(data, LLM_OP, setup), task = peak_bytes(data, LLM_TASK, setup);
    print_message("%-5s %-7s %2zu tokens: op %zu bytes, task %zu; a BF16 copy alone takes %zu\n",
                  amx_isa_name(unit), format, tokens, op, task, copy);
    /* The codes themselves are a quarter of it. */
    assert_true(op >= copy / 4 && op <= copy * 3 / 4);
    assert_true(task >= copy / 4 && task <= copy * 3 / 4);
    llm_data_destroy(data);
}

static void four_bit_weights_are_never_expanded(void **state) {
    (void)state;
    for (int i = 0; i < 2 * UNITS; i++) {
        assert_no_dequantised_copy(units[i / 2], "woi4", i % 2 ? 64 : 1);
        assert_no_dequantised_copy(units[i / 2], "womxfp4", i % 2 ? 64 : 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attention_scratch_does_not_grow),
        cmocka_unit_test(four_bit_weights_are_never_expanded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

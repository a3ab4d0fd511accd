/* The random operands. */
#include "tests/llm_tasks/provider_checks.h"

static llm_data *create(llm_task task, const char *format, amx_isa isa, int threads,
                        uint64_t seed) {
    llm_problem problem = make_problem("tiny", task, format, 37, 5, 2);
    llm_setup setup = make_setup(isa, threads);
    llm_data *data = llm_data_create(&problem, &setup, seed);
    assert_non_null(data);
    return data;
}

static void the_seed_alone_decides(void **state) {
    (void)state;
    for (size_t f = 0; llm_format_at(f); f++) {
        const char *format = llm_format_at(f)->name;
        llm_data *one = create(LLM_BLOCK, format, AMX_ISA_AUTO, 1, 7);
        llm_data *three = create(LLM_BLOCK, format, AMX_ISA_AUTO, 3, 7);
        llm_data *other = create(LLM_BLOCK, format, AMX_ISA_AUTO, 1, 8);
        const amx_plain_weights *up = &one->weights[LLM_W_UP];
        size_t input_bytes = llm_rows(&one->problem) * up->k * sizeof(amx_bf16);
        size_t weight_bytes = up->n * up->k / 2;
        assert_memory_equal(one->input, three->input, input_bytes);
        assert_memory_equal(up->values, three->weights[LLM_W_UP].values, weight_bytes);
        assert_memory_not_equal(one->input, other->input, input_bytes);
        assert_memory_not_equal(up->values, other->weights[LLM_W_UP].values, weight_bytes);
        assert_memory_not_equal(up->values, one->weights[LLM_W_GATE].values, weight_bytes);
        llm_data_destroy(one);
        llm_data_destroy(three);
        llm_data_destroy(other);
    }
}

static void assert_range_filled(amx_isa isa) {
    llm_data *data = create(LLM_MLP, "a8w8", isa, 1, 1);
    const llm_activations *gate = &data->activations[LLM_W_GATE];
    int lowest = UINT8_MAX, highest = 0;
    for (size_t i = 0; i < llm_rows(&data->problem) * data->problem.model->hidden; i++) {
        int value = ((const uint8_t *)gate->data)[i];
        lowest = value < lowest ? value : lowest;
        highest = value > highest ? value : highest;
    }
    assert_int_equal(gate->zero_point, data->quantized == AMX_U7 ? 64 : 128);
    assert_int_equal(lowest, 1);
    assert_int_equal(highest, 2 * gate->zero_point - 1);
    assert_ptr_equal(data->activations[LLM_W_UP].data, gate->data);
    assert_true(isa != AMX_ISA_AVX2 || gate->type == AMX_U7);
    llm_data_destroy(data);
}

static void bytes_fill_the_range_of_the_unit(void **state) {
    (void)state;
    assert_range_filled(AMX_ISA_AUTO);
    if (!amx_isa_missing(AMX_ISA_AVX2)) {
        assert_range_filled(AMX_ISA_AVX2);
    }
}

static void any_refused_buffer_is_survived(void **state) {
    (void)state;
    llm_problem problem = make_problem("tiny", LLM_BLOCK, "woi4-zp", 37, 5, 2);
    llm_setup setup = make_setup(AMX_ISA_AUTO, 1);
    llm_data *data = NULL;
    for (size_t refuse = 1; !data; refuse++) {
        memory_ledger ledger = {.refuse = refuse};
        setup.allocator = ledger_allocator(&ledger);
        data = llm_data_create(&problem, &setup, 1);
        assert_int_equal(data != NULL, ledger.requests < refuse);
        llm_data_destroy(data);
        assert_int_equal(ledger.bytes, 0);
        assert_true(ledger.most_bytes <= llm_data_bytes(&problem));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_seed_alone_decides),
        cmocka_unit_test(bytes_fill_the_range_of_the_unit),
        cmocka_unit_test(any_refused_buffer_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

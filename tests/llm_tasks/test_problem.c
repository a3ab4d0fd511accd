/* Shapes, counts and unsound problems. */
#include "tests/llm_tasks/provider_checks.h"

static llm_work count(llm_task task, const char *format, llm_layer layer) {
    llm_problem problem = make_problem("llama-3.2-1b", task, format, 512, 0, 1);
    return llm_count(&problem, layer);
}

static void names_are_found(void **state) {
    (void)state;
    assert_string_equal(llm_model_at(0)->name, "llama-3.2-1b");
    assert_null(llm_model_find("llama"));
    assert_null(llm_format_find("int4"));
    for (size_t i = 0; llm_format_at(i); i++) {
        assert_ptr_equal(llm_format_find(llm_format_at(i)->name), llm_format_at(i));
        assert_int_equal(llm_format_at(i)->by_default, i < 4);
    }
}

static void flops_are_the_same_at_every_layer(void **state) {
    (void)state;
    const uint64_t tokens = 512, hidden = 2048;
    for (llm_layer layer = 0; llm_layer_name(layer); layer++) {
        assert_int_equal(count(LLM_PROJ_Q, "bf16", layer).flops, 2 * tokens * hidden * hidden);
        assert_int_equal(count(LLM_PROJ_K, "woi4", layer).flops, 2 * tokens * hidden * 512);
        assert_int_equal(count(LLM_MLP, "a8w8", layer).flops, 6 * tokens * hidden * 8192);
        assert_int_equal(count(LLM_LM_HEAD, "bf16", layer).flops, 2 * hidden * 128256);
    }
}

static void attention_counts_unmasked_pairs(void **state) {
    (void)state;
    /* Three tokens after five see 6, 7 and 8 keys. The heads are wider than hidden. */
    llm_problem problem = make_problem("tiny", LLM_SDPA, "a8w8", 3, 5, 2);
    assert_int_equal(llm_count(&problem, LLM_TASK).flops, 2 * 4 * 128 * (6 + 7 + 8));
    assert_int_equal(llm_count(&problem, LLM_TASK).int8_flops, 0);
    problem.tokens = 130;
    assert_int_equal(llm_sdpa_block_keys(&problem, 63), 5 + 64);
    assert_int_equal(llm_sdpa_block_keys(&problem, 64), 5 + 128);
    assert_int_equal(llm_sdpa_block_keys(&problem, 128), 5 + 130);
}

static void the_stated_head_size_and_the_gate_count(void **state) {
    (void)state;
    const llm_model qwen3 = {.layers = 1,
                             .hidden = 2560,
                             .heads = 32,
                             .kv_heads = 8,
                             .head_dim = 128,
                             .intermediate = 9728,
                             .gated = true};
    llm_problem problem = make_problem("tiny", LLM_PROJ_Q, "bf16", 1, 0, 1);
    problem.model = &qwen3;
    assert_int_equal(llm_count(&problem, LLM_TASK).flops, 2 * 2560 * 4096);
    problem.task = LLM_MLP;
    assert_int_equal(llm_count(&problem, LLM_TASK).flops, 3 * 2 * 2560 * 9728);
}

static void latent_attention_counts_each_product_at_its_own_size(void **state) {
    (void)state;
    const llm_model deepseek = {.layers = 1,
                                .hidden = 2048,
                                .heads = 16,
                                .kv_heads = 16,
                                .head_dim = 192,
                                .latent = {.kv_rank = 512, .rope_dim = 64, .value_dim = 128}};
    llm_problem problem = make_problem("tiny", LLM_SDPA, "bf16", 4, 0, 1);
    problem.model = &deepseek;
    assert_int_equal(llm_count(&problem, LLM_TASK).flops, 2 * 16 * (192 + 128) * (1 + 2 + 3 + 4));
}

static void a_block_is_its_tasks(void **state) {
    (void)state;
    llm_work sum = {0}, block = count(LLM_BLOCK, "a8w8", LLM_OP);
    for (llm_task task = 0; task < LLM_BLOCK; task++) {
        if (!has_layer(task, LLM_OP)) {
            continue;
        }
        sum.flops += count(task, "a8w8", LLM_OP).flops;
        sum.bytes += count(task, "a8w8", LLM_OP).bytes;
    }
    assert_int_equal(block.flops, sum.flops);
    assert_int_equal(block.bytes, sum.bytes);
    assert_int_equal(block.int8_flops, sum.flops - count(LLM_SDPA, "a8w8", LLM_OP).flops);
}

static void bytes_follow_the_stored_format(void **state) {
    (void)state;
    const uint64_t m = 512, n = 512, k = 2048;
    assert_int_equal(count(LLM_PROJ_V, "woi4", LLM_KERNEL).bytes, 2 * (m + n) * k + 4 * m * n);
    assert_int_equal(count(LLM_PROJ_V, "a8w8", LLM_KERNEL).bytes, (m + n) * k + 4 * m * n);
    assert_int_equal(count(LLM_PROJ_V, "a8w8", LLM_OP).bytes, (m + n) * (k + 4) + 2 * m * n);
    assert_int_equal(count(LLM_PROJ_V, "woi4", LLM_OP).bytes,
                     2 * m * (n + k) + n * (k / 2 + 2 * k / 128));
    assert_int_equal(count(LLM_PROJ_V, "womxfp4", LLM_TASK).bytes,
                     2 * m * (n + k) + n * (k / 2 + k / 32));
    assert_int_equal(count(LLM_MLP, "bf16", LLM_TASK).bytes, 2 * (3 * k * 8192 + 2 * m * k));
}

static void counts_are_64_bit(void **state) {
    (void)state;
    llm_problem problem = make_problem(NULL, LLM_GEMM, "bf16", 46341, 0, 1);
    problem.n = 46341;
    problem.k = 64;
    assert_null(llm_problem_fault(&problem));
    assert_int_equal(llm_count(&problem, LLM_KERNEL).flops, 274878499968U);
}

static void unsound_problems_are_named(void **state) {
    (void)state;
    llm_problem faulty[] = {
        make_problem("tiny", LLM_MLP, "bf16", 0, 0, 1),
        make_problem("tiny", LLM_MLP, "bf16", 4, 0, 0),
        make_problem("tiny", LLM_MLP, "unknown", 4, 0, 1),
        make_problem("unknown", LLM_MLP, "bf16", 4, 0, 1),
        make_problem("tiny", LLM_SDPA, "bf16", 4, SIZE_MAX - 1, 1),
        make_problem("tiny", LLM_PROJ_Q, "bf16", (size_t)1 << 32, 0, (size_t)1 << 32),
        make_problem(NULL, LLM_GEMM, "bf16", 0, 0, 1),
        make_problem(NULL, LLM_GEMM, "bf16", SIZE_MAX / 4, 0, 1),
    };
    for (size_t i = 0; i < sizeof faulty / sizeof *faulty; i++) {
        assert_non_null(llm_problem_fault(&faulty[i]));
    }
    llm_problem problem = make_problem("tiny", LLM_SDPA, "bf16", 2, 0, 1);
    assert_null(llm_problem_fault(&problem));
    problem.phase = LLM_DECODE;
    assert_non_null(llm_problem_fault(&problem));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_found),
        cmocka_unit_test(flops_are_the_same_at_every_layer),
        cmocka_unit_test(attention_counts_unmasked_pairs),
        cmocka_unit_test(the_stated_head_size_and_the_gate_count),
        cmocka_unit_test(latent_attention_counts_each_product_at_its_own_size),
        cmocka_unit_test(a_block_is_its_tasks),
        cmocka_unit_test(bytes_follow_the_stored_format),
        cmocka_unit_test(counts_are_64_bit),
        cmocka_unit_test(unsound_problems_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

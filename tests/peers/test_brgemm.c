/* The loops around a peer's small GEMMs, on a scalar library that follows llm_tasks/brgemm.h. */
#include "llm_tasks/brgemm.h"
#include "llm_tasks/random.h"
#include "llm_tasks/verify.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 2 };

static bool with_bf16;
static _Thread_local void *entered;

static llm_status start(amx_isa cap, llm_case_info *info, bool *has_bf16) {
    (void)cap, (void)info;
    *has_bf16 = with_bf16;
    return LLM_OK;
}

static void *create(const llm_brgemm_shape *shape) {
    assert_true(shape->m > 0 && shape->batch > 0 && shape->k % 32 == 0 && shape->n % 16 == 0);
    return memcpy(test_malloc(sizeof *shape), shape, sizeof *shape);
}

static void destroy(void *kernel) { test_free(kernel); }
static void enter(void *kernel) { entered = kernel; }
static void leave(void *kernel) { entered = kernel == entered ? NULL : entered; }

static double value(amx_type type, bool is_signed, const void *values, size_t at) {
    if (type == AMX_U8) {
        return is_signed ? ((const int8_t *)values)[at] : ((const uint8_t *)values)[at];
    }
    return type == AMX_F32 ? ((const float *)values)[at]
                           : amx_bf16_to_float(((const amx_bf16 *)values)[at]);
}

static bool call(void *kernel, const void *a, const void *b, void *c, void *scratch) {
    (void)scratch;
    const llm_brgemm_shape *s = kernel;
    const size_t side = 4 / amx_type_size(s->in);
    for (size_t at = 0; at < s->m * s->n; at++) {
        double sum = 0;
        for (size_t k = 0; k < s->batch * s->k; k++) {
            sum += value(s->in, false, a, (k / s->k * s->m + at / s->n) * s->k + k % s->k) *
                   value(s->in, true, b, (k / side * s->n + at % s->n) * side + k % side);
        }
        if (s->out == AMX_S32) {
            ((int32_t *)c)[at] = (int32_t)sum + (s->accumulates ? ((int32_t *)c)[at] : 0);
        } else if (s->out == AMX_F32) {
            ((float *)c)[at] = (float)sum + (s->accumulates ? ((float *)c)[at] : 0);
        } else {
            ((amx_bf16 *)c)[at] = amx_bf16_from_float((float)sum);
        }
    }
    return entered == kernel;
}

static void expect_right(const llm_problem *problem, bool quick) {
    static const llm_brgemm_library library = {start, create, destroy, enter, leave, call};
    static const llm_provider provider = {LLM_BRGEMM_CALLS};
    static llm_case_info info;
    info = (llm_case_info){0};
    const llm_setup setup = {.threads = THREADS, .quick = quick};
    llm_data *data = llm_data_create(problem, &setup, 1);
    llm_reference *reference = llm_reference_create(data, LLM_KERNEL);
    void *prepared;
    llm_verdict verdict;
    assert_int_equal(llm_brgemm_prepare(&library, data, LLM_KERNEL, &setup, &info, &prepared),
                     LLM_OK);
    assert_int_equal(provider.run(prepared, &info), LLM_OK);
    assert_null(entered);
    assert_int_equal(llm_verify(reference, &provider, prepared, &verdict), LLM_OK);
    assert_string_equal(verdict.note, "");
    assert_true(verdict.right);
    provider.destroy(prepared);
    llm_reference_destroy(reference);
    llm_data_destroy(data);
}

static void matmuls_of_odd_shapes(void **state) {
    (void)state;
    static const size_t shapes[][3] = {{1, 1, 1}, {33, 65, 31}, {5, 17, 2101}, {300, 3, 70}};
    for (size_t i = 0; i < 3 * sizeof shapes / sizeof *shapes; i++) {
        const size_t *shape = shapes[i / 3];
        with_bf16 = i % 3 == 0;
        const llm_problem problem = {.task = LLM_GEMM,
                                     .format = llm_format_find(i % 3 == 2 ? "a8w8" : "woi4"),
                                     .m = shape[0],
                                     .n = shape[1],
                                     .k = shape[2]};
        expect_right(&problem, true);
    }
}

static void the_search_leaves_a_right_case(void **state) {
    (void)state;
    with_bf16 = true;
    const llm_problem problem = {
        .task = LLM_GEMM, .format = llm_format_find("bf16"), .m = 35, .n = 33, .k = 290};
    expect_right(&problem, false);
    expect_right(&problem, false); /* from its memory */
}

static void attention_masks_whole_blocks(void **state) {
    (void)state;
    for (uint64_t i = 0; i < 12; i++) {
        llm_model model = *llm_model_find("tiny");
        model.head_dim = i % 3 ? 20 : 72;
        model.kv_heads = 1 + i % 2;
        model.heads = model.kv_heads * (1 + llm_random(1, i) % 3);
        model.encoder = i == 5;
        with_bf16 = i % 4 < 2;
        const llm_problem problem = {.model = &model,
                                     .task = LLM_SDPA,
                                     .format = llm_format_find("bf16"),
                                     .tokens = i % 4 ? 1 + llm_random(2, i) % 140 : 1,
                                     .context = llm_random(3, i) % 70,
                                     .batch = 1 + llm_random(4, i) % 2};
        expect_right(&problem, true);
    }
}

int main(void) {
    omp_set_num_threads(THREADS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matmuls_of_odd_shapes),
        cmocka_unit_test(the_search_leaves_a_right_case),
        cmocka_unit_test(attention_masks_whole_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

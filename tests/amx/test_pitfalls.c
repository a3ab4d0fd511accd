/* Cases that have gone wrong in other GEMM libraries. */
#define _GNU_SOURCE
#include "support/guard.h"
#include "support/operands.h"
#include "support/properties.h"
#include "support/random.h"
#include "support/weights.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void multiply(const test_case *test, const amx_matrix *in, const amx_plain_weights *plain,
                     const amx_matrix *out) {
    amx_weights *weights = pack(test->engine, plain);
    amx_matmul *plan = plan_matmul(test->engine, weights, in->rows, in->type);
    run_matmul(test, plan, &(amx_input){.data = in->data, .stride = in->stride}, weights,
               &(amx_output){.type = out->type, .data = out->data, .stride = out->stride});
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
}

static amx_plain_weights as_weights(const amx_matrix *matrix) {
    return (amx_plain_weights){.format = matrix->type == AMX_S8 ? AMX_FORMAT_S8 : AMX_FORMAT_BF16,
                               .n = matrix->rows,
                               .k = matrix->columns,
                               .values = matrix->data,
                               .stride = matrix->stride};
}

static void require_constant_product(const test_case *test, amx_type type, gemm_shape shape,
                                     double a, double b, double sum) {
    describe("%s %g times %g, m=%zu k=%zu", amx_type_name(type), a, b, shape.m, shape.k);
    const amx_matrix in = matrix_new(type, shape.m, shape.k);
    const amx_matrix values = matrix_new(type == AMX_BF16 ? AMX_BF16 : AMX_S8, shape.n, shape.k);
    const amx_matrix out = matrix_new(type == AMX_BF16 ? AMX_BF16 : AMX_S32, shape.m, shape.n);
    matrix_fill(&in, a);
    matrix_fill(&values, b);
    const amx_plain_weights plain = as_weights(&values);
    multiply(test, &in, &plain, &out);
    require_all("output", &out, sum);
}

static void pads_k(const test_case *test) {
    const size_t depths[] = {1, 31, 33};
    for (size_t i = 0; i < COUNT(depths); i++) {
        matmul_of_shape_is_right(test, AMX_FORMAT_BF16, (gemm_shape){17, 17, depths[i]});
    }
}

/* PMADDUBSW saturates a pair of products at 16 bits. */
static void does_not_saturate(const test_case *test) {
    const gemm_shape pair = {test->threads == 1 ? 1 : 9, 3, 2};
    require_constant_product(test, AMX_U8, pair, 255, 127, 64770);
    require_constant_product(test, AMX_U8, pair, 255, -128, -65280);
    require_constant_product(test, AMX_U7, pair, 127, -128, -32512);
    require_constant_product(test, AMX_S8, pair, -128, -128, 32768);
}

static void wraps_around(const test_case *test) {
    enum { K = 66400 };
    require_constant_product(test, AMX_U8, (gemm_shape){test->threads == 1 ? 1 : 7, 2, K}, 255, 127,
                             255.0 * 127 * K - 0x1p32);
}

/* A sum kept in BF16 would stop at 256. */
static void sums_in_fp32(const test_case *test) {
    const gemm_shape shape = {test->threads == 1 ? 1 : 17, native_or_emulated(70, 3), 1024};
    require_constant_product(test, AMX_BF16, shape, 1, 1, 1024);
}

PROPERTY(bf16_with_k_of_1_31_and_33, pads_k, 3, 1)
PROPERTY(int8_does_not_saturate, does_not_saturate, 2, 1)
PROPERTY(int8_sums_are_exact_modulo_2_to_the_32, wraps_around, 2, 1, .defaults_only = true)
PROPERTY(ones_of_size_1024_give_1024, sums_in_fp32, 3, 1)

/* ---- 64-bit offsets ---- */

static void *reserve(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        skip(); /* the address space is limited */
    }
    return memory;
}

static void make_accessible(void *start, size_t bytes) {
    const size_t into_page = (uintptr_t)start % 4096;
    require(mmap((char *)start - into_page, bytes + into_page, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
}

static size_t matrix_bytes(const amx_matrix *matrix) {
    return matrix->rows * matrix_stride(matrix) * amx_type_size(matrix->type);
}

/* Rows so far apart that the last starts past 2^32 elements. Only the rows themselves exist. */
static amx_matrix far_apart(amx_type type, size_t rows, size_t columns) {
    amx_matrix matrix = {type, NULL, rows, columns, ((size_t)1 << 32) / (rows - 1) + 64};
    matrix.data = reserve(matrix_bytes(&matrix));
    for (size_t row = 0; row < rows; row++) {
        make_accessible(matrix_at(&matrix, row, 0), columns * amx_type_size(type));
        for (size_t column = 0; column < columns; column++) {
            matrix_set(&matrix, row, column, (double)random_between(0, 7));
        }
    }
    return matrix;
}

/* The sums of small integers are exact in every type. */
static void require_exact_row(const amx_matrix *in, const amx_matrix *weights,
                              const amx_matrix *out, size_t row) {
    for (size_t n = 0; n < out->columns; n++) {
        double sum = 0;
        for (size_t k = 0; k < in->columns; k++) {
            sum += matrix_get(in, row, k) * matrix_get(weights, n, k);
        }
        if (matrix_get(out, row, n) != sum) {
            fail_case("output[%zu][%zu] is %g, not %g", row, n, matrix_get(out, row, n), sum);
        }
    }
}

static void takes_huge_strides(const test_case *test) {
    const bool integers = one_in(2);
    const size_t m = (size_t)PICK(2, 34, 34);
    const amx_matrix matrices[] = {far_apart(integers ? AMX_U8 : AMX_BF16, m, 64),
                                   far_apart(integers ? AMX_S8 : AMX_BF16, 33, 64),
                                   far_apart(integers ? AMX_S32 : AMX_F32, m, 33)};
    const amx_plain_weights plain = as_weights(&matrices[1]);
    multiply(test, &matrices[0], &plain, &matrices[2]);
    for (size_t row = 0; row < m; row++) {
        require_exact_row(&matrices[0], &matrices[1], &matrices[2], row);
    }
    for (size_t i = 0; i < COUNT(matrices); i++) {
        munmap(matrices[i].data, matrix_bytes(&matrices[i]));
    }
}

PROPERTY(strides_beyond_32_bits, takes_huge_strides, 3, 1)

/* The least square with over 2^31 elements. Its 8 GiB are one small file mapped again and again,
 * except for the rows that are checked. */
TEST(m_and_n_of_46341) {
    enum { SIZE = 46341, K = 64, WINDOW = 4 << 20 };
    amx_engine *engine = begin_plain_case("46341", AMX_ISA_AUTO);
    const amx_matrix in = matrix_random(AMX_U7, SIZE, K), values = matrix_random(AMX_S8, SIZE, K);
    amx_matrix out = {.type = AMX_S32, .rows = SIZE, .columns = SIZE};
    const size_t bytes = (matrix_bytes(&out) / WINDOW + 1) * WINDOW;
    out.data = reserve(bytes);
    const int file = memfd_create("window", 0);
    require(file >= 0 && ftruncate(file, WINDOW) == 0);
    for (size_t offset = 0; offset < bytes; offset += WINDOW) {
        require(mmap((char *)out.data + offset, WINDOW, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
    }
    /* The first, and those that hold byte 2^31, byte 2^32 and element 2^31. */
    const size_t checked[] = {0, SIZE / 4, SIZE / 2, SIZE - 1};
    for (size_t i = 0; i < COUNT(checked); i++) {
        make_accessible(matrix_at(&out, checked[i], 0), SIZE * sizeof(int32_t));
    }
    const amx_plain_weights plain = as_weights(&values);
    multiply(&(test_case){.engine = engine}, &in, &plain, &out);
    for (size_t i = 0; i < COUNT(checked); i++) {
        require_exact_row(&in, &values, &out, checked[i]);
    }
    munmap(out.data, bytes);
    close(file);
    amx_engine_destroy(engine);
    guard_finish();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bf16_with_k_of_1_31_and_33),
        cmocka_unit_test(int8_does_not_saturate),
        cmocka_unit_test(int8_sums_are_exact_modulo_2_to_the_32),
        cmocka_unit_test(ones_of_size_1024_give_1024),
        cmocka_unit_test(strides_beyond_32_bits),
    };
    const struct CMUnitTest slow[] = {cmocka_unit_test(m_and_n_of_46341)};
    if (getenv("AMX_MFU_TEST_SLOW") && cmocka_run_group_tests(slow, NULL, NULL) != 0) {
        return EXIT_FAILURE;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}

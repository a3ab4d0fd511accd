#include "guard.h"
#include "matrix.h"
#include "properties.h"
#include "random.h"

#include <math.h>

enum { MOST_TERMS = 3 };

static reference transposed_values(const amx_matrix *matrix) {
    const reference values = reference_new(matrix->columns, matrix->rows);
    for (size_t row = 0; row < matrix->rows; row++) {
        for (size_t column = 0; column < matrix->columns; column++) {
            reference_at(&values, column, row)->value = matrix_get(matrix, row, column);
        }
    }
    return values;
}

/* Packs a random term, and adds its product to `sums`. */
static amx_brgemm_pair add_term(const amx_brgemm *gemm, const reference *sums) {
    const amx_matrix a = matrix_random(gemm->type, gemm->m, gemm->k);
    const amx_matrix b =
        matrix_random(gemm->type == AMX_BF16 ? AMX_BF16 : AMX_S8, gemm->k, gemm->n);
    const reference left = matrix_values(&a), right = transposed_values(&b);
    const reference product = reference_matmul(&left, &right, NULL);
    for (size_t i = 0; i < gemm->m * gemm->n; i++) { /* every step rounds the running sum too */
        product.at[i].error += (double)gemm->k * 0x1p-24 * fabs(sums->at[i].value);
    }
    reference_combine(sums, approx_add, &product);

    size_t a_bytes = 0, b_bytes = 0;
    require_ok(amx_brgemm_sizes(gemm, &a_bytes, &b_bytes));
    void *packed_a = guard_alloc(a_bytes, 64), *packed_b = guard_alloc(b_bytes, 64);
    require_ok(amx_brgemm_pack_a(gemm, a.data, a.stride, packed_a));
    require_ok(amx_brgemm_pack_b(gemm, b.data, b.stride, packed_b));
    return (amx_brgemm_pair){packed_a, packed_b};
}

void brgemm_of_shape_is_right(const test_case *test, amx_type type, gemm_shape shape) {
    const amx_brgemm gemm = {
        .engine = test->engine, .type = type, .m = shape.m, .n = shape.n, .k = shape.k};
    const size_t count = random_between(1, native_or_emulated(MOST_TERMS, 2));
    const bool accumulate = one_in(2);
    describe("m=%zu n=%zu k=%zu count=%zu accumulate=%d", shape.m, shape.n, shape.k, count,
             accumulate);
    const amx_matrix c = (accumulate ? matrix_random : matrix_new)(
        type == AMX_BF16 ? AMX_F32 : AMX_S32, shape.m, shape.n);
    const reference expected = accumulate ? matrix_values(&c) : reference_new(shape.m, shape.n);
    amx_brgemm_pair *batch = GUARDED(amx_brgemm_pair, count);
    for (size_t i = 0; i < count; i++) {
        batch[i] = add_term(&gemm, &expected);
    }
    for (size_t i = 0; type != AMX_BF16 && i < shape.m * shape.n; i++) {
        expected.at[i].error = 0;
    }

    const size_t allocations = guard_record.calls;
    require_ok(amx_brgemm_run(&gemm, batch, count, c.data, c.stride, accumulate));
    require(guard_record.calls == allocations);
    require_matrix("C", &c, &expected);
}

void brgemm_is_right(const test_case *test) {
    brgemm_of_shape_is_right(test, (amx_type)test->variant, random_shape());
}

#include "support/engines.h"
#include "support/guard.h"
#include "support/matrix.h"
#include "support/random.h"
#include "support/weights.h"

#include <math.h>

typedef struct {
    const amx_engine *engine;
    amx_matrix in, out;
    const amx_norm *norm;
    float *scales;
    amx_rope rope;
    amx_activation activation;
    const amx_matrix *multiply, *add;
    amx_plain_weights plain;
} rows_call;

static amx_status call_convert(void *context, const amx_team *team) {
    const rows_call *call = context;
    return amx_rows_convert(call->engine, &call->in, call->norm, &call->out, call->scales, team);
}

static amx_status call_rope(void *context, const amx_team *team) {
    const rows_call *call = context;
    return amx_rows_rope(call->engine, &call->in, &call->rope, &call->out, team);
}

static amx_status call_combine(void *context, const amx_team *team) {
    const rows_call *call = context;
    return amx_rows_combine(call->engine, &call->in, call->activation, call->multiply, call->add,
                            &call->out, team);
}

static amx_status call_dequantize(void *context, const amx_team *team) {
    const rows_call *call = context;
    return amx_rows_dequantize(call->engine, &call->plain, &call->out, team);
}

/* Random input, and an output that is sometimes the same memory. */
static rows_call random_call(const test_case *test, size_t rows, size_t columns) {
    rows_call call = {.engine = test->engine};
    call.in = matrix_random(random_float_type(), rows, columns);
    call.out = one_in(3) ? call.in : matrix_new(random_float_type(), rows, columns);
    describe("%zu by %zu from %s%s", rows, columns, amx_type_name(call.in.type),
             call.in.data == call.out.data ? " in place" : "");
    return call;
}

static rows_call call_of_any_shape(const test_case *test) {
    const size_t rows = random_size(20);
    return random_call(test, rows, random_size(300));
}

static void convert_is_right(const test_case *test) {
    rows_call call = call_of_any_shape(test);
    const amx_norm norm = random_norm(call.in.columns);
    call.norm = one_in(5) ? NULL : &norm;
    /* A mean far from zero defeats a variance taken as E[x^2] - E[x]^2. */
    for (size_t i = 0, offset = one_in(3) ? 100 : 0; i < call.in.columns; i++) {
        matrix_set(&call.in, 0, i, matrix_get(&call.in, 0, i) + (double)offset);
    }
    const reference expected = matrix_values(&call.in);
    reference_norm(&expected, call.norm);
    run_on_team(test, call_convert, &call);
    require_matrix("output", &call.out, &expected);
}

static void quantize_is_right(const test_case *test) {
    rows_call call = call_of_any_shape(test);
    const amx_norm norm = random_norm(call.in.columns);
    call.norm = &norm;
    call.out = matrix_new(one_in(2) ? AMX_U8 : AMX_U7, call.in.rows, call.in.columns);
    call.scales = GUARDED(float, call.in.rows);
    if (one_in(3)) { /* a row of zeros must not be divided by its scale */
        memset(call.in.data, 0, call.in.columns * amx_type_size(call.in.type));
    }
    const reference expected = matrix_values(&call.in);
    reference_norm(&expected, &norm);
    reference_quantize(&expected, call.out.type);
    run_on_team(test, call_convert, &call);

    const int zero = zero_point_of(call.out.type);
    const amx_matrix meant = matrix_new(AMX_F32, call.in.rows, call.in.columns);
    for (size_t row = 0; row < meant.rows; row++) {
        for (size_t column = 0; column < meant.columns; column++) {
            const double code = matrix_get(&call.out, row, column) - zero;
            require(fabs(code) < zero);
            matrix_set(&meant, row, column, code * call.scales[row]);
        }
    }
    require_matrix("code times scale", &meant, &expected);
    const reference codes = matrix_values(&call.out);
    require_matrix("the codes", &call.out, &codes); /* for the gaps between their rows */
}

static void rope_is_right(const test_case *test) {
    const size_t head_dim = 2 * random_size(70), tokens = random_size(9);
    const size_t rows = tokens * random_between(1, 3);
    rows_call call = random_call(test, rows, head_dim * random_between(1, 3));
    call.rope = random_rope(head_dim, tokens);
    const reference expected = matrix_values(&call.in);
    reference_rope(&expected, &call.rope);
    run_on_team(test, call_rope, &call);
    require_matrix("output", &call.out, &expected);
}

static void combine_is_right(const test_case *test) {
    rows_call call = call_of_any_shape(test);
    const double range = (double)PICK(1, 10, 200, 1000000000); /* out to where exp overflows */
    for (size_t i = 0; i < call.in.columns; i++) {
        matrix_set(&call.in, 0, i, matrix_get(&call.in, 0, i) * range);
    }
    call.activation = random_activation();
    const reference expected = matrix_values(&call.in);
    reference_activate(&expected, call.activation);
    amx_matrix operands[2];
    for (size_t i = 0; i < 2; i++) {
        if (one_in(2)) {
            operands[i] = matrix_random(random_float_type(), call.in.rows, call.in.columns);
            const reference values = matrix_values(&operands[i]);
            reference_combine(&expected, i == 0 ? approx_multiply : approx_add, &values);
            *(i == 0 ? &call.multiply : &call.add) = &operands[i];
            call.out = one_in(4) ? operands[i] : call.out;
        }
    }
    run_on_team(test, call_combine, &call);
    require_matrix("output", &call.out, &expected);
}

static void dequantize_is_exact(const test_case *test) {
    rows_call call = {.engine = test->engine};
    const amx_format format = (amx_format)random_between(AMX_FORMAT_BF16, AMX_FORMAT_MXFP4);
    const size_t n = random_size(20), k = random_size(300);
    do {
        call.plain = weights_random(format, n, k);
    } while (call.plain.transposed);
    call.out = matrix_new(random_float_type(), n, k);
    const reference expected = weights_values(&call.plain);
    run_on_team(test, call_dequantize, &call);
    require_matrix("output", &call.out, &expected);
}

PROPERTY(convert_and_norm, convert_is_right, 60, 12, .defaults_only = true)
PROPERTY(quantize, quantize_is_right, 60, 8, .defaults_only = true)
PROPERTY(rope, rope_is_right, 45, 6, .defaults_only = true)
PROPERTY(combine, combine_is_right, 90, 12, .defaults_only = true)
PROPERTY(dequantize, dequantize_is_exact, 60, 12, .defaults_only = true)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convert_and_norm), cmocka_unit_test(quantize),   cmocka_unit_test(rope),
        cmocka_unit_test(combine),          cmocka_unit_test(dequantize),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

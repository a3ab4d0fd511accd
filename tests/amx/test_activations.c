/* Unusual activations in a few rows, on weights that are small whole numbers. AVX2 multiplies
 * 15 bits of them as integers (formats/digits_avx2.h), and must not lose the rest. */
#include "support/guard.h"
#include "support/operands.h"
#include "support/random.h"
#include "support/weights.h"

#include <float.h>
#include <math.h>

enum { PIECE = 32, WHOLE_BITS = 15, BF16_BITS = 8 };

/* With its lowest bit set, so that no bit can go unnoticed. */
static double with_exponent(int exponent) {
    const double size = ldexp((double)(random_between(128, 255) | 1), exponent - (BF16_BITS - 1));
    return one_in(2) ? size : -size;
}

/* The highest and lowest bits of the piece are `bits` apart, both counted. */
static void fill_range(double piece[PIECE], int top, int bits) {
    const int spread = bits - BF16_BITS;
    for (size_t i = 0; i < PIECE; i++) {
        piece[i] = with_exponent(top - (int)random_between(0, (size_t)spread));
    }
    const size_t largest = random_between(0, PIECE - 1);
    piece[largest] = with_exponent(top);
    piece[(largest + random_between(1, PIECE - 1)) % PIECE] = with_exponent(top - spread);
}

static int any_exponent(void) { return (int)random_between(0, 170) - 60; }

static void fill_fitting(double piece[PIECE]) { fill_range(piece, any_exponent(), WHOLE_BITS); }

static void fill_wide(double piece[PIECE]) {
    fill_range(piece, any_exponent(), WHOLE_BITS + PICK(0, 1, 1, 2, 40));
}

static void fill_zeros(double piece[PIECE]) {
    fill_fitting(piece);
    const size_t kept = one_in(2) ? PIECE : random_between(0, PIECE - 1);
    for (size_t i = 0; i < PIECE; i++) {
        piece[i] = i == kept ? piece[i] : copysign(0, piece[i]);
    }
}

/* From where whole numbers still serve, down to the denormals. */
static void fill_tiny(double piece[PIECE]) {
    fill_range(piece, -(int)random_between(90, 130), (int)random_between(BF16_BITS, WHOLE_BITS));
}

static void fill_not_finite(double piece[PIECE]) {
    const double values[] = {INFINITY, -INFINITY, NAN};
    fill_fitting(piece);
    if (one_in(3)) {
        piece[random_between(0, PIECE - 1)] = values[random_between(0, COUNT(values) - 1)];
    }
}

/* All but one alike, so that the 16-bit sums of their digits come nearest to overflowing. */
static void fill_alike(double piece[PIECE]) {
    const int wholes[] = {128, 127, 127 * 256, 253 * 128, 255 * 128};
    const double value = wholes[random_between(0, COUNT(wholes) - 1)] * PICK(1, -1);
    for (size_t i = 0; i < PIECE; i++) {
        piece[i] = value;
    }
    piece[random_between(0, PIECE - 1)] = 1 << (WHOLE_BITS - 1);
}

static amx_matrix activations(size_t m, size_t k, void (*fill)(double piece[PIECE])) {
    const amx_matrix rows = matrix_new(AMX_BF16, m, k);
    double piece[PIECE];
    for (size_t row = 0; row < m; row++) {
        for (size_t depth = 0; depth < k; depth++) {
            if (depth % PIECE == 0) {
                fill(piece);
            }
            matrix_set(&rows, row, depth, piece[depth % PIECE]);
        }
    }
    return rows;
}

static unsigned zero_code(amx_format format) { return format == AMX_FORMAT_INT4 ? 8 : 0; }

/* Column n < k has one weight, at depth n, so its sum shows that activation alone and exactly. Each
 * of 16 more columns has one code throughout. Every scale is 1. */
static amx_plain_weights revealing_weights(amx_format format, size_t k) {
    amx_plain_weights plain = weights_new(format, k + 16, k);
    plain.zeros = NULL;
    plain.tensor_scale = NULL;
    for (size_t i = 0; i < plain.n * weights_groups(&plain); i++) {
        if (format == AMX_FORMAT_INT4) {
            ((amx_bf16 *)plain.scales)[i] = amx_bf16_from_float(1);
        } else if (format == AMX_FORMAT_INT8) {
            ((float *)plain.scales)[i] = 1;
        } else {
            ((uint8_t *)plain.scales)[i] = format == AMX_FORMAT_NVFP4 ? 0x38 : 127;
        }
    }
    if (format == AMX_FORMAT_INT8) {
        plain = (amx_plain_weights){.format = format, .n = plain.n, .k = k, .scales = plain.scales};
        int8_t *values = plain.values = GUARDED(int8_t, plain.n * k);
        for (size_t i = 0; i < plain.n * k; i++) {
            const int n = (int)(i / k);
            values[i] = (int8_t)(i >= k * k ? 17 * (n - (int)k) - 128 : i % (k + 1) ? 0 : 127 - n);
        }
        return plain;
    }
    const size_t bytes = (k + 1) / 2;
    for (size_t n = 0; n < plain.n; n++) {
        uint8_t *codes = (uint8_t *)plain.values + n * (plain.stride ? plain.stride / 2 : bytes);
        memset(codes, (int)(0x11 * (n < k ? zero_code(format) : n - k)), bytes);
        if (n < k) {
            codes[n / 2] ^= (uint8_t)((random_between(1, 7) | PICK(0, 8)) << (n % 2 * 4));
        }
    }
    return plain;
}

/* One product is exact. Units with BF16 products flush denormal operands and results to zero. */
static approx expected_sum(const approx *a, const approx *b, size_t k) {
    double sum = 0, magnitude = 0, flushed = 0, terms = 0;
    for (size_t i = 0; i < k; i++) {
        const double product = a[i].value * b[i].value;
        sum += product;
        magnitude += fabs(product);
        terms += product != 0;
        flushed += fabs(a[i].value) < FLT_MIN || fabs(product) < FLT_MIN ? fabs(product) : 0;
    }
    const double rounding = terms > 1 ? terms * (0x1p-24 * magnitude + FLT_MIN) : 0;
    return (approx){sum, isfinite(sum) ? rounding + flushed : 0};
}

enum { FITTING, WIDE, ZEROS, TINY, NOT_FINITE, ALIKE };
static void (*const FILLS[])(double piece[PIECE]) = {
    [FITTING] = fill_fitting,       [WIDE] = fill_wide,  [ZEROS] = fill_zeros, [TINY] = fill_tiny,
    [NOT_FINITE] = fill_not_finite, [ALIKE] = fill_alike};

static void sums_are_right(const test_case *test, amx_format format) {
    const size_t m = (size_t)PICK(1, 1, 2, 3, 4);
    const size_t k = random_between(PIECE, native_or_emulated(160, 70));
    const amx_plain_weights plain = revealing_weights(format, k);
    const amx_matrix rows = activations(m, k, FILLS[test->variant]);
    const reference a = matrix_values(&rows), b = weights_values(&plain);
    const reference expected = reference_new(m, plain.n);
    for (size_t i = 0; i < m * plain.n; i++) {
        expected.at[i] =
            expected_sum(reference_at(&a, i / plain.n, 0), reference_at(&b, i % plain.n, 0), k);
    }

    amx_weights *weights = pack(test->engine, &plain);
    amx_matmul *plan = plan_matmul(test->engine, weights, m, AMX_BF16);
    require(test->options.isa == AMX_ISA_GENERIC || strstr(amx_matmul_kernel(plan), "-thin"));
    const test_output out = output_new(AMX_F32, m, plain.n);
    run_matmul(test, plan, &(amx_input){.data = rows.data, .stride = rows.stride}, weights,
               &out.output);
    require_matrix("output", &out.matrix, &expected);
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
}

static void each_format(const test_case *test) {
    sums_are_right(test, AMX_FORMAT_INT4);
    sums_are_right(test, AMX_FORMAT_MXFP4);
    /* NVFP4's sums are kept over 256, so they turn subnormal sooner. */
    sums_are_right(test, test->variant == TINY || one_in(2) ? AMX_FORMAT_INT8 : AMX_FORMAT_NVFP4);
}

#define ACTIVATIONS(name, fill)                                                                    \
    PROPERTY(name, each_format, 18, 1, .variant = (fill), .defaults_only = true, .untuned = true)

ACTIVATIONS(the_widest_range_that_fits, FITTING)
ACTIVATIONS(wider_ranges, WIDE)
ACTIVATIONS(zeros_of_either_sign, ZEROS)
ACTIVATIONS(tiny_and_denormal, TINY)
ACTIVATIONS(infinity_and_nan_stay_in_their_row, NOT_FINITE)
ACTIVATIONS(extreme_digits, ALIKE)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_widest_range_that_fits),
        cmocka_unit_test(wider_ranges),
        cmocka_unit_test(zeros_of_either_sign),
        cmocka_unit_test(tiny_and_denormal),
        cmocka_unit_test(infinity_and_nan_stay_in_their_row),
        cmocka_unit_test(extreme_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Quantising into the plain formats, and what every MXFP4 code stands for. */
#include "support/guard.h"
#include "support/operands.h"
#include "support/random.h"
#include "support/weights.h"

#include <float.h>
#include <math.h>

enum { SCALES = 256, CODES = 16, CHANNELS = SCALES * CODES, MX_GROUP = 32 };
enum { FORMATS = AMX_FORMAT_INT4_A8 + 1 };

static const amx_bf16 MXFP4_VALUES[SCALES][CODES] = {
#include "mxfp4_table.inc"
};

/* A channel for each scale and code. The code is at a place that varies, among codes for zero,
 * since a product that added an infinity to anything but zeros would hide it. */
static size_t place_of(size_t channel) { return (channel + channel / CODES) % MX_GROUP; }

static amx_plain_weights every_mxfp4_value(void) {
    uint8_t *codes = GUARDED(uint8_t, (size_t)CHANNELS * MX_GROUP / 2);
    uint8_t *scales = GUARDED(uint8_t, CHANNELS);
    memset(codes, 0, (size_t)CHANNELS * MX_GROUP / 2);
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        const size_t k = place_of(channel);
        codes[(channel * MX_GROUP + k) / 2] = (uint8_t)(channel % CODES << k % 2 * 4);
        scales[channel] = (uint8_t)(channel / CODES);
    }
    return (amx_plain_weights){.format = AMX_FORMAT_MXFP4,
                               .n = CHANNELS,
                               .k = MX_GROUP,
                               .values = codes,
                               .scales = scales};
}

static void require_mxfp4(size_t channel, double got, bool from_a_sum) {
    const float expected = amx_bf16_to_float(MXFP4_VALUES[channel / CODES][channel % CODES]);
    const bool same = isnan(expected) ? isnan(got) : got == expected;
    const bool flushed = from_a_sum && got == 0 && fabsf(expected) < FLT_MIN;
    const bool signed_alike = from_a_sum || isnan(expected) || !signbit(got) == !signbit(expected);
    if (!(same || flushed) || !signed_alike) {
        fail_case("code %zu at scale %zu gives %g, not %g", channel % CODES, channel / CODES, got,
                  expected);
    }
}

static void dequantizes_every_value(const test_case *test) {
    const amx_plain_weights plain = every_mxfp4_value();
    const amx_matrix out = matrix_new(test->threads % 2 ? AMX_BF16 : AMX_F32, CHANNELS, MX_GROUP);
    require_ok(amx_rows_dequantize(test->engine, &plain, &out, NULL));
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        require_mxfp4(channel, matrix_get(&out, channel, place_of(channel)), false);
    }
}

static void multiplies_every_value(const test_case *test) {
    const amx_plain_weights plain = every_mxfp4_value();
    const size_t m = test->threads == 1 ? 1 : 9; /* few rows may take another path */
    const amx_matrix ones = matrix_new(AMX_BF16, m, MX_GROUP);
    matrix_fill(&ones, 1);
    const test_output out = output_new(AMX_F32, m, CHANNELS);
    amx_weights *weights = pack(test->engine, &plain);
    amx_matmul *plan = plan_matmul(test->engine, weights, m, AMX_BF16);
    run_matmul(test, plan, &(amx_input){.data = ones.data, .stride = ones.stride}, weights,
               &out.output);
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        require_mxfp4(channel, matrix_get(&out.matrix, m - 1, channel), true);
    }
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
}

PROPERTY(every_mxfp4_value_dequantized, dequantizes_every_value, 2, 2, .defaults_only = true)
PROPERTY(every_mxfp4_value_multiplied, multiplies_every_value, 2, 2, .defaults_only = is_emulated())

/* ---- Quantising ---- */

typedef struct {
    double lowest, highest, peak;
} group_range;

static group_range range_of_group(const amx_matrix *source, size_t n, size_t first, size_t group) {
    group_range range = {0};
    for (size_t k = first; k < first + group && k < source->columns; k++) {
        range.lowest = fmin(range.lowest, matrix_get(source, n, k));
        range.highest = fmax(range.highest, matrix_get(source, n, k));
    }
    range.peak = fmax(range.highest, -range.lowest);
    return range;
}

/* OCP MX: the scale brings the largest element into [4, 8), and each rounds to the nearest code. */
static double mxfp4_error(double value, double peak) {
    const double scale = peak > 0 ? ldexp(1, ilogb(peak) - 2) : 0;
    double least = INFINITY;
    for (unsigned code = 0; code < CODES; code++) {
        least = fmin(least, fabs(value - scale * e2m1_value(code)));
    }
    return least;
}

/* For the integer formats, half a step of a grid that spans the group. */
static double allowed_error(const amx_plain_weights *plain, double value, group_range range) {
    switch (plain->format) {
    case AMX_FORMAT_BF16:
        return fabs(value - amx_bf16_to_float(amx_bf16_from_float((float)value)));
    case AMX_FORMAT_F32:
        return 0;
    case AMX_FORMAT_F16:
        return fmax(fabs(value) * 0x1p-11, 0x1p-25);
    case AMX_FORMAT_FP8:
        return fmax(fabs(value) / 16, range.peak / 448 * 0x1p-10) * 1.0001;
    case AMX_FORMAT_NVFP4: /* the widest gap is a third of the peak; a small scale is coarse */
        return range.peak / 6 * 1.07 + *plain->tensor_scale * 6 * 0x1p-10 * 1.0001;
    case AMX_FORMAT_INT8:
    case AMX_FORMAT_S8:
        return range.peak / 127 * 0.5001;
    case AMX_FORMAT_INT4_A8:
    case AMX_FORMAT_INT4: /* a scale rounded to BF16 moves the grid's end by up to 15 / 256 steps */
        return (plain->zeros ? (range.highest - range.lowest) / 15 : range.peak / 7) * 0.56;
    default:
        return mxfp4_error(value, range.peak);
    }
}

TEST(quantizing_stays_within_half_a_step) {
    for (size_t number = 0; number < native_or_emulated(600, 10); number++) {
        begin_case("quantize", number);
        const size_t channels = random_size(12), depth = random_size(300);
        const amx_plain_weights plain =
            weights_new((amx_format)(number % FORMATS), channels, depth);
        const amx_matrix source = matrix_new(AMX_F32, channels, depth);
        for (size_t n = 0; n < channels; n++) { /* rows of any size, zero and one-sided too */
            const size_t exponents = plain.format == AMX_FORMAT_F16 ? 43 : 60;
            const double size = one_in(8) ? 0 : ldexp(1.3, (int)random_between(0, exponents) - 30);
            const double centre = PICK(0, 0, 2, -2), spread = !one_in(8);
            for (size_t k = 0; k < depth; k++) {
                matrix_set(&source, n, k, size * (centre + spread * random_float()));
            }
        }
        require_ok(amx_weights_quantize(source.data, source.stride, &plain));

        const size_t group = weights_group(&plain);
        for (size_t i = 0; i < channels * depth; i++) {
            const size_t n = i / depth, k = i % depth;
            const double value = matrix_get(&source, n, k), got = weight_value(&plain, n, k);
            const double allowed =
                allowed_error(&plain, value, range_of_group(&source, n, k / group * group, group));
            if (!(fabs(got - value) <= allowed)) {
                fail_case("[%zu][%zu] is %g, not %g within %g", n, k, got, value, allowed);
            }
        }
        guard_finish();
    }
}

static void packs_to_the_formats_size(const test_case *test) {
    enum { N = 192, K = 256 };
    const size_t bits[] = {[AMX_FORMAT_BF16] = 16,  [AMX_FORMAT_F32] = 32,  [AMX_FORMAT_S8] = 8,
                           [AMX_FORMAT_INT4] = 4,   [AMX_FORMAT_MXFP4] = 4, [AMX_FORMAT_F16] = 16,
                           [AMX_FORMAT_FP8] = 8,    [AMX_FORMAT_NVFP4] = 4, [AMX_FORMAT_INT8] = 8,
                           [AMX_FORMAT_INT4_A8] = 4};
    const amx_format format = random_format(test->engine);
    amx_plain_weights plain = weights_random(format, N, K);
    plain.sparsity = 0;
    plain.bias = NULL;
    amx_weights *weights = pack(test->engine, &plain);
    const size_t bytes = amx_weights_region(weights).bytes, values = bits[format] * N * K / 8;
    require(bytes >= values && bytes <= values + values / 3);
    amx_weights_destroy(weights);
}

PROPERTY(packed_weights_stay_small, packs_to_the_formats_size, 12, 1, .defaults_only = true)

/* ---- Small floats ---- */

/* A channel for each code, with that code among zeros. */
static void keeps_every_code(const test_case *test) {
    enum { DEPTH = 32 };
    const amx_format format = (amx_format)test->variant;
    const size_t n = format == AMX_FORMAT_F16 ? 2048 : 256, m = test->threads == 1 ? 1 : 9;
    amx_plain_weights plain = {.format = format, .n = n, .k = DEPTH, .stride = DEPTH};
    plain.values = memset(GUARDED(uint16_t, n * DEPTH), 0, n * DEPTH * sizeof(uint16_t));
    if (format == AMX_FORMAT_NVFP4) {
        plain.scales = GUARDED(uint8_t, 2 * n);
    }
    for (size_t code = 0; code < n; code++) {
        const size_t at = code * DEPTH + place_of(code);
        if (format == AMX_FORMAT_F16) { /* those that BF16 holds too */
            ((uint16_t *)plain.values)[at] = (uint16_t)(code << 5);
        } else if (format == AMX_FORMAT_NVFP4) {
            ((uint8_t *)plain.values)[at / 2] = (uint8_t)((1 + code % 15) << at % 2 * 4);
            memset((uint8_t *)plain.scales + 2 * code, (int)code, 2);
        } else {
            ((uint8_t *)plain.values)[at] = (uint8_t)code;
        }
    }
    const amx_matrix ones = matrix_new(AMX_BF16, m, DEPTH), wide = matrix_new(AMX_F32, n, DEPTH);
    matrix_fill(&ones, 1);
    const test_output out = output_new(AMX_F32, m, n);
    amx_weights *weights = pack(test->engine, &plain);
    amx_matmul *plan = plan_matmul(test->engine, weights, m, AMX_BF16);
    run_matmul(test, plan, &(amx_input){.data = ones.data, .stride = ones.stride}, weights,
               &out.output);
    require_ok(amx_rows_dequantize(test->engine, &plain, &wide, NULL));
    for (size_t code = 0; code < n; code++) {
        const double wanted = weight_value(&plain, code, place_of(code));
        const double got[] = {matrix_get(&out.matrix, m - 1, code),
                              matrix_get(&wide, code, place_of(code))};
        for (size_t i = 0; i < COUNT(got); i++) {
            if (isnan(wanted) ? !isnan(got[i]) : got[i] != wanted) {
                fail_case("code %zu gives %g, not %g", code, got[i], wanted);
            }
        }
    }
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
}

#define EVERY_CODE(name, format)                                                                   \
    PROPERTY(name, keeps_every_code, 2, 1, .variant = (format), .defaults_only = true)

EVERY_CODE(every_half, AMX_FORMAT_F16)
EVERY_CODE(every_e4m3, AMX_FORMAT_FP8)
EVERY_CODE(every_nvfp4_scale, AMX_FORMAT_NVFP4)
EVERY_CODE(every_byte, AMX_FORMAT_INT8)

/* Each code, and each tie between two, quantises as IEEE 754 says. */
TEST(small_floats_round_to_nearest_even) {
    for (unsigned code = 0; code < 0x7bff + 0x7e; code++) {
        const bool half = code < 0x7bff;
        const unsigned low = half ? code : code - 0x7bff;
        double (*value)(unsigned) = half ? half_value : e4m3_value;
        const float middle = (float)(value(low) + value(low + 1)) / 2;
        const float source[] = {(float)value(low), nextafterf(middle, 0), middle,
                                nextafterf(middle, INFINITY)};
        const unsigned wanted[] = {low, low, low + low % 2, low + 1};
        uint16_t got[COUNT(source)];
        const amx_plain_weights plain = {
            .format = half ? AMX_FORMAT_F16 : AMX_FORMAT_FP8, .n = 1, .k = 4, .values = got};
        require_ok(amx_weights_quantize(source, 0, &plain));
        for (size_t i = 0; i < COUNT(source); i++) {
            assert_int_equal(half ? got[i] : ((const uint8_t *)got)[i], wanted[i]);
        }
    }
    uint16_t half;
    const amx_plain_weights one = {.format = AMX_FORMAT_F16, .n = 1, .k = 1, .values = &half};
    require(amx_weights_quantize(&(float){7e4F}, 0, &one) == AMX_ERROR_ARGUMENT);
    require(strstr(amx_last_error(), "too large"));
}

/* ---- Sparsity ---- */

static void prunes_and_packs(const test_case *test) {
    enum { N = 3, K = 6720 }; /* whole runs of any length, and whole steps */
    amx_plain_weights plain = weights_new(one_in(2) ? AMX_FORMAT_BF16 : AMX_FORMAT_S8, N, K);
    const amx_matrix source = matrix_random(AMX_F32, N, K);
    require_ok(amx_weights_quantize(source.data, source.stride, &plain));
    const reference dense = weights_values(&plain);
    const size_t run = plain.sparsity = random_sparsity();
    amx_weights *weights;
    require(amx_weights_pack(test->engine, &plain, &weights) == AMX_ERROR_ARGUMENT);
    require(strstr(amx_last_error(), "sparse: in channel 0"));

    require_ok(amx_weights_quantize(source.data, source.stride, &plain));
    for (size_t i = 0; i < (size_t)N * K; i += 7) {
        const size_t n = i / K, k = i % K;
        size_t smaller = 0;
        for (size_t other = k / run * run; other < (k / run + 1) * run; other++) {
            smaller += fabs(matrix_get(&source, n, other)) < fabs(matrix_get(&source, n, k));
        }
        require(weight_value(&plain, n, k) == (smaller < 2 ? 0 : dense.at[i].value));
    }
    weights = pack(test->engine, &plain);
    const size_t bits = amx_format_describe(plain.format).bits;
    const size_t least = 32 * (K / run * (run - 2) * bits + K) / 8;
    const size_t bytes = amx_weights_region(weights).bytes;
    require(bytes >= least && bytes <= least + least / 100);
    amx_weights_destroy(weights);
}

PROPERTY(sparse_weights_keep_the_largest, prunes_and_packs, 3, 1, .defaults_only = true,
         .untuned = true)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mxfp4_value_dequantized),
        cmocka_unit_test(every_mxfp4_value_multiplied),
        cmocka_unit_test(quantizing_stays_within_half_a_step),
        cmocka_unit_test(packed_weights_stay_small),
        cmocka_unit_test(every_half),
        cmocka_unit_test(every_e4m3),
        cmocka_unit_test(every_nvfp4_scale),
        cmocka_unit_test(every_byte),
        cmocka_unit_test(small_floats_round_to_nearest_even),
        cmocka_unit_test(sparse_weights_keep_the_largest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

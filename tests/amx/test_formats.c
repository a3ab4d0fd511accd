/* Quantising into the plain formats, and what every MXFP4 code stands for. */
#include "support/guard.h"
#include "support/operands.h"
#include "support/random.h"
#include "support/weights.h"

#include <float.h>
#include <math.h>

enum { SCALES = 256, CODES = 16, CHANNELS = SCALES * CODES, MX_GROUP = 32 };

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
    case AMX_FORMAT_S8:
        return range.peak / 127 * 0.5001;
    case AMX_FORMAT_INT4: /* a scale rounded to BF16 moves the grid's end by up to 15 / 256 steps */
        return (plain->zeros ? (range.highest - range.lowest) / 15 : range.peak / 7) * 0.56;
    default:
        return mxfp4_error(value, range.peak);
    }
}

TEST(quantizing_stays_within_half_a_step) {
    for (size_t number = 0; number < native_or_emulated(400, 10); number++) {
        begin_case("quantize", number);
        const size_t channels = random_size(12), depth = random_size(300);
        const amx_plain_weights plain = weights_new((amx_format)(number % 5), channels, depth);
        const amx_matrix source = matrix_new(AMX_F32, channels, depth);
        for (size_t n = 0; n < channels; n++) { /* rows of any size, zero and one-sided too */
            const double size = one_in(8) ? 0 : ldexp(1.3, (int)random_between(0, 60) - 30);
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
    const size_t bits[] = {[AMX_FORMAT_BF16] = 16,
                           [AMX_FORMAT_F32] = 32,
                           [AMX_FORMAT_S8] = 8,
                           [AMX_FORMAT_INT4] = 4,
                           [AMX_FORMAT_MXFP4] = 4};
    const amx_format format = random_format(test->engine);
    const amx_plain_weights plain = weights_random(format, N, K);
    amx_weights *weights = pack(test->engine, &plain);
    const size_t bytes = amx_weights_region(weights).bytes, values = bits[format] * N * K / 8;
    require(bytes >= values && bytes <= values + values / 3);
    amx_weights_destroy(weights);
}

PROPERTY(packed_weights_stay_small, packs_to_the_formats_size, 12, 1, .defaults_only = true)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mxfp4_value_dequantized),
        cmocka_unit_test(every_mxfp4_value_multiplied),
        cmocka_unit_test(quantizing_stays_within_half_a_step),
        cmocka_unit_test(packed_weights_stay_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

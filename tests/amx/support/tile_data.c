#include "tile_data.h"
#include "check.h"
#include "random.h"

#include <math.h>

bool is_float_product(amx_dot_type type) { return type == AMX_DOT_BF16 || type == AMX_DOT_FP16; }

/* Ranges of biased exponents. */
typedef struct {
    unsigned lowest, highest;
    unsigned lowest_sum, highest_sum;
} value_range;

static const value_range BF16_RANGES[] = {
    {122, 129, 120, 132}, /* sums that round and cancel */
    {100, 150, 90, 160},  /* terms that vanish beside the sum */
    {50, 66, 0, 4},       /* products about the least normal */
    {63, 65, 0, 2},       /* the same, closely */
    {188, 192, 250, 254}, /* products about the greatest */
    {0, 1, 0, 1},         /* denormals */
    {0, 254, 0, 254},
};
static const value_range FP16_RANGES[] = {
    {12, 17, 120, 132}, {0, 2, 80, 105}, {0, 1, 0, 1}, {28, 30, 150, 160}, {0, 30, 0, 254}};

typedef struct {
    bool powers_of_two; /* which make ties */
    size_t zero_one_in, special_one_in;
} value_mix;

static uint32_t random_value(unsigned exponent_bits, unsigned fraction_bits, unsigned lowest,
                             unsigned highest, const value_mix *mix) {
    const uint64_t bits = random_bits();
    uint32_t exponent = lowest + (uint32_t)(bits >> 48) % (highest - lowest + 1);
    uint32_t fraction = mix->powers_of_two ? 0 : (uint32_t)bits & ((1U << fraction_bits) - 1);
    if (one_in(mix->zero_one_in)) {
        exponent = 0;
        fraction = bits >> 40 & 1 ? fraction : 0;
    } else if (one_in(mix->special_one_in)) {
        exponent = (1U << exponent_bits) - 1;
        fraction = bits >> 40 & 3 ? 0 : fraction;
    }
    return (uint32_t)(bits >> 41 & 1) << (exponent_bits + fraction_bits) |
           exponent << fraction_bits | fraction;
}

static void random_float_data(amx_dot_type type, product_data *data) {
    const value_range range = type == AMX_DOT_BF16
                                  ? BF16_RANGES[random_between(0, COUNT(BF16_RANGES) - 1)]
                                  : FP16_RANGES[random_between(0, COUNT(FP16_RANGES) - 1)];
    value_mix mix = {.powers_of_two = one_in(3)};
    mix.zero_one_in = (size_t)PICK(2, 20, 1000000);
    mix.special_one_in = (size_t)PICK(100, 1000000, 1000000);
    const unsigned exponent_bits = type == AMX_DOT_BF16 ? 8 : 5;
    /* Against huge values, a denormal that is not read as zero shows. */
    const value_range right =
        type == AMX_DOT_BF16 && range.highest == 1 ? (value_range){240, 254, 0, 0} : range;
    for (size_t row = 0; row < AMX_TILE_ROWS; row++) {
        for (size_t i = 0; i < COUNT(data->a.halves[0]); i++) {
            data->a.halves[row][i] = (uint16_t)random_value(exponent_bits, 15 - exponent_bits,
                                                            range.lowest, range.highest, &mix);
            data->b.halves[row][i] = (uint16_t)random_value(exponent_bits, 15 - exponent_bits,
                                                            right.lowest, right.highest, &mix);
        }
        for (size_t i = 0; i < COUNT(data->c.words[0]); i++) {
            data->c.words[row][i] = random_value(8, 23, range.lowest_sum, range.highest_sum, &mix);
        }
    }
}

void random_product_data(amx_dot_type type, product_data *data) {
    if (is_float_product(type)) {
        random_float_data(type, data);
        return;
    }
    random_bytes(data, sizeof *data);
    if (one_in(4)) { /* extreme bytes, and sums that wrap */
        memset(&data->a, PICK(0x7f, 0x80, 0xff), sizeof data->a);
        memset(&data->b, PICK(0x7f, 0x80, 0xff), sizeof data->b);
        data->c.words[0][0] = one_in(2) ? 0x7fffffffU : 0x80000000U;
    }
}

amx_tile_config random_product_config(void) {
    const size_t least = one_in(4) ? AMX_TILE_ROWS : 1;
    const uint8_t m = (uint8_t)random_between(least, AMX_TILE_ROWS);
    const uint8_t n = (uint8_t)random_between(least, AMX_TILE_ROWS);
    const uint8_t k = (uint8_t)random_between(least, AMX_TILE_ROWS);
    return (amx_tile_config){.palette = 1, .rows = {m, m, k}, .row_bytes = {4 * n, 4 * k, 4 * n}};
}

void require_same_tile(const tile_data *got, const tile_data *expected, bool as_floats) {
    for (size_t row = 0; row < AMX_TILE_ROWS; row++) {
        for (size_t i = 0; i < COUNT(got->words[0]); i++) {
            if (got->words[row][i] != expected->words[row][i] &&
                !(as_floats && isnan(got->floats[row][i]) && isnan(expected->floats[row][i]))) {
                fail_case("row %zu, element %zu of the model's tile is %#010x, not %#010x", row, i,
                          got->words[row][i], expected->words[row][i]);
            }
        }
    }
}

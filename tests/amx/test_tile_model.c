/* The tile model against the instruction set's definition, written out in scalar C. */
#include "support/check.h"
#include "support/guard.h"
#include "support/random.h"
#include "support/tile_data.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <xmmintrin.h>

#define HERE ((amx_site){__FILE__, __LINE__})

enum { C, A, B };

static const amx_tile_config FULL = {.palette = 1, .row_bytes = {64, 64, 64}, .rows = {16, 16, 16}};

static float flush(float x) { return fabsf(x) < FLT_MIN ? copysignf(0, x) : x; }

/* x86 calls a result denormal if it is so after rounding to 24 bits with no limit on the exponent.
 * Scaling up a tiny case lifts that limit. */
static float fused(float a, float b, float c) {
    const float sum = fmaf(a, b, c);
    if (fabsf(sum) != FLT_MIN) {
        return flush(sum);
    }
    const float scaled =
        fabsf(a) < fabsf(b) ? fmaf(a * 0x1p30F, b, c * 0x1p30F) : fmaf(a, b * 0x1p30F, c * 0x1p30F);
    return fabsf(scaled) < FLT_MIN * 0x1p30F ? copysignf(0, sum) : sum;
}

static float half_value(amx_dot_type type, uint16_t half) {
    if (type == AMX_DOT_BF16) {
        return flush(amx_bf16_to_float(half));
    }
    const int exponent = half >> 10 & 31, fraction = half & 1023;
    const float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? ldexpf((float)fraction, -24)
                                       : ldexpf((float)(1024 + fraction), exponent - 25);
    return half >> 15 ? -size : size;
}

static void define_float(amx_dot_type type, product_data *data, size_t m, size_t n, size_t depth) {
    float sums[2] = {0, 0};
    for (size_t k = 0; k < 2 * depth; k++) {
        sums[k % 2] = fused(half_value(type, data->a.halves[m][k]),
                            half_value(type, data->b.halves[k / 2][2 * n + k % 2]), sums[k % 2]);
    }
    data->c.floats[m][n] = flush(flush(data->c.floats[m][n]) + flush(sums[0] + sums[1]));
}

static int byte_value(uint8_t byte, bool is_signed) {
    return is_signed && byte > 127 ? byte - 256 : byte;
}

static void define_integer(amx_dot_type type, product_data *data, size_t m, size_t n,
                           size_t depth) {
    for (size_t k = 0; k < 4 * depth; k++) {
        const int left = byte_value(data->a.bytes[m][k], type == AMX_DOT_SS || type == AMX_DOT_SU);
        const int right = byte_value(data->b.bytes[k / 4][4 * n + k % 4],
                                     type == AMX_DOT_SS || type == AMX_DOT_US);
        data->c.words[m][n] += (uint32_t)(left * right);
    }
}

static tile_data multiply_on_model(amx_dot_type type, const amx_tile_config *config,
                                   const product_data *data) {
    tile_data result = data->c;
    amx_model_configure(HERE, config);
    amx_model_load(HERE, C, &data->c, 64, false);
    amx_model_load(HERE, A, &data->a, 64, false);
    amx_model_load(HERE, B, &data->b, 64, true);
    amx_model_dot(HERE, type, C, A, B);
    amx_model_store(HERE, C, &result, 64);
    amx_model_release(HERE);
    return result;
}

TEST(products_follow_the_definition_under_any_mxcsr) {
    /* The default; down, up and to zero; flushing; and every exception unmasked. */
    const unsigned modes[] = {0x1f80, 0x3f80, 0x5f80, 0x7f80, 0x9fc0, 0x0000};
    for (size_t number = 0; number < native_or_emulated(6000, 30); number++) {
        begin_case("product", number);
        const amx_dot_type type = number % 2 ? AMX_DOT_BF16 : (amx_dot_type)(number / 2 % 6);
        const amx_tile_config config = random_product_config();
        product_data data;
        random_product_data(type, &data);

        const unsigned saved = _mm_getcsr(), mode = modes[random_between(0, COUNT(modes) - 1)];
        describe("type=%d mxcsr=%#x", type, mode);
        _mm_setcsr(mode);
        const tile_data got = multiply_on_model(type, &config, &data);
        const unsigned after = _mm_getcsr();
        _mm_setcsr(saved);
        require(after == mode);
        require(amx_model_take_fault() == AMX_FAULT_NONE);

        for (size_t m = 0; m < config.rows[C]; m++) {
            for (size_t n = 0; n < config.row_bytes[C] / 4U; n++) {
                (is_float_product(type) ? define_float : define_integer)(type, &data, m, n,
                                                                         config.rows[B]);
            }
        }
        require_same_tile(&got, &data.c, is_float_product(type));
    }
}

/* The even sum a0 * b0 + a1 * b1. */
static float two_steps(float a0, float b0, float a1, float b1) {
    product_data data = {0};
    data.a.halves[0][0] = amx_bf16_from_float(a0);
    data.b.halves[0][0] = amx_bf16_from_float(b0);
    data.a.halves[0][2] = amx_bf16_from_float(a1);
    data.b.halves[1][0] = amx_bf16_from_float(b1);
    return multiply_on_model(AMX_DOT_BF16, &FULL, &data).floats[0][0];
}

TEST(products_are_not_rounded_before_they_are_added) {
    begin_case("fused", 0);
    require(two_steps(-0x1p64F, 0x1p63F, 0x1p64F, 0x1p64F) == 0x1p127F);
    require(two_steps(0x1p-63F, 0x1p-63F, 0x1p-70F, 0x1p-70F) == 0x1p-126F + 0x1p-140F);
    require(two_steps(0x1p-63F, 0x1p-63F, -0x1p-75F, 0x1p-75F) == 0);
    require(two_steps(0x1p-63F, 0x1p-63F, -0x1p-76F, 0x1p-76F) == 0x1p-126F);
}

TEST(transfers_touch_only_the_configured_bytes) {
    for (size_t number = 0; number < native_or_emulated(200, 10); number++) {
        begin_case("transfer", number);
        const amx_tile_config config = random_product_config();
        const size_t rows = config.rows[C], bytes = config.row_bytes[C];
        const size_t stride = bytes + random_between(0, 9), last = (rows - 1) * stride;
        uint8_t *from = GUARDED(uint8_t, last + bytes), *to = GUARDED(uint8_t, last + bytes);
        random_bytes(from, last + bytes);
        amx_model_configure(HERE, &config);
        amx_model_load(HERE, C, from + last, -(ptrdiff_t)stride, false);
        amx_model_store(HERE, C, to, (ptrdiff_t)stride);
        for (size_t row = 0; row < rows; row++) {
            require(memcmp(to + row * stride, from + last - row * stride, bytes) == 0);
            require(row + 1 == rows || is_poison(to + row * stride + bytes, stride - bytes));
        }
        guard_finish();
    }
}

static void *zero_a_tile(void *fault) {
    *(amx_fault *)fault = amx_model_zero(HERE, C);
    return NULL;
}

TEST(each_thread_has_its_own_tiles_and_first_fault) {
    begin_case("threads", 0);
    require(amx_model_configure(HERE, &FULL) == AMX_FAULT_NONE);
    amx_fault elsewhere = AMX_FAULT_NONE;
    pthread_t thread;
    require(pthread_create(&thread, NULL, zero_a_tile, &elsewhere) == 0);
    pthread_join(thread, NULL);
    require(elsewhere == AMX_FAULT_NO_CONFIG);
    require(amx_model_take_fault() == AMX_FAULT_NONE);

    require(amx_model_dot(HERE, AMX_DOT_US, C, A, A) == AMX_FAULT_TILE_TWICE);
    require(amx_model_zero(HERE, AMX_TILES) == AMX_FAULT_EMPTY_TILE);
    require(amx_model_take_fault() == AMX_FAULT_TILE_TWICE);
    require(amx_model_take_fault() == AMX_FAULT_NONE);
}

typedef struct {
    size_t count;
    amx_event last;
    bool allow;
} event_log;

static bool record(void *context, const amx_event *event) {
    event_log *log = context;
    log->count++;
    log->last = *event;
    return log->allow;
}

TEST(an_observer_sees_events_and_can_stop_the_data) {
    for (size_t skip_arithmetic = 0; skip_arithmetic < 2; skip_arithmetic++) {
        begin_case("observer", skip_arithmetic);
        event_log log = {.allow = skip_arithmetic};
        uint8_t *nothing = guard_alloc(0, 1);
        amx_model_observe(&(amx_observer){record, &log, skip_arithmetic, 0});
        amx_model_configure(HERE, &FULL);
        amx_model_store(HERE, A, nothing, 64);
        amx_model_load((amx_site){"kernel.c", 7}, B, nothing, 128, true);
        amx_model_observe(NULL);
        amx_model_release(HERE);
        require(log.count == 3 && log.last.kind == AMX_EVENT_TILE_LOAD && log.last.tile == B);
        require(log.last.address == nothing && log.last.stride == 128 && log.last.streaming);
        require(log.last.rows == 16 && log.last.bytes == 64 && log.last.site.line == 7);
        guard_finish();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_follow_the_definition_under_any_mxcsr),
        cmocka_unit_test(products_are_not_rounded_before_they_are_added),
        cmocka_unit_test(transfers_touch_only_the_configured_bytes),
        cmocka_unit_test(each_thread_has_its_own_tiles_and_first_fault),
        cmocka_unit_test(an_observer_sees_events_and_can_stop_the_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

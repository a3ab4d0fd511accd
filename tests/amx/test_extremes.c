/* What docs/library.md says of NaN, infinities, subnormals and extreme scales, in every format. */
#include "support/guard.h"
#include "support/operands.h"
#include "support/random.h"
#include "support/weights.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    amx_matrix x, source; /* activations, and FP32 weights */
    amx_plain_weights plain;
    amx_norm norm;
} layer;

static void scale(const amx_matrix *matrix, int exponent) {
    for (size_t at = 0; at < matrix->rows * matrix->columns; at++) {
        const size_t row = at / matrix->columns, column = at % matrix->columns;
        matrix_set(matrix, row, column, ldexp(matrix_get(matrix, row, column), exponent));
    }
}

/* From 1/4 to 1, so that scaling loses no bit. */
static amx_matrix positive(amx_type type, size_t rows, size_t columns) {
    const amx_matrix matrix = matrix_new(type, rows, columns);
    for (size_t at = 0; at < rows * columns; at++) {
        matrix_set(&matrix, at / columns, at % columns, 0.625 + 0.375 * random_float());
    }
    return matrix;
}

/* FP16 weights have a narrow range, so tests that scale the weights do without them. */
static layer random_layer(const test_case *test, bool scaled) {
    const size_t m = (size_t)PICK(2, 3, 18), n = random_between(2, 34), k = random_between(2, 140);
    layer made = {.x = positive(random_float_type(), m, k)};
    made.source = positive(AMX_F32, n, k);
    do {
        made.plain = weights_new(random_format(test->engine), n, k);
    } while (scaled && made.plain.format == AMX_FORMAT_F16);
    made.plain.bias = NULL;
    describe("format %d, %s, %zu x %zu x %zu", made.plain.format, amx_type_name(made.x.type), m, n,
             k);
    return made;
}

static amx_status quantize(const layer *l) {
    return amx_weights_quantize(l->source.data, l->source.stride, &l->plain);
}

static amx_matrix multiply(const test_case *test, const layer *l) {
    require_ok(quantize(l));
    const amx_matrix out = matrix_new(AMX_F32, l->x.rows, l->plain.n);
    amx_weights *weights = pack(test->engine, &l->plain);
    amx_matmul *plan = plan_matmul(test->engine, weights, out.rows, l->x.type);
    run_matmul(test, plan, &(amx_input){.data = l->x.data, .stride = l->x.stride, .norm = l->norm},
               weights, &(amx_output){.type = AMX_F32, .data = out.data, .stride = out.stride});
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
    return out;
}

/* That row or column is not finite, and the others are as they were, times 2^exponent. */
static void require_like(const amx_matrix *got, const amx_matrix *before, int exponent, size_t row,
                         size_t column) {
    for (size_t at = 0; at < got->rows * got->columns; at++) {
        const size_t r = at / got->columns, c = at % got->columns;
        const double value = matrix_get(got, r, c), was = ldexp(matrix_get(before, r, c), exponent);
        /* An unusual value may send its neighbours down a path that rounds otherwise. */
        if (r == row || c == column ? isfinite(value)
                                    : !(fabs(value - was) <= 0x1p-7 * fabs(was))) {
            fail_case("output[%zu][%zu] is %g, and was %g", r, c, value, was);
        }
    }
}

static double not_finite(void) {
    const double value = one_in(2) ? NAN : one_in(2) ? INFINITY : -INFINITY;
    describe("%g", value);
    return value;
}

static void an_activation_spoils_its_row(const test_case *test) {
    layer l = random_layer(test, false);
    if (one_in(3)) {
        l.norm = (amx_norm){.kind = (amx_norm_kind)PICK(AMX_NORM_RMS, AMX_NORM_LAYER),
                            .weight = random_floats(l.x.columns, 1, 0.5F),
                            .bias = random_floats(l.x.columns, 4, 0),
                            .epsilon = 1e-5F};
    }
    const amx_matrix before = multiply(test, &l);
    const size_t row = random_between(0, l.x.rows - 1), depth = random_between(0, l.x.columns - 1);
    matrix_set(&l.x, row, depth, not_finite());
    const amx_matrix after = multiply(test, &l);
    require_like(&after, &before, 0, row, SIZE_MAX);
}

static void a_weight_is_refused_or_spoils_its_channel(const test_case *test) {
    const layer l = random_layer(test, false);
    const amx_matrix before = multiply(test, &l);
    const size_t channel = random_between(0, l.plain.n - 1);
    const size_t depth = random_between(0, l.plain.k - 1);
    matrix_set(&l.source, channel, depth, not_finite());
    if (quantize(&l) == AMX_OK) {
        const amx_matrix after = multiply(test, &l);
        require_like(&after, &before, 0, SIZE_MAX, channel);
    } else {
        require(strstr(amx_last_error(), "not finite"));
    }
}

static void powers_of_two_carry_through(const test_case *test) {
    const int of_x = PICK(-100, -50, 0, 50, 100);
    const int of_weights = abs(of_x) == 100 ? PICK(0, -of_x) : PICK(-50, 50);
    const layer l = random_layer(test, of_weights != 0);
    const amx_matrix before = multiply(test, &l);
    describe("2^%d and 2^%d", of_x, of_weights);
    scale(&l.x, of_x);
    scale(&l.source, of_weights);
    const amx_matrix after = multiply(test, &l);
    require_like(&after, &before, of_x + of_weights, SIZE_MAX, SIZE_MAX);
}

static void tiny_stays_tiny_and_huge_overflows(const test_case *test) {
    const int kind = PICK(0, 1, 2, 3), tiny = PICK(-120, -126, -130, -145, -200);
    const layer l = random_layer(test, kind == 3);
    describe("kind %d, 2^%d", kind, tiny);
    scale(&l.x, kind == 3 ? 70 : kind == 1 ? 0 : tiny);
    scale(&l.source, kind == 3 ? 70 : kind == 0 ? 0 : tiny);
    const amx_matrix out = multiply(test, &l);
    for (size_t at = 0; at < out.rows * out.columns; at++) {
        const double value = matrix_get(&out, at / out.columns, at % out.columns);
        if (kind == 3 ? isfinite(value) : !(fabs(value) <= ldexp(2.0 * (double)l.plain.k, tiny))) {
            fail_case("output %zu is %g", at, value);
        }
    }
}

static void a_norm_that_overflows_gives_its_bias(const test_case *test) {
    const amx_matrix x = positive(AMX_F32, 2, 40), out = matrix_new(AMX_F32, 2, 40);
    const amx_norm norm = {.kind = AMX_NORM_RMS,
                           .weight = random_floats(40, 1, 0),
                           .bias = random_floats(40, 3, 0),
                           .epsilon = 1e-5F};
    scale(&x, 70);
    require_ok(amx_rows_convert(test->engine, &x, &norm, &out, NULL, NULL));
    require_all("output", &out, 3);
}

typedef struct {
    amx_attention *plan;
    amx_attention_input input;
    amx_output output;
} attention_call;

static amx_status call_attention(void *context, const amx_team *team) {
    attention_call *call = context;
    return amx_attention_run(call->plan, &call->input, &call->output, team);
}

/* Every value is 1, and so is any mean of them. Query 0 is a NaN, and scores reach 2^24. */
static void attention_survives_large_scores(const test_case *test) {
    const size_t tokens = (size_t)PICK(2, 35), keys = tokens + random_between(0, 70), size = 32;
    const amx_matrix queries = matrix_random(AMX_BF16, tokens, size);
    const amx_matrix stored = matrix_random(AMX_BF16, keys, size);
    const amx_matrix out = matrix_new(AMX_F32, tokens, size);
    const int exponent = PICK(-130, 5, 11);
    describe("%zu of %zu tokens, 2^%d", tokens, keys, exponent);
    scale(&queries, exponent);
    scale(&stored, exponent);
    matrix_set(&queries, 0, 3, NAN);
    amx_kv_cache *cache;
    require_ok(amx_kv_cache_create(
        test->engine,
        &(amx_kv_shape){.batch = 1, .kv_heads = 1, .head_dim = size, .capacity = keys}, &cache));
    require_ok(amx_kv_cache_write(cache, AMX_KEYS, 0, &stored, NULL));
    matrix_fill(&stored, 1);
    require_ok(amx_kv_cache_write(cache, AMX_VALUES, 0, &stored, NULL));
    attention_call call = {
        .input = {queries.data, queries.stride, .position = keys - tokens, .cache = cache},
        .output = {.type = AMX_F32, .data = out.data, .stride = out.stride}};
    const amx_attention_desc desc = {.heads = 1, .tokens = tokens, .causal = one_in(2)};
    require_ok(amx_attention_create(test->engine, cache, &desc, &call.plan));
    run_on_team(test, call_attention, &call);
    amx_attention_destroy(call.plan);
    amx_kv_cache_destroy(cache);
    require_like(&out, &stored, 0, 0, SIZE_MAX);
}

PROPERTY(activations, an_activation_spoils_its_row, 40, 5, .defaults_only = true)
PROPERTY(weights, a_weight_is_refused_or_spoils_its_channel, 30, 3, .defaults_only = true)
PROPERTY(scales, powers_of_two_carry_through, 40, 3, .defaults_only = true)
PROPERTY(ends_of_the_range, tiny_stays_tiny_and_huge_overflows, 60, 5, .defaults_only = true)
PROPERTY(norm, a_norm_that_overflows_gives_its_bias, 1, 1, .defaults_only = true)
PROPERTY(scores, attention_survives_large_scores, 12, 2, .defaults_only = true)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(activations),       cmocka_unit_test(weights), cmocka_unit_test(scales),
        cmocka_unit_test(ends_of_the_range), cmocka_unit_test(norm),    cmocka_unit_test(scores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

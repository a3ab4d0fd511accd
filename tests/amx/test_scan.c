#include "support/engines.h"
#include "support/guard.h"
#include "support/matrix.h"
#include "support/random.h"

#include <math.h>
#include <xmmintrin.h>

enum { VARIANTS = AMX_SCAN_NAIVE + 1 };

typedef struct {
    amx_scan_desc desc;
    amx_scan *plan;
    amx_scan_operands in[2];
    amx_matrix gate, out;
} scan_call;

static amx_status call_scan(void *context, const amx_team *team) {
    const scan_call *call = context;
    return amx_scan_run(call->plan, &call->in[0], call->desc.bidirectional ? &call->in[1] : NULL,
                        call->gate.data ? &call->gate : NULL, &call->out, team);
}

static void run_scan(const test_case *test, scan_call *call) {
    require_ok(amx_scan_create(test->engine, &call->desc, &call->plan));
    run_on_team(test, call_scan, call);
    amx_scan_destroy(call->plan);
}

static amx_scan_operands random_operands(const amx_scan_desc *desc) {
    const size_t rows = desc->batch * desc->tokens, each = desc->state * desc->channels;
    amx_scan_operands in = {0};
    in.u = matrix_random(random_float_type(), rows, desc->channels);
    in.delta = matrix_random(random_float_type(), rows, desc->channels);
    in.b = matrix_random(random_float_type(), rows, desc->state);
    in.c = matrix_random(random_float_type(), rows, desc->state);
    in.a = random_floats(each, -4, 4);
    in.d = one_in(4) ? NULL : random_floats(desc->channels, 0, 1);
    /* Out to both ends of the softplus. */
    in.delta_bias = one_in(4) ? NULL : random_floats(desc->channels, -1, (float)PICK(2, 6, 40));
    in.state_before = one_in(3) ? NULL : random_floats(desc->batch * each, 0, 1);
    in.state_after = one_in(2) ? (float *)in.state_before : GUARDED(float, desc->batch *each);
    return in;
}

static scan_call random_call(amx_scan_desc desc) {
    const size_t rows = desc.batch * desc.tokens;
    describe("%s: %zu x %zu tokens, %zu channels, state %zu%s", amx_scan_variant_name(desc.variant),
             desc.batch, desc.tokens, desc.channels, desc.state,
             desc.bidirectional ? ", both ways" : "");
    scan_call call = {.desc = desc};
    call.in[0] = random_operands(&desc);
    call.in[1] = random_operands(&desc);
    call.gate = matrix_random(random_float_type(), rows, desc.channels);
    call.out = matrix_new(random_float_type(), rows, desc.channels);
    return call;
}

/* Adds one channel of one direction to `y`, and leaves its last state in `states`. */
static void follow(const amx_scan_desc *desc, const amx_scan_operands *in, bool backward,
                   size_t sequence, size_t i, const reference *y, const reference *states) {
    approx *h[AMX_MAX_SCAN_STATE];
    for (size_t n = 0; n < desc->state; n++) {
        h[n] = reference_at(states, sequence * desc->state + n, i);
        h[n]->value = in->state_before ? in->state_before[h[n] - states->at] : 0;
    }
    for (size_t t = 0; t < desc->tokens; t++) {
        const size_t row = sequence * desc->tokens + (backward ? desc->tokens - 1 - t : t);
        const double x = matrix_get(&in->delta, row, i) + (in->delta_bias ? in->delta_bias[i] : 0);
        const double size = log1p(exp(x));
        const approx step = {size, size * (1e-6 + 2e-7 * fabs(x))};
        const approx u = {matrix_get(&in->u, row, i), 0}, push = approx_multiply(step, u);
        approx sum = approx_multiply((approx){in->d ? in->d[i] : 0, 0}, u);
        for (size_t n = 0; n < desc->state; n++) {
            const double a = in->a[n * desc->channels + i], decay = exp(size * a);
            const approx kept = {decay, decay * (5e-7 + 2 * step.error * fabs(a)) + 1e-37};
            *h[n] = approx_add(approx_multiply(kept, *h[n]),
                               approx_multiply(push, (approx){matrix_get(&in->b, row, n), 0}));
            sum = approx_add(sum, approx_multiply(*h[n], (approx){matrix_get(&in->c, row, n), 0}));
        }
        *reference_at(y, row, i) = approx_add(*reference_at(y, row, i), sum);
    }
}

static void check_scan(const test_case *test, scan_call *call) {
    const amx_scan_desc *desc = &call->desc;
    const reference y = reference_new(call->out.rows, desc->channels);
    reference states[2];
    for (size_t way = 0; way <= desc->bidirectional; way++) {
        states[way] = reference_new(desc->batch * desc->state, desc->channels);
        for (size_t at = 0; at < desc->batch * desc->channels; at++) {
            follow(desc, &call->in[way], way, at / desc->channels, at % desc->channels, &y,
                   &states[way]);
        }
    }
    if (call->gate.data) {
        const reference gate = matrix_values(&call->gate);
        reference_activate(&gate, AMX_ACTIVATION_SILU);
        reference_combine(&y, approx_multiply, &gate);
    }
    run_scan(test, call);
    require_matrix("output", &call->out, &y);
    for (size_t way = 0; way <= desc->bidirectional; way++) {
        const amx_matrix after = {AMX_F32, call->in[way].state_after, states[way].rows,
                                  desc->channels, 0};
        if (after.data) {
            require_matrix("state", &after, &states[way]);
        }
    }
}

static void scan_is_right(const test_case *test) {
    amx_scan_desc desc = {.variant = one_in(2) ? 0 : (amx_scan_variant)random_between(1, 3)};
    const bool wide = one_in(2);
    desc.batch = random_between(1, 2);
    desc.tokens = random_size(wide ? 5 : 70);
    desc.channels = random_size(wide ? 150 : 20);
    desc.state = one_in(2) ? 16 : random_size(35);
    desc.bidirectional = one_in(2);
    scan_call call = random_call(desc);
    call.out = one_in(5) ? call.gate : one_in(5) ? call.in[one_in(2)].u : call.out;
    call.gate.data = one_in(4) ? NULL : call.gate.data;
    check_scan(test, &call);
}

/* Large enough for the operator to open its own region. */
static void large_scan_is_right(const test_case *test) {
    scan_call call = random_call((amx_scan_desc){2, 34, 83, 3, .bidirectional = true});
    check_scan(test, &call);
    call = random_call((amx_scan_desc){.batch = 1, 2, 33, AMX_MAX_SCAN_STATE});
    check_scan(test, &call);
}

static amx_matrix one_row(amx_matrix matrix, size_t row) {
    return (amx_matrix){matrix.type, matrix_at(&matrix, row, 0), 1, matrix.columns, 0};
}

static void steps_give_the_whole_scan(const test_case *test) {
    scan_call whole = random_call((amx_scan_desc){1, 35, 21, 16, .variant = PICK(0, 0, 1, 2, 3)});
    whole.in[0].state_before = whole.in[0].state_after = NULL;
    run_scan(test, &whole);
    scan_call step = whole;
    step.desc.tokens = 1;
    step.in[0].state_after = GUARDED(float, (size_t)21 * 16);
    for (size_t t = 0; t < whole.desc.tokens; t++) {
        step.in[0].u = one_row(whole.in[0].u, t);
        step.in[0].delta = one_row(whole.in[0].delta, t);
        step.in[0].b = one_row(whole.in[0].b, t);
        step.in[0].c = one_row(whole.in[0].c, t);
        step.gate = one_row(whole.gate, t);
        step.out = matrix_new(whole.out.type, 1, 21);
        run_scan(test, &step);
        step.in[0].state_before = step.in[0].state_after;
        require(!memcmp(step.out.data, matrix_at(&whole.out, t, 0),
                        21 * amx_type_size(whole.out.type)));
    }
}

/* Channel 0 meets a NaN, 1 a step of zero, 2 a huge step, and 3 decays with no input. */
static void extremes_stay_in_their_channel(const test_case *test) {
    enum { TOKENS = 40, CHANNELS = 5, STATE = 4 };
    for (amx_scan_variant variant = 0; amx_scan_variant_name(variant); variant++) {
        scan_call call =
            random_call((amx_scan_desc){1, TOKENS, CHANNELS, STATE, .variant = variant});
        amx_scan_operands *in = &call.in[0];
        float *state = random_floats((size_t)CHANNELS * STATE, 1, 0);
        in->state_before = in->state_after = state;
        in->a = random_floats((size_t)CHANNELS * STATE, -1, 0);
        in->d = in->delta_bias = NULL;
        matrix_fill(&in->b, 1);
        matrix_fill(&in->c, 1);
        call.gate.data = NULL;
        for (size_t t = 0; t < TOKENS; t++) {
            matrix_set(&in->delta, t, 0, t == 7 ? NAN : 0);
            matrix_set(&in->delta, t, 1, -INFINITY);
            matrix_set(&in->delta, t, 2, 0x1p100);
            matrix_set(&in->u, t, 2, 0x1p-100);
            matrix_set(&in->delta, t, 3, 2.25);
            matrix_set(&in->u, t, 3, 0);
        }
        const unsigned control = _mm_getcsr() & ~0x3fU;
        run_scan(test, &call);
        require((_mm_getcsr() & ~0x3fU) == control);
        for (size_t t = 0; t < TOKENS; t++) {
            require(!isnan(matrix_get(&call.out, t, 0)) == (t < 7));
            require(matrix_get(&call.out, t, 1) == STATE);
            require(matrix_get(&call.out, t, 2) == STATE);
            require(isfinite(matrix_get(&call.out, t, 4)));
        }
        require(state[3] == 0); /* exp(-94), a subnormal */
    }
}

static size_t scratch_of(const amx_engine *engine, amx_scan_desc desc) {
    amx_scan *plan;
    require_ok(amx_scan_create(engine, &desc, &plan));
    const size_t bytes = amx_scan_scratch_bytes(plan);
    require(bytes == guard_record.live_bytes);
    amx_scan_destroy(plan);
    return bytes;
}

TEST(scratch_grows_only_where_tensors_are_materialised) {
    amx_engine *engine = begin_plain_case("scratch", AMX_ISA_AUTO);
    for (amx_scan_variant variant = AMX_SCAN_SIMD; variant <= AMX_SCAN_FUSED; variant++) {
        const size_t least = scratch_of(engine, (amx_scan_desc){1, 1, 1, 16, .variant = variant});
        require(least ==
                scratch_of(engine, (amx_scan_desc){8, 1 << 20, 5120, 16, false, variant, {0}}));
        require(least + (size_t)2 * 256 * 4096 ==
                scratch_of(engine, (amx_scan_desc){8, 4096, 5120, 16, true, variant, {0}}));
    }
    const size_t tensor = sizeof(float) * 128 * 512 * 16;
    amx_scan_desc desc = {1, 128, 512, 16, .variant = AMX_SCAN_TWO_STAGE};
    require(scratch_of(engine, desc) / tensor == 1);
    desc.variant = AMX_SCAN_NAIVE;
    require(scratch_of(engine, desc) / tensor == 2);
    amx_engine_destroy(engine);
    guard_finish();
}

TEST(bad_scans_are_refused) {
    amx_engine *engine = begin_plain_case("bad scans", AMX_ISA_AUTO);
    const amx_scan_desc good = {.batch = 1, 3, 8, 4};
    const amx_scan_desc bad[] = {{.batch = 1, 0, 8, 4},
                                 {.batch = 1, 3, 0, 4},
                                 {.batch = 1, 3, 8, 0},
                                 {.batch = 1, 3, 8, AMX_MAX_SCAN_STATE + 1},
                                 {1, 3, 8, 4, .variant = (amx_scan_variant)VARIANTS},
                                 {1, 3, 8, 4, .reserved = {0, 0, 0, 1}}};
    scan_call call = random_call(good);
    for (size_t i = 0; i < COUNT(bad); i++) {
        require_status(amx_scan_create(engine, &bad[i], &call.plan), AMX_ERROR_ARGUMENT);
    }
    require_status(
        amx_scan_create(engine, &(amx_scan_desc){.batch = SIZE_MAX, 2, 8, 4}, &call.plan),
        AMX_ERROR_SIZE);
    require_ok(amx_scan_create(engine, &good, &call.plan));
    for (int fault = 0; fault < 6; fault++) {
        scan_call spoilt = call;
        spoilt.desc.bidirectional = fault == 0;
        spoilt.in[0].a = fault == 1 ? NULL : spoilt.in[0].a;
        spoilt.in[0].b.columns -= fault == 2;
        spoilt.in[0].u.rows -= fault == 3;
        spoilt.gate.rows -= fault == 4;
        spoilt.out.type = fault == 5 ? AMX_U8 : spoilt.out.type;
        require_status(call_scan(&spoilt, NULL), AMX_ERROR_ARGUMENT);
    }
    amx_scan_destroy(call.plan);

    const float *w = call.in[0].a;
    const amx_conv convs[] = {{.width = 2},
                              {.weights = w},
                              {.weights = w, .width = AMX_MAX_CONV_WIDTH + 1},
                              {.weights = w, .width = 2, .tokens = 2}};
    for (size_t i = 0; i < COUNT(convs); i++) {
        require_status(amx_rows_convolve(engine, &call.gate, &convs[i], &call.out, NULL),
                       AMX_ERROR_ARGUMENT);
    }
    require_status(amx_rows_convolve(engine, &call.out, &(amx_conv){.weights = w, .width = 2},
                                     &call.out, NULL),
                   AMX_ERROR_ARGUMENT);
    amx_engine_destroy(engine);
    guard_finish();
}

typedef struct {
    const amx_engine *engine;
    amx_matrix in, out;
    amx_conv conv;
} conv_call;

static amx_status call_conv(void *context, const amx_team *team) {
    const conv_call *call = context;
    return amx_rows_convolve(call->engine, &call->in, &call->conv, &call->out, team);
}

/* The input `back` steps before step t. */
static double earlier(const conv_call *call, size_t sequence, size_t t, size_t back, size_t i) {
    const amx_conv *conv = &call->conv;
    if (back <= t) {
        const size_t token = conv->backward ? conv->tokens - 1 - (t - back) : t - back;
        return matrix_get(&call->in, sequence * conv->tokens + token, i);
    }
    const size_t row = (sequence + 1) * (conv->width - 1) - (back - t);
    return conv->history_before ? conv->history_before[row * call->in.columns + i] : 0;
}

static void convolution_is_right(const test_case *test) {
    const size_t batch = random_between(1, 3), tokens = random_size(12), columns = random_size(70);
    const size_t width = one_in(2) ? 4 : random_size(AMX_MAX_CONV_WIDTH),
                 kept = batch * (width - 1);
    describe("%zu x %zu tokens, %zu channels, width %zu", batch, tokens, columns, width);
    conv_call call = {.engine = test->engine, .conv = {.width = width, .tokens = tokens}};
    amx_conv *conv = &call.conv;
    call.in = matrix_random(random_float_type(), batch * tokens, columns);
    call.out = matrix_new(random_float_type(), batch * tokens, columns);
    conv->weights = random_floats(width * columns, 0, 1);
    conv->bias = one_in(3) ? NULL : random_floats(columns, 0, 1);
    conv->backward = one_in(2);
    conv->activation = random_activation();
    conv->history_before = one_in(3) || !kept ? NULL : random_floats(kept * columns, 0, 1);
    conv->history_after =
        one_in(2) || !kept ? (float *)conv->history_before : GUARDED(float, kept *columns);

    const reference out = reference_new(batch * tokens, columns);
    const reference history = reference_new(kept + !kept, columns);
    for (size_t at = 0; at < out.rows * columns; at++) {
        const size_t i = at % columns, sequence = at / columns / tokens;
        const size_t token = at / columns % tokens, t = conv->backward ? tokens - 1 - token : token;
        out.at[at].value = conv->bias ? conv->bias[i] : 0;
        for (size_t back = width; back-- > 0;) {
            const approx x = {earlier(&call, sequence, t, back, i), 0};
            const approx weight = {conv->weights[(width - 1 - back) * columns + i], 0};
            out.at[at] = approx_add(out.at[at], approx_multiply(x, weight));
            if (t == tokens - 1 && back < width - 1) {
                *reference_at(&history, (sequence + 1) * (width - 1) - 1 - back, i) = x;
            }
        }
    }
    reference_activate(&out, conv->activation);
    run_on_team(test, call_conv, &call);
    require_matrix("output", &call.out, &out);
    if (conv->history_after) {
        require_matrix("history", &(amx_matrix){AMX_F32, conv->history_after, kept, columns, 0},
                       &history);
    }
}

PROPERTY(scan, scan_is_right, 45, 6, .defaults_only = true)
PROPERTY(large_scan, large_scan_is_right, 3, 1, .defaults_only = true)
PROPERTY(one_step_form, steps_give_the_whole_scan, 3, 1, .defaults_only = true)
PROPERTY(extremes, extremes_stay_in_their_channel, 2, 1, .defaults_only = true)
PROPERTY(convolution, convolution_is_right, 60, 6, .defaults_only = true)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scan),
        cmocka_unit_test(large_scan),
        cmocka_unit_test(one_step_form),
        cmocka_unit_test(extremes),
        cmocka_unit_test(convolution),
        cmocka_unit_test(scratch_grows_only_where_tensors_are_materialised),
        cmocka_unit_test(bad_scans_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

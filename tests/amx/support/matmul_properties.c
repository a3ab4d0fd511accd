#include "operands.h"
#include "properties.h"
#include "random.h"
#include "weights.h"

gemm_shape random_shape(void) {
    size_t most[3] = {native_or_emulated(70, 40), native_or_emulated(100, 70), 140};
    if (one_in(3)) {
        const size_t longest = random_between(0, 2);
        for (size_t i = 0; i < 3; i++) {
            most[i] = i == longest ? most[i] * native_or_emulated(8, 3) : most[i] / 3;
        }
    }
    const size_t m = random_size(most[0]), n = random_size(most[1]), k = random_size(most[2]);
    return (gemm_shape){m, n, k};
}

void matmul_of_shape_is_right(const test_case *test, amx_format format, gemm_shape shape) {
    const amx_plain_weights plain = weights_random(format, shape.n, shape.k);
    const test_input in =
        input_random(test->engine, &plain, random_input_type(format), shape.m, shape.k);
    const reference expected = reference_linear(&in.values, &plain);
    test_output out = output_new(random_float_type(), shape.m, shape.n);
    if (one_in(2)) {
        add_random_epilogue(&out, &expected);
    }

    amx_weights *weights = pack(test->engine, &plain);
    amx_matmul *plan = plan_matmul(test->engine, weights, shape.m, in.type);
    run_matmul(test, plan, &in.input, weights, &out.output);
    require_matrix("output", &out.matrix, &expected);
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
}

void matmul_is_right(const test_case *test) {
    if (test->variant != AMX_FORMAT_F32 || takes_f32_weights(test->engine)) {
        matmul_of_shape_is_right(test, (amx_format)test->variant, random_shape());
    }
}

/* The first half of an MLP: packed weights, and what they make of the input. */
typedef struct {
    amx_weights *weights, *gate;
    test_input in;
    amx_activation activation;
    reference hidden;
} up_projection;

typedef enum { GATE_NONE, GATE_INTERLEAVED, GATE_APART } gate_kind;

static up_projection up_random(const amx_engine *engine, amx_format format, amx_type type,
                               gemm_shape shape, gate_kind gate) {
    const amx_plain_weights first = weights_random(format, shape.n, shape.k);
    up_projection up = {.in = input_random(engine, &first, type, shape.m, shape.k)};
    up.activation = random_activation();
    up.hidden = reference_linear(&up.in.values, &first);
    reference_activate(&up.hidden, up.activation);
    describe("gate=%d", gate);
    if (gate == GATE_NONE) {
        up.weights = pack(engine, &first);
        return up;
    }
    const amx_plain_weights second = weights_like(&first, shape.n);
    const reference multiplier = reference_linear(&up.in.values, &second);
    if (gate == GATE_APART) { /* either pass may hand its result to the other as BF16 */
        reference_may_round(&up.hidden);
        reference_may_round(&multiplier);
        up.gate = pack(engine, &first);
        up.weights = pack(engine, &second);
    } else {
        require_ok(amx_weights_pack_gated(engine, &first, &second, &up.weights));
    }
    reference_combine(&up.hidden, approx_multiply, &multiplier);
    return up;
}

static void run_up(const test_case *test, const up_projection *up, amx_output output) {
    amx_matmul *plan = plan_matmul(test->engine, up->weights, up->hidden.rows, up->in.type);
    output.activation = up->activation;
    run_matmul(test, plan, &up->in.input, up->weights, &output);
    amx_matmul_destroy(plan);
    amx_weights_destroy(up->weights);
}

void gated_matmul_is_right(const test_case *test) {
    const amx_format format = random_format(test->engine);
    const gemm_shape shape = random_shape();
    const up_projection up =
        up_random(test->engine, format, random_input_type(format), shape, GATE_INTERLEAVED);
    const test_output out = output_new(random_float_type(), shape.m, shape.n);
    run_up(test, &up, out.output);
    require_matrix("output", &out.matrix, &up.hidden);
}

void matmul_into_is_right(const test_case *test) {
    const amx_format format = random_format(test->engine);
    const amx_type type = random_input_type(format);
    const gemm_shape shape = random_shape();
    const bool gated = one_in(2);
    up_projection up =
        up_random(test->engine, format, type, shape, gated ? GATE_INTERLEAVED : GATE_NONE);
    next_matmul next = next_matmul_new(test->engine, shape.m, shape.n);
    test_output out = {.output = {.into = next.plan}};
    if (!gated && up.activation == AMX_ACTIVATION_NONE) {
        add_random_epilogue(&out, &up.hidden);
        up.activation = out.output.activation;
    }
    run_up(test, &up, out.output);
    next_matmul_finish(test, &next, &up.hidden);
}

typedef struct {
    amx_mlp *plan;
    const amx_input *input;
    const amx_mlp_weights *weights;
    const amx_output *output;
} mlp_call;

static amx_status call_mlp(void *context, const amx_team *team) {
    const mlp_call *call = context;
    return amx_mlp_run(call->plan, call->input, call->weights, call->output, team);
}

void mlp_of_shape_is_right(const test_case *test, amx_format format, gemm_shape shape) {
    const gate_kind gate =
        (gate_kind)PICK(GATE_NONE, GATE_INTERLEAVED, GATE_INTERLEAVED, GATE_APART);
    const up_projection up = up_random(test->engine, format, AMX_BF16, shape, gate);
    const amx_format down_format = one_in(4) ? random_format(test->engine) : format;
    const amx_plain_weights plain = weights_random(down_format, shape.k, shape.n);
    reference_round(&up.hidden);
    reference_as_input(&up.hidden, test->engine, &plain);
    const reference expected = reference_linear(&up.hidden, &plain);
    test_output out = output_new(random_float_type(), shape.m, shape.k);
    add_random_epilogue(&out, &expected);

    amx_weights *down = pack(test->engine, &plain);
    const amx_mlp_weights weights = {
        .up = up.weights, .down = down, .activation = up.activation, .gate = up.gate};
    amx_mlp *plan = NULL;
    require_ok(amx_mlp_create(test->engine, &weights, shape.m, &plan));
    describe("[%s] [%s]", amx_matmul_describe(amx_mlp_up(plan)),
             amx_matmul_describe(amx_mlp_down(plan)));
    run_on_team(test, call_mlp, &(mlp_call){plan, &up.in.input, &weights, &out.output});
    require_matrix("output", &out.matrix, &expected);
    amx_mlp_destroy(plan);
    amx_weights_destroy(down);
    amx_weights_destroy(up.gate);
    amx_weights_destroy(up.weights);
}

void mlp_is_right(const test_case *test) {
    const amx_format format = random_format(test->engine);
    mlp_of_shape_is_right(test, format, random_shape());
}

#include "operands.h"
#include "guard.h"
#include "random.h"
#include "weights.h"

amx_type random_input_type(amx_format format) {
    return amx_format_describe(format).byte_input && one_in(2)
               ? (amx_type)PICK(AMX_U8, AMX_U7, AMX_S8)
               : random_float_type();
}

void reference_as_input(const reference *x, const amx_engine *engine,
                        const amx_plain_weights *weights) {
    if (weights->format == AMX_FORMAT_S8) {
        reference_quantize(x, amx_quantized_type(engine));
    } else if (weights->format == AMX_FORMAT_INT4_A8) {
        const size_t group = weights_group(weights), groups = weights_groups(weights);
        for (size_t i = 0; i < x->rows * groups; i++) {
            const size_t first = i % groups * group, left = x->columns - first;
            reference_quantize(
                &(reference){1, left < group ? left : group, reference_at(x, i / groups, first)},
                AMX_U8);
        }
    } else if (weights->format != AMX_FORMAT_F32) {
        reference_may_round(x);
    }
}

static void choose_quantization(test_input *in, amx_format format) {
    const int highest = in->type == AMX_U7 ? 127 : 255, lowest = in->type == AMX_S8 ? -128 : 0;
    in->input.zero_point = one_in(3) ? 0 : lowest + (int)random_between(0, (size_t)highest);
    if (format == AMX_FORMAT_INT4_A8 && in->type != AMX_U7) {
        in->input.zero_point = in->type == AMX_U8 ? 128 : 0;
    }
    in->input.scales = one_in(4) ? NULL : random_floats(in->values.rows, 0.01F, 0.005F);
    describe("zero_point=%d", in->input.zero_point);
    for (size_t i = 0; i < in->values.rows * in->values.columns; i++) {
        const double scale = in->input.scales ? in->input.scales[i / in->values.columns] : 1;
        in->values.at[i].value = (in->values.at[i].value - in->input.zero_point) * scale;
    }
}

test_input input_random(const amx_engine *engine, const amx_plain_weights *weights, amx_type type,
                        size_t m, size_t k) {
    const amx_matrix rows = matrix_random(type, m, k);
    describe("input(%s m=%zu stride=%zu)", amx_type_name(type), m, rows.stride);
    test_input in = {type, {.data = rows.data, .stride = rows.stride}, matrix_values(&rows)};
    if (type == AMX_BF16 || type == AMX_F32) {
        in.input.norm = random_norm(k);
        reference_norm(&in.values, &in.input.norm);
        if (in.input.norm.kind != AMX_NORM_NONE && !amx_engine_get(engine, "fuse_norm", 1)) {
            reference_round(&in.values); /* a pass of its own writes BF16, as in a framework */
        }
        reference_as_input(&in.values, engine, weights);
    } else {
        choose_quantization(&in, weights->format);
    }
    return in;
}

reference reference_linear(const reference *x, const amx_plain_weights *plain) {
    const reference weights = weights_values(plain);
    if (plain->format == AMX_FORMAT_INT4 || plain->format == AMX_FORMAT_F16) {
        reference_may_round(&weights);
    }
    return reference_matmul(x, &weights, plain->bias);
}

amx_region random_region(void) {
    const size_t bytes = one_in(2) ? 0 : random_between(1, 9000);
    return (amx_region){bytes ? guard_alloc(bytes, 1) : NULL, bytes};
}

test_output output_new(amx_type type, size_t m, size_t n) {
    const amx_matrix matrix = matrix_new(type, m, n);
    return (test_output){
        {.type = type, .data = matrix.data, .stride = matrix.stride, .next = random_region()},
        matrix};
}

/* Applies a random BF16 operand, which may be the output itself if that is still free. */
static amx_matrix apply_operand(test_output *out, const reference *sums,
                                approx (*operation)(approx, approx)) {
    const amx_matrix operand = matrix_random(AMX_BF16, sums->rows, sums->columns);
    const reference values = matrix_values(&operand);
    reference_combine(sums, operation, &values);
    if (out->output.type == AMX_BF16 && out->output.data && one_in(3)) {
        describe("in-place");
        out->matrix = operand;
        out->output.data = operand.data;
        out->output.stride = operand.stride;
    }
    return operand;
}

void add_random_epilogue(test_output *out, const reference *sums) {
    out->output.activation = random_activation();
    reference_activate(sums, out->output.activation);
    if (one_in(3)) {
        describe("multiply");
        const amx_matrix operand = apply_operand(out, sums, approx_multiply);
        out->output.multiply = operand.data;
        out->output.multiply_stride = operand.stride;
    }
    if (one_in(3)) {
        describe("residual");
        const amx_matrix operand = apply_operand(out, sums, approx_add);
        out->output.residual = operand.data;
        out->output.residual_stride = operand.stride;
    }
}

typedef struct {
    amx_matmul *plan;
    const amx_input *input;
    const amx_weights *weights;
    const amx_output *output;
} matmul_call;

static amx_status call_matmul(void *context, const amx_team *team) {
    const matmul_call *call = context;
    return amx_matmul_run(call->plan, call->input, call->weights, call->output, team);
}

void run_matmul(const test_case *test, amx_matmul *plan, const amx_input *input,
                const amx_weights *weights, const amx_output *output) {
    run_on_team(test, call_matmul, &(matmul_call){plan, input, weights, output});
}

amx_matmul *plan_matmul(const amx_engine *engine, const amx_weights *like, size_t m,
                        amx_type type) {
    amx_matmul *plan = NULL;
    require_ok(amx_matmul_create(engine, like, m, type, &plan));
    describe("[%s]", amx_matmul_describe(plan));
    return plan;
}

next_matmul next_matmul_new(const amx_engine *engine, size_t m, size_t k) {
    describe("into");
    const amx_format format = random_format(engine);
    next_matmul next = {.plain = weights_random(format, random_size(40), k)};
    next.weights = pack(engine, &next.plain);
    next.plan = plan_matmul(engine, next.weights, m, AMX_BF16);
    return next;
}

void next_matmul_finish(const test_case *test, next_matmul *next, const reference *handed_over) {
    reference_round(handed_over);
    reference_as_input(handed_over, test->engine, &next->plain);
    const reference expected = reference_linear(handed_over, &next->plain);
    const test_output out = output_new(AMX_F32, expected.rows, expected.columns);
    run_matmul(test, next->plan, NULL, next->weights, &out.output);
    require_matrix("the next matmul's output", &out.matrix, &expected);
    amx_matmul_destroy(next->plan);
    amx_weights_destroy(next->weights);
}

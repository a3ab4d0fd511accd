#include "onednn_compare/linear.h"

#include "onednn_compare/choose.h"
#include "onednn_compare/weights.h"

/* A trial keeps m and k, and as many channels as these allow for each thread. */
enum { TRIAL_PRODUCTS = 1 << 29, TRIAL_WEIGHTS = 1 << 22, TRIAL_CHANNEL_STEP = 256 };

typedef enum {
    AS_STORED,       /* BF16 or INT8, prepacked */
    WIDENED,         /* expanded to the compute type beforehand, and prepacked */
    DECOMPRESSED,    /* stored values, which oneDNN decompresses */
    DEQUANTIZED_NOW, /* expanded into a plain buffer on every run */
} weight_form;

/* Where the scale of each token of 8-bit activations is applied. */
typedef enum { BY_POST_OP, BY_PASS } token_scaling;

typedef struct {
    weight_form form;
    /* oneDNN tells broadcasts apart by position, so a post-op that varies by row is optimised at
     * some ranks and not at others. */
    int rank;
    bool plain; /* the weights stay a channel a row, and are not prepacked */
    bool wide_scales;
    token_scaling scaling;
    bool folded; /* the zero point becomes a bias */
} recipe;

typedef struct {
    const recipe *recipes;
    size_t count;
} recipe_list;

#define RECIPES(...)                                                                               \
    { (const recipe[]){__VA_ARGS__}, sizeof((const recipe[]){__VA_ARGS__}) / sizeof(recipe) }

static const recipe_list only_stored = RECIPES({.form = AS_STORED, .rank = 2});
static const recipe_list only_widened = RECIPES({.form = WIDENED, .rank = 2});
static const recipe_list bf16_in_fp32 =
    RECIPES({.form = WIDENED, .rank = 2}, {.form = AS_STORED, .rank = 2});
static const recipe_list compressed = RECIPES(
    {.form = DECOMPRESSED, .rank = 2}, {.form = DECOMPRESSED, .rank = 2, .wide_scales = true},
    {.form = DECOMPRESSED, .rank = 2, .plain = true},
    {.form = DECOMPRESSED, .rank = 2, .plain = true, .wide_scales = true},
    {.form = DEQUANTIZED_NOW, .rank = 2, .plain = true});
static const recipe_list only_dequantized =
    RECIPES({.form = DEQUANTIZED_NOW, .rank = 2, .plain = true});
static const recipe_list halves_in_fp32 =
    RECIPES({.form = WIDENED, .rank = 2}, {.form = DECOMPRESSED, .rank = 2});
static const recipe_list eight_bit =
    RECIPES({.rank = 3, .folded = true}, {.rank = 3}, {.rank = 4, .folded = true}, {.rank = 4},
            {.rank = 2, .scaling = BY_PASS, .folded = true}, {.rank = 2, .scaling = BY_PASS});

typedef struct {
    onednn_input input;
    amx_plain_weights weights;
    onednn_epilogue epilogue;
    amx_type type;
    recipe_list list;
    amx_matrix out;
} linear;

static recipe_list recipes_for(const onednn_context *context, amx_format format) {
    bool bare = context->layer == LLM_KERNEL;
    if (format == AMX_FORMAT_S8) {
        return bare ? only_stored : eight_bit;
    }
    if (format == AMX_FORMAT_BF16 && context->compute == AMX_BF16) {
        return only_stored;
    }
    if (bare) {
        return only_widened;
    }
    switch (format) {
    case AMX_FORMAT_BF16:
        return bf16_in_fp32;
    case AMX_FORMAT_F16: /* BF16 has the same size, and the same rate on tiles */
        return context->compute == AMX_BF16 ? only_widened : halves_in_fp32;
    case AMX_FORMAT_INT4:
    case AMX_FORMAT_INT4_A8:
    case AMX_FORMAT_MXFP4:
    case AMX_FORMAT_INT8:
    case AMX_FORMAT_FP8:
        return compressed;
    default:
        return only_dequantized;
    }
}

static onednn_view expand(onednn_plan *plan, const amx_plain_weights *weights) {
    amx_type type = plan->context->compute;
    size_t n = weights->n, k = weights->k;
    void *data = onednn_shared_buffer(plan, ONEDNN_EXPANDED_WEIGHTS, n * k * amx_type_size(type));
    onednn_dequantize(plan, weights, (amx_matrix){type, data, n, k, k});
    return onednn_weights_view(weights, onednn_type(type), data);
}

static onednn_view weights_operand(onednn_call *call, onednn_plan *temporary,
                                   const amx_plain_weights *weights, const recipe *how) {
    onednn_plan *plan = call->plan;
    switch (how->form) {
    case AS_STORED:
        return onednn_weights_view(weights, weights->format == AMX_FORMAT_S8 ? dnnl_s8 : dnnl_bf16,
                                   weights->values);
    case WIDENED:
        if (plan->context->compute == AMX_F32) {
            onednn_note(plan, "FP32 weights");
        } else if (weights->format == AMX_FORMAT_F16) {
            onednn_note(plan, "BF16 weights stand in");
        }
        return expand(temporary, weights);
    case DECOMPRESSED:
        return onednn_decompression(call, how->plain ? plan : temporary, weights, how->wide_scales);
    default:
        onednn_note(plan, "dequantises, then multiplies");
        onednn_mark_weights_cold(plan, weights);
        return expand(plan, weights);
    }
}

static onednn_view per_channel(const linear *l, const float *values, int rank) {
    return onednn_with_rank(ONEDNN_DENSE(dnnl_f32, values, l->weights.n), rank);
}

static onednn_view per_token(const linear *l, int rank) {
    return onednn_with_rank(ONEDNN_DENSE(dnnl_f32, l->input.scales, l->input.rows.rows, 1), rank);
}

static onednn_view whole(const amx_matrix *matrix, int rank) {
    return onednn_with_rank(onednn_view_of(matrix), rank);
}

static void post_epilogue(onednn_call *call, const onednn_epilogue *epilogue, int rank) {
    onednn_eltwise steps[2];
    for (size_t i = 0, count = onednn_eltwise_of(epilogue->activation, steps); i < count; i++) {
        onednn_post_eltwise(call, steps[i].algorithm, steps[i].alpha);
    }
    if (epilogue->multiply) {
        onednn_post_binary(call, dnnl_binary_mul, whole(epilogue->multiply, rank));
    }
    if (epilogue->add) {
        onednn_post_binary(call, dnnl_binary_add, whole(epilogue->add, rank));
    }
}

/* Sets the weights' scales and the activations' zero point. Returns the matmul's own bias. */
static const float *set_int8_attributes(onednn_call *call, const linear *l, const recipe *how) {
    onednn_plan *plan = call->plan;
    const float *scales = onednn_channel_values(plan, l->weights.scales, l->weights.n);
    onednn_call_check(call, dnnl_primitive_attr_set_scales_mask(call->attr, DNNL_ARG_WEIGHTS,
                                                                1 << (how->rank - 1)));
    onednn_call_arg(call, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, per_channel(l, scales, 1));
    if (how->folded) {
        return onednn_compensation(plan, &l->weights, l->input.zero_point);
    }
    int32_t *zero = onednn_buffer(plan, sizeof *zero);
    if (zero) {
        *zero = l->input.zero_point;
    }
    onednn_call_check(call, dnnl_primitive_attr_set_zero_points_mask(call->attr, DNNL_ARG_SRC, 0));
    onednn_call_arg(call, DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC,
                    ONEDNN_DENSE(dnnl_s32, zero, 1));
    return NULL;
}

/* Ends `call` with the matmul into l->out. `bias` has no data in a probe, hence `biased`. */
static void add_matmul(onednn_call *call, const linear *l, const recipe *how, bool biased,
                       const float *bias) {
    onednn_plan *plan = call->plan;
    onednn_plan temporary = onednn_temporary(plan);
    onednn_view weights = weights_operand(call, &temporary, &l->weights, how);
    onednn_pass_failure(&temporary, plan);
    onednn_view bias_view = per_channel(l, bias, how->rank);
    onednn_call_matmul(call, whole(&l->input.rows, how->rank), onednn_with_rank(weights, how->rank),
                       !how->plain, biased ? &bias_view : NULL, whole(&l->out, how->rank));
    onednn_call_add(call, LLM_STEP_MATMUL);
    onednn_plan_release(&temporary);
}

/* The bias must follow the token's scale, so it is a post-op too. */
static void add_int8(onednn_plan *plan, const linear *l, const recipe *how,
                     const onednn_epilogue *fused) {
    onednn_call call = onednn_call_start(plan);
    const float *compensation = set_int8_attributes(&call, l, how);
    if (how->scaling == BY_PASS) {
        add_matmul(&call, l, how, how->folded, compensation);
        call = onednn_call_start(plan);
    } else {
        onednn_post_binary(&call, dnnl_binary_mul, per_token(l, how->rank));
    }
    if (l->weights.bias) {
        const float *bias = onednn_channel_values(plan, l->weights.bias, l->weights.n);
        onednn_post_binary(&call, dnnl_binary_add, per_channel(l, bias, how->rank));
    }
    post_epilogue(&call, fused, how->rank);
    if (how->scaling == BY_PASS) {
        onednn_view out = whole(&l->out, how->rank);
        onednn_call_binary(&call, dnnl_binary_mul, out, per_token(l, how->rank), out);
        onednn_call_add(&call, LLM_STEP_DEQUANTIZE);
    } else {
        add_matmul(&call, l, how, how->folded, compensation);
    }
}

static size_t trial_channels(const onednn_context *context, const linear *l) {
    size_t k = l->weights.k, by_products = TRIAL_PRODUCTS / k / l->input.rows.rows;
    size_t channels = by_products < TRIAL_WEIGHTS / k ? by_products : TRIAL_WEIGHTS / k;
    size_t steps = channels * (size_t)context->threads / TRIAL_CHANNEL_STEP;
    channels = (steps ? steps : 1) * TRIAL_CHANNEL_STEP;
    return channels < l->weights.n ? channels : l->weights.n;
}

/* Ways from list.count on leave the epilogue to passes of its own. */
static void build(onednn_plan *plan, void *operands, size_t way) {
    const onednn_context *context = plan->context;
    linear l = *(linear *)operands;
    const recipe *how = &l.list.recipes[way % l.list.count];
    size_t m = l.input.rows.rows;
    amx_matrix narrow_operand;
    if (plan->purpose == ONEDNN_TRIAL) {
        l.weights.n = trial_channels(context, &l);
        const amx_matrix **operand = l.epilogue.add ? &l.epilogue.add : &l.epilogue.multiply;
        if (*operand) {
            narrow_operand = onednn_matrix(plan, (*operand)->type, m, l.weights.n);
            *operand = &narrow_operand;
        }
    }

    bool int8 = l.weights.format == AMX_FORMAT_S8, bare = context->layer == LLM_KERNEL;
    bool fuse = context->fused && way < l.list.count;
    const onednn_epilogue none = {0}, *fused = fuse ? &l.epilogue : &none;
    amx_type sums = !bare ? context->compute : int8 ? AMX_S32 : AMX_F32;
    l.out = onednn_matrix(plan, sums, m, l.weights.n);
    if (int8 && !bare) {
        add_int8(plan, &l, how, fused);
    } else {
        const float *bias = bare ? NULL : l.weights.bias;
        onednn_call call = onednn_call_start(plan);
        post_epilogue(&call, fused, how->rank);
        add_matmul(&call, &l, how, bias != NULL, onednn_channel_values(plan, bias, l.weights.n));
    }
    ((linear *)operands)->out =
        bare ? l.out : onednn_finish(plan, l.out, fuse ? &none : &l.epilogue, l.type);
}

amx_matrix onednn_linear(onednn_plan *plan, const onednn_input *input,
                         const amx_plain_weights *weights, onednn_epilogue epilogue,
                         amx_type type) {
    const onednn_context *context = plan->context;
    amx_plain_weights bytes;
    if (weights->format == AMX_FORMAT_INT4_A8 && context->layer == LLM_KERNEL) {
        bytes = llm_codes_as_bytes(weights, onednn_buffer(plan, weights->n * weights->k));
        weights = &bytes;
    }
    if (weights->sparsity && context->layer != LLM_KERNEL) {
        onednn_note(plan, "dense weights stand in");
    }
    linear l = {*input, *weights, epilogue, type, recipes_for(context, weights->format), {0}};
    /* Passes that follow the matmul in any case have no bearing on the choice. */
    bool fusable = context->fused && (epilogue.activation || epilogue.multiply || epilogue.add);
    if (!fusable) {
        l.epilogue = (onednn_epilogue){0};
        l.type = context->compute;
    }
    onednn_choose(plan, &(onednn_choice){
                            .build = build,
                            .operands = &l,
                            .ways = l.list.count * (fusable ? 2 : 1),
                            .key = {input->rows.rows, weights->n, weights->k, weights->format,
                                    weights->group, !weights->zeros, !weights->bias,
                                    l.epilogue.activation, !l.epilogue.multiply, !l.epilogue.add},
                        });
    return fusable || context->layer == LLM_KERNEL ? l.out
                                                   : onednn_finish(plan, l.out, &epilogue, type);
}

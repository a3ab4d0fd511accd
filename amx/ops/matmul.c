/* Checking a matmul's arguments, and handing them to the driver. */
#include "ops/matmul.h"

#include "core/backend.h"
#include "ops/convert.h"
#include "ops/kv_cache.h"
#include "ops/rows.h"

/* Enough to start the next operator on, and little enough to sit in L2 beside this one's blocks. */
#define MOST_FIRST_BYTES ((size_t)32 << 10)

static amx_status check_input(const amx_matmul *plan, const amx_input *input) {
    AMX_TRY(CHECK_RESERVED(input));
    if (input->data == NULL) {
        return amx_refuse("the input has no data");
    }
    if (amx_is_byte(plan->input) && input->norm.kind != AMX_NORM_NONE) {
        return amx_refuse("8-bit input cannot be normalised");
    }
    const int zero = input->zero_point;
    const bool fits = plan->input == AMX_U7 ? zero >= 0 && zero <= 128
                                            : zero == (plan->input == AMX_U8 ? 128 : 0);
    if (amx_is_byte(plan->input) && plan->groups != 0 && !fits) {
        return amx_refuse(
            "for %s weights, %s input less its zero point of %d must fit a signed byte",
            plan->like.format->name, amx_type_name(plan->input), zero);
    }
    AMX_TRY(amx_check_norm(&input->norm));
    return amx_check_extent("the input", plan->m, plan->like.k, input->stride);
}

static amx_status check_weights(const amx_matmul *plan, const amx_weights *weights) {
    const amx_weights *like = &plan->like;
    if (weights == NULL || weights->format != like->format || weights->k != like->k ||
        weights->arrangement != like->arrangement || weights->panels != like->panels ||
        weights->columns != like->columns || weights->flat != like->flat ||
        weights->scaled != like->scaled || weights->layout.depth != like->layout.depth ||
        weights->layout.group_steps != like->layout.group_steps) {
        return amx_refuse("the weights are not packed like those that the plan was made for");
    }
    return AMX_OK;
}

amx_status amx_resolve_output(const amx_output *output, size_t rows, size_t columns,
                              amx_row_layout *to) {
    const amx_matmul *into = output->into;
    if (into == NULL) {
        if (output->data == NULL) {
            return amx_refuse("the output has no data");
        }
        if (!amx_is_float(output->type) && output->type != AMX_S32) {
            return amx_refuse("the output cannot be %s", amx_type_name(output->type));
        }
        AMX_TRY(amx_check_extent("the output", rows, columns, output->stride));
        *to = amx_plain_rows(output->type, output->data, or_else(output->stride, columns));
    } else if (into->m != rows || into->like.k != columns || !amx_is_float(into->input)) {
        return amx_refuse("the next plan takes %zu %s rows of %zu, and not %zu bf16 rows of %zu",
                          into->m, amx_type_name(into->input), into->like.k, rows, columns);
    } else if (amx_scales_rows(into) || !amx_param_on(into->engine, PARAM_fuse_layout)) {
        /* A row's scale is known only once the whole row is. */
        *to = amx_plain_rows(AMX_BF16, into->staging.data, columns);
    } else {
        *to = into->rows;
        to->round = to->type == AMX_F32;
    }
    return AMX_OK;
}

static amx_status check_heads(const amx_matmul *plan, const amx_weights *weights,
                              amx_output *output) {
    amx_rope *rope = &output->rope;
    AMX_TRY(CHECK_RESERVED(rope));
    if (output->into != NULL || output->activation != AMX_ACTIVATION_NONE) {
        return amx_refuse("qkv weights take no activation, and write to no other plan");
    }
    if ((rope->cos == NULL) != (rope->sin == NULL) ||
        (rope->head_dim != 0 && rope->head_dim != weights->head_dim)) {
        return amx_refuse("RoPE needs both its tables, for heads of %zu", weights->head_dim);
    }
    size_t kv_heads = max_size(weights->heads[PART_K], weights->heads[PART_V]);
    const amx_kv_cache *cache = output->cache;
    if (kv_heads == 0) {
        rope->tokens = or_else(rope->tokens, plan->m);
        return AMX_OK;
    }
    if (cache == NULL || cache->shape.kv_heads != kv_heads ||
        cache->shape.head_dim != weights->head_dim) {
        return amx_refuse("these weights need a cache of %zu heads of %zu", kv_heads,
                          weights->head_dim);
    }
    rope->tokens = or_else(rope->tokens, plan->m / cache->shape.batch);
    return amx_kv_check_room(cache, plan->m, rope->tokens, rope->position);
}

static amx_status check_extra(const char *name, const amx_bf16 *data, size_t *stride,
                              const amx_matmul_call *call) {
    if (data == NULL) {
        return AMX_OK;
    }
    if (call->weights->arrangement != ARRANGED_PLAIN || call->to.type == AMX_S32) {
        return amx_refuse("%s needs plain weights and a float output", name);
    }
    *stride = or_else(*stride, call->weights->columns);
    return amx_check_extent(name, call->plan->m, call->weights->columns, *stride);
}

static amx_status check_output(amx_matmul_call *call) {
    const amx_weights *weights = call->weights;
    amx_output *output = &call->output;
    AMX_TRY(CHECK_RESERVED(output));
    AMX_TRY(amx_check_activation(output->activation));
    if (weights->arrangement == ARRANGED_QKV) {
        AMX_TRY(check_heads(call->plan, weights, output));
    }
    if (output->into == call->plan) {
        return amx_refuse("a plan cannot write its own input");
    }
    if (weights->columns > 0) {
        AMX_TRY(amx_resolve_output(output, call->plan->m, weights->columns, &call->to));
    }
    if (call->to.type == AMX_S32 && (!weights->format->integer || output->activation != 0 ||
                                     weights->arrangement != ARRANGED_PLAIN)) {
        return amx_refuse("s32 output needs plain 8-bit weights, and no activation");
    }
    AMX_TRY(check_extra("the factor", output->multiply, &output->multiply_stride, call));
    return check_extra("the residual", output->residual, &output->residual_stride, call);
}

amx_status amx_matmul_run(amx_matmul *plan, const amx_input *input, const amx_weights *weights,
                          const amx_output *output, const amx_team *team) {
    if (plan == NULL || output == NULL) {
        return amx_refuse("a matmul needs a plan and an output");
    }
    if (input != NULL) {
        AMX_TRY(check_input(plan, input));
    } else if (plan->holds == HOLDS_NOTHING) {
        return amx_refuse("there is no input, and the plan holds none");
    }
    AMX_TRY(check_weights(plan, weights));
    amx_matmul_call call = {.plan = plan, .input = input, .weights = weights, .output = *output};
    AMX_TRY(check_output(&call));
    bool divided = plan->split.m * plan->split.n * plan->split.k > 1;
    return amx_parallel(plan->engine, team, divided, plan->engine->backend->matmul, &call);
}

amx_status amx_matmul_load(amx_matmul *plan, const amx_input *input, const amx_team *team) {
    if (plan == NULL || input == NULL) {
        return amx_refuse("loading needs a plan and an input");
    }
    AMX_TRY(check_input(plan, input));
    amx_matmul_call call = {.plan = plan, .input = input};
    return amx_parallel(plan->engine, team, amx_worth_threads(plan->m, plan->like.k),
                        plan->engine->backend->matmul, &call);
}

amx_region amx_matmul_first_weights(const amx_matmul *plan, const amx_weights *weights,
                                    const amx_team *team) {
    static const amx_team alone = {.count = 1};
    team = team != NULL ? team : &alone;
    if (team->index < 0 || team->index >= team->count || check_weights(plan, weights) != AMX_OK) {
        return (amx_region){0};
    }
    amx_share share =
        amx_share_of(&plan->shape, amx_matmul_split(plan, team), plan->blocks.steps, team->index);
    amx_walk walk = amx_walk_start(&share, &plan->blocks);
    amx_column column;
    if (weights->flat || !amx_walk_next(&walk, &column)) {
        return (amx_region){0};
    }
    amx_region first = amx_column_weights(plan, weights, &column, 0);
    first.bytes = min_size(first.bytes, MOST_FIRST_BYTES);
    return first;
}

/* Attention from primitives. The query heads of a group are rows of one product, so they share
 * their keys and values with no copy of them. */
#include "onednn_compare/attention.h"

#include "onednn_compare/call.h"
#include "onednn_compare/choose.h"
#include "onednn_compare/passes.h"

#include <math.h>

typedef struct {
    size_t block;    /* queries at a time; 0 for all */
    bool per_thread; /* one KV head for each thread at a time, so that the scores stay in cache */
    bool packed;     /* keys and values in oneDNN's own layout */
    bool graph;
} recipe;

static const recipe unfused[] = {{0}};
static const recipe products[] = {
    {.block = LLM_SDPA_BLOCK, .packed = true},
    {.block = LLM_SDPA_BLOCK, .packed = true, .per_thread = true},
    {.block = LLM_SDPA_BLOCK},
    {.block = LLM_SDPA_BLOCK, .per_thread = true},
};
static const recipe fused[] = {
    {.graph = true},
    {.block = 64},
    {.block = 64, .per_thread = true},
    {.block = 128, .per_thread = true},
    {.block = ONEDNN_TALLEST_BLOCK},
};

typedef struct {
    const onednn_attention *in;
    const recipe *recipes;
    amx_matrix out;
} attention;

/* One block of queries. The views are [batch * kv_heads][rows][columns]. */
typedef struct {
    const llm_problem *problem;
    const recipe *how;
    onednn_view queries, keys, values, out;
    onednn_view mask; /* of rank 0 if nothing is masked */
    void *scores;
} block;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

onednn_view onednn_causal_mask(onednn_plan *plan, const llm_problem *problem, size_t first,
                               size_t count, size_t repeats) {
    size_t keys = problem->context + first + count, window = llm_window(problem);
    amx_matrix mask = onednn_matrix(plan, plan->context->compute, repeats * count, keys);
    for (size_t row = 0; mask.data && row < repeats * count; row++) {
        size_t own = keys - count + row % count;
        for (size_t key = window ? 0 : own + 1; key < keys; key++) {
            if (key <= own && own - key < window) {
                continue;
            }
            if (mask.type == AMX_F32) {
                ((float *)mask.data)[row * keys + key] = -INFINITY;
            } else {
                ((amx_bf16 *)mask.data)[row * keys + key] = amx_bf16_from_float(-INFINITY);
            }
        }
    }
    return onednn_view_of(&mask);
}

static void add_scale_and_mask(onednn_plan *plan, const block *b, onednn_view scores, float scale) {
    onednn_call call = onednn_call_start(plan);
    onednn_call_eltwise(&call, dnnl_eltwise_linear, scale, scores, scores);
    onednn_call_add(&call, LLM_STEP_ELEMENTWISE);
    if (b->mask.rank) {
        size_t tokens = b->mask.dims[0], heads = scores.dims[0] * scores.dims[1] / tokens;
        scores = ONEDNN_DENSE(scores.type, scores.data, 1, heads, tokens, scores.dims[2]);
        call = onednn_call_start(plan);
        onednn_call_binary(&call, dnnl_binary_add, scores, onednn_with_rank(b->mask, 4), scores);
        onednn_call_add(&call, LLM_STEP_ELEMENTWISE);
    }
}

static void add_heads(onednn_plan *plan, const block *b, size_t first, size_t count) {
    const onednn_context *context = plan->context;
    float scale = 1 / sqrtf((float)b->problem->model->head_dim);
    onednn_view scores =
        ONEDNN_DENSE(b->queries.type, b->scores, count, b->queries.dims[1], b->keys.dims[1]);
    /* oneDNN packs batched weights at rank 3, and broadcasts a mask over heads at rank 4. */
    int rank = context->fused ? 4 : 3;

    onednn_call call = onednn_call_start(plan);
    if (context->fused) {
        onednn_post_eltwise(&call, dnnl_eltwise_linear, scale);
        if (b->mask.rank) {
            onednn_post_binary(&call, dnnl_binary_add, onednn_with_rank(b->mask, rank));
        }
    }
    onednn_view keys = onednn_transposed(onednn_slice(b->keys, 0, first, count));
    onednn_call_matmul(&call, onednn_with_rank(onednn_slice(b->queries, 0, first, count), rank),
                       onednn_with_rank(keys, rank), b->how->packed, NULL,
                       onednn_with_rank(scores, rank));
    onednn_call_add(&call, LLM_STEP_SDPA);

    if (context->layer == LLM_TASK) {
        if (!context->fused) {
            add_scale_and_mask(plan, b, scores, scale);
        }
        call = onednn_call_start(plan);
        onednn_call_softmax(&call, scores, scores);
        onednn_call_add(&call, LLM_STEP_SOFTMAX);
    }

    call = onednn_call_start(plan);
    onednn_call_matmul(&call, scores, onednn_slice(b->values, 0, first, count), b->how->packed,
                       NULL, onednn_slice(b->out, 0, first, count));
    onednn_call_add(&call, LLM_STEP_SDPA);
}

/* Dense [batch][heads][tokens][head_dim], as `groups` matrices. */
static onednn_view grouped(onednn_view heads, size_t groups) {
    size_t rows = heads.dims[0] * heads.dims[1] * heads.dims[2] / groups;
    return ONEDNN_DENSE(heads.type, heads.data, groups, rows, heads.dims[3]);
}

/* A dense stand-in for `view`: itself, or `buffer`, which is made when it is NULL. */
static onednn_view staged(onednn_plan *plan, onednn_view view, void **buffer) {
    if (onednn_is_dense(&view)) {
        return view;
    }
    if (!*buffer) {
        *buffer = onednn_buffer(plan, onednn_view_bytes(&view));
    }
    return ONEDNN_DENSE(view.type, *buffer, view.dims[0], view.dims[1], view.dims[2], view.dims[3]);
}

static void copy_at(onednn_plan *plan, onednn_stage stage, onednn_view in, onednn_view out) {
    if (in.data != out.data) {
        plan->stage = stage;
        onednn_copy(plan, in, out);
        plan->stage = ONEDNN_RUN;
    }
}

static void add_blocks(onednn_plan *plan, const onednn_attention *in, const recipe *how,
                       onednn_view out) {
    const onednn_context *context = plan->context;
    const llm_problem *problem = in->problem;
    const llm_model *model = problem->model;
    size_t tokens = problem->tokens, height = how->block ? least(how->block, tokens) : tokens;
    size_t groups = problem->batch * model->kv_heads, group = model->heads / model->kv_heads;
    size_t together = how->per_thread ? least(context->threads, groups) : groups;
    size_t scores = together * group * height * (problem->context + tokens);
    block b = {.problem = problem, .how = how};
    b.scores = onednn_buffer(plan, scores * amx_type_size(context->compute));

    /* A kernel's queries are gathered beforehand, and its sums merged when they are read. */
    bool bare = context->layer == LLM_KERNEL;
    void *query_buffer = NULL, *out_buffer = NULL;
    for (size_t first = 0; first < tokens; first += height) {
        size_t count = least(height, tokens - first);
        size_t seen = problem->context + (model->encoder ? tokens : first + count);
        if (bare) {
            query_buffer = out_buffer = NULL;
        }
        onednn_view queries = onednn_slice(in->queries, 2, first, count);
        onednn_view merged = onednn_slice(out, 2, first, count);
        onednn_view dense_queries = staged(plan, queries, &query_buffer);
        onednn_view dense_out = staged(plan, merged, &out_buffer);
        b.queries = grouped(dense_queries, groups);
        b.out = grouped(dense_out, groups);
        b.keys = onednn_slice(grouped(in->keys, groups), 1, 0, seen);
        b.values = onednn_slice(grouped(in->values, groups), 1, 0, seen);
        b.mask = context->layer == LLM_TASK && !model->encoder && (count > 1 || llm_window(problem))
                     ? onednn_causal_mask(plan, problem, first, count, context->fused ? group : 1)
                     : (onednn_view){0};

        copy_at(plan, bare ? ONEDNN_NOW : ONEDNN_RUN, queries, dense_queries);
        for (size_t head = 0; head < groups; head += together) {
            add_heads(plan, &b, head, least(together, groups - head));
        }
        copy_at(plan, bare ? ONEDNN_READ : ONEDNN_RUN, dense_out, merged);
    }
}

/* False for a recipe that the layer forbids, or that comes to the same as an earlier one. */
static bool applies(const onednn_context *context, const llm_problem *problem, const recipe *how) {
    size_t groups = problem->batch * problem->model->kv_heads;
    if (how->packed && (context->layer != LLM_KERNEL ||
                        problem->tokens > (size_t)ONEDNN_MOST_PACKED_BLOCKS * LLM_SDPA_BLOCK)) {
        return false;
    }
    if (how->per_thread && (groups <= (size_t)context->threads || problem->tokens == 1)) {
        return false;
    }
    return how->block <= LLM_SDPA_BLOCK || problem->tokens > how->block / 2;
}

static void build(onednn_plan *plan, void *operands, size_t way) {
    attention *a = operands;
    const onednn_context *context = plan->context;
    const llm_problem *problem = a->in->problem;
    const recipe *how = &a->recipes[way];
    if (!applies(context, problem, how)) {
        onednn_fail(plan, LLM_UNSUPPORTED, "oneDNN cannot run this attention on this CPU");
        return;
    }
    if (!how->packed) {
        onednn_mark_cold(plan, a->in->keys.data, onednn_view_bytes(&a->in->keys));
        onednn_mark_cold(plan, a->in->values.data, onednn_view_bytes(&a->in->values));
    }
    size_t head_dim = problem->model->head_dim;
    a->out = onednn_matrix(plan, context->layer == LLM_KERNEL ? AMX_F32 : context->compute,
                           llm_rows(problem), problem->model->heads * head_dim);
    onednn_view out = onednn_heads_of(&a->out, problem->batch, head_dim);
    plan->info.mask_block = how->block;
    if (how->graph) {
        onednn_graph_sdpa(plan, a->in, out);
    } else {
        add_blocks(plan, a->in, how, out);
    }
}

amx_matrix onednn_attend(onednn_plan *plan, const onednn_attention *in) {
    const onednn_context *context = plan->context;
    const llm_problem *problem = in->problem;
    attention a = {.in = in, .recipes = unfused};
    size_t ways = 1;
    if (context->layer != LLM_TASK) {
        a.recipes = products;
        ways = sizeof products / sizeof *products;
    } else if (context->fused) {
        a.recipes = fused;
        ways = sizeof fused / sizeof *fused;
    }
    onednn_choose(
        plan, &(onednn_choice){
                  .build = build,
                  .operands = &a,
                  .ways = ways,
                  .key = {context->layer, problem->batch, problem->tokens, problem->context,
                          problem->model->heads, problem->model->kv_heads, problem->model->head_dim,
                          problem->model->encoder, llm_window(problem)},
              });
    return a.out;
}

#include "onednn_compare/tasks.h"

#include "onednn_compare/attention.h"
#include "onednn_compare/linear.h"
#include "onednn_compare/mixer.h"
#include "onednn_compare/weights.h"

static const onednn_epilogue NO_EPILOGUE = {0};

typedef struct {
    onednn_plan *plan;
    const llm_data *data;
    const llm_problem *problem;
    amx_type compute;
    bool fused;
} graph;

static amx_matrix given(amx_type type, const void *data, size_t rows, size_t columns) {
    return (amx_matrix){type, (void *)data, rows, columns, columns};
}

/* A dense copy that is written afresh before each run. A kernel's is written once. */
static onednn_view refreshed_view(const graph *g, onednn_view source) {
    onednn_view copy = onednn_buffer_like(g->plan, &source);
    g->plan->stage = g->plan->context->layer == LLM_KERNEL ? ONEDNN_NOW : ONEDNN_REFRESH;
    onednn_copy(g->plan, source, copy);
    g->plan->stage = ONEDNN_RUN;
    return copy;
}

static amx_matrix refreshed(const graph *g, amx_matrix source) {
    source.data = refreshed_view(g, onednn_view_of(&source)).data;
    return source;
}

/* Widening is timed with an op or a task, but not with a kernel. */
static amx_matrix in_compute_type(const graph *g, amx_matrix in) {
    g->plan->stage = g->plan->context->layer == LLM_KERNEL ? ONEDNN_NOW : ONEDNN_RUN;
    in = onednn_convert(g->plan, in, g->compute);
    g->plan->stage = ONEDNN_RUN;
    return in;
}

/* oneDNN has no optimised product of bytes and 4-bit weights, so floats stand in for those. */
static bool takes_bytes(const graph *g) {
    const llm_format *format = g->problem->format;
    return format->compute == AMX_U8 && (!format->group || g->plan->context->layer == LLM_KERNEL);
}

/* What 8-bit activations stand for, in the compute type. */
static amx_matrix as_floats(const graph *g, const llm_activations *source, size_t m, size_t k) {
    const amx_matrix out = onednn_matrix(g->plan, g->compute, m, k);
    for (size_t i = 0; out.data && i < m * k; i++) {
        const float value = (float)(((const uint8_t *)source->data)[i] - source->zero_point) *
                            source->scales[i / k];
        if (out.type == AMX_BF16) {
            ((amx_bf16 *)out.data)[i] = amx_bf16_from_float(value);
        } else {
            ((float *)out.data)[i] = value;
        }
    }
    return out;
}

static void build_gemms(const graph *g, amx_matrix *outputs) {
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(g->problem, gemms);
    onednn_input input = {0};
    for (size_t i = 0; i < count; i++) {
        const llm_activations *source = &g->data->activations[gemms[i].weight];
        if (gemms[i].weight != LLM_W_UP || !g->problem->model->gated) {
            const size_t m = gemms[i].m, k = gemms[i].k;
            amx_matrix rows = refreshed(g, source->type == AMX_BF16 || takes_bytes(g)
                                               ? given(source->type, source->data, m, k)
                                               : as_floats(g, source, m, k));
            input = (onednn_input){source->type == AMX_BF16 ? in_compute_type(g, rows) : rows,
                                   source->scales, source->zero_point};
        }
        outputs[i] = onednn_linear(g->plan, &input, &g->data->weights[gemms[i].weight], NO_EPILOGUE,
                                   AMX_BF16);
    }
}

/* The norm, if `norm` is set, and the quantising that come before a matmul. */
static onednn_input enter(const graph *g, amx_matrix x, const amx_norm *norm) {
    bool int8 = takes_bytes(g);
    if (norm && !(int8 && g->fused)) {
        x = onednn_norm(g->plan, x, norm);
        norm = NULL;
    }
    return int8 ? onednn_quantize(g->plan, x, norm, g->data->quantized)
                : (onednn_input){.rows = in_compute_type(g, x)};
}

static amx_matrix project(const graph *g, const onednn_input *x, llm_weight weight) {
    return onednn_linear(g->plan, x, &g->data->weights[weight], NO_EPILOGUE, g->compute);
}

static amx_matrix project_from(const graph *g, amx_matrix x, const amx_norm *norm,
                               llm_weight weight) {
    onednn_input input = enter(g, x, norm);
    return project(g, &input, weight);
}

/* The residual stream is BF16 on every CPU. */
static amx_matrix project_onto(const graph *g, amx_matrix x, llm_weight weight,
                               amx_matrix residual) {
    onednn_input input = enter(g, x, NULL);
    return onednn_linear(g->plan, &input, &g->data->weights[weight],
                         (onednn_epilogue){.add = &residual}, AMX_BF16);
}

static onednn_view heads_of(const graph *g, amx_matrix rows) {
    return onednn_heads_of(&rows, g->problem->batch, g->problem->model->head_dim);
}

/* Fused attention takes its queries where they lie, so only the unfused graph moves them. */
static onednn_view rotate_queries(const graph *g, amx_matrix queries, amx_type type) {
    onednn_view heads = heads_of(g, onednn_rope(g->plan, queries, &g->data->rope, type));
    return g->fused ? heads : onednn_gather(g->plan, heads);
}

/* [batch][kv_heads][context + tokens][head_dim], holding the first `filled` tokens of `source`. */
static onednn_view make_cache(const graph *g, const amx_bf16 *source, size_t filled) {
    const llm_problem *problem = g->problem;
    amx_matrix rows = given(AMX_BF16, source, problem->batch * (problem->context + problem->tokens),
                            problem->model->kv_heads * problem->model->head_dim);
    onednn_plan temporary = onednn_temporary(g->plan);
    onednn_view plain = heads_of(g, onednn_convert(&temporary, rows, g->compute));
    onednn_view cache = onednn_buffer_like(g->plan, &plain);
    if (filled && cache.data) {
        onednn_copy(&temporary, onednn_slice(plain, 2, 0, filled),
                    onednn_slice(cache, 2, 0, filled));
    }
    onednn_pass_failure(&temporary, g->plan);
    onednn_plan_release(&temporary);
    if (g->compute == AMX_F32) {
        onednn_note(g->plan, "FP32 KV cache");
    }
    return cache;
}

static onednn_view new_tokens(const graph *g, onednn_view cache) {
    return onednn_slice(cache, 2, g->problem->context, g->problem->tokens);
}

/* Makes one side of the cache, and appends the projection's rows to it. */
static onednn_view append(const graph *g, amx_matrix rows, llm_weight weight) {
    bool keys = weight == LLM_W_K;
    onednn_view cache = make_cache(g, keys ? g->data->keys : g->data->values, g->problem->context);
    if (keys) {
        rows = onednn_rope(g->plan, rows, &g->data->rope, g->compute);
    }
    onednn_copy_as(g->plan, heads_of(g, rows), new_tokens(g, cache), LLM_STEP_KV_CACHE);
    return cache;
}

static amx_matrix merged_when_read(const graph *g, onednn_view heads) {
    amx_matrix rows = onednn_matrix(g->plan, heads.type == dnnl_f32 ? AMX_F32 : AMX_BF16,
                                    llm_rows(g->problem), llm_output_columns(g->problem));
    g->plan->stage = ONEDNN_READ;
    onednn_copy(g->plan, heads, heads_of(g, rows));
    g->plan->stage = ONEDNN_RUN;
    return rows;
}

static amx_matrix build_cache_projection(const graph *g, amx_matrix x, llm_weight weight) {
    onednn_view cache = append(g, project_from(g, x, NULL, weight), weight);
    onednn_mark_cold(g->plan, cache.data, onednn_view_bytes(&cache));
    return merged_when_read(g, new_tokens(g, cache));
}

static amx_matrix build_sdpa(const graph *g, amx_matrix queries) {
    const llm_problem *problem = g->problem;
    llm_layer layer = g->plan->context->layer;
    onednn_attention attention = {.problem = problem};
    if (layer == LLM_TASK && !g->fused) {
        /* The unfused proj_q leaves them split into heads. */
        onednn_view split = refreshed_view(g, heads_of(g, queries));
        queries.data = split.data;
        split.data = in_compute_type(g, queries).data;
        split.type = onednn_type(g->compute);
        attention.queries = split;
    } else {
        attention.queries = heads_of(g, in_compute_type(g, refreshed(g, queries)));
    }
    attention.keys = make_cache(g, g->data->keys, problem->context + problem->tokens);
    attention.values = make_cache(g, g->data->values, problem->context + problem->tokens);
    amx_matrix out = onednn_attend(g->plan, &attention);
    return layer == LLM_KERNEL ? out : onednn_convert(g->plan, out, AMX_BF16);
}

static amx_matrix build_mlp(const graph *g, amx_matrix x) {
    const amx_plain_weights *weights = g->data->weights;
    onednn_input normed = enter(g, x, &g->data->mlp_norm);
    onednn_epilogue after_up = {.activation = g->data->activation};
    amx_matrix gate;
    if (g->problem->model->gated) {
        gate = onednn_linear(g->plan, &normed, &weights[LLM_W_GATE], after_up, g->compute);
        after_up = (onednn_epilogue){.multiply = &gate};
    }
    amx_matrix hidden = onednn_linear(g->plan, &normed, &weights[LLM_W_UP], after_up, g->compute);
    return project_onto(g, hidden, LLM_W_DOWN, x);
}

/* Fills `parts`, which is indexed by weight. */
static void project_qkv(const graph *g, const onednn_input *x, amx_matrix parts[3]) {
    const amx_plain_weights *weights = g->data->weights;
    amx_matrix rest = {0};
    if (g->fused) {
        amx_plain_weights joined = onednn_concatenate(g->plan, &weights[LLM_W_Q], 3);
        rest = onednn_linear(g->plan, x, &joined, NO_EPILOGUE, g->compute);
    }
    for (llm_weight weight = LLM_W_Q; weight <= LLM_W_V; weight++) {
        parts[weight] = g->fused ? rest : project(g, x, weight);
        parts[weight].columns = weights[weight].n;
        rest.data = onednn_offset(rest.data, weights[weight].n * amx_type_size(g->compute));
    }
}

static amx_matrix build_block(const graph *g, amx_matrix x) {
    onednn_input normed = enter(g, x, &g->data->input_norm);
    amx_matrix parts[3];
    project_qkv(g, &normed, parts);
    onednn_attention attention = {.problem = g->problem};
    attention.queries = rotate_queries(g, parts[LLM_W_Q], g->compute);
    attention.keys = append(g, parts[LLM_W_K], LLM_W_K);
    attention.values = append(g, parts[LLM_W_V], LLM_W_V);
    return build_mlp(g, project_onto(g, onednn_attend(g->plan, &attention), LLM_W_O, x));
}

/* Sets each direction's u, delta, B and C. */
static void select_from(const graph *g, amx_matrix x, llm_ssm_operands *mixer) {
    const llm_ssm *ssm = &g->problem->model->ssm;
    for (size_t way = 0; way < llm_ssm_directions(ssm); way++) {
        amx_scan_operands *scan = &mixer->scan[way];
        scan->u = onednn_convolve(g->plan, x, &mixer->conv[way]);
        const amx_matrix low = project_from(g, scan->u, NULL, llm_ssm_x_weight(way));
        scan->delta =
            project_from(g, llm_columns_of(low, 0, ssm->dt_rank), NULL, llm_ssm_dt_weight(way));
        scan->b = llm_columns_of(low, ssm->dt_rank, ssm->state);
        scan->c = llm_columns_of(low, ssm->dt_rank + ssm->state, ssm->state);
    }
}

/* ssm_conv, ssm_scan, or Mamba's block. */
static amx_matrix build_mixer(const graph *g, amx_matrix x) {
    const llm_problem *problem = g->problem;
    const size_t inner = problem->model->ssm.inner;
    llm_ssm_operands mixer = onednn_mixer(g->plan, g->data);
    if (problem->task == LLM_SSM_CONV) {
        select_from(g, x, &mixer);
        return onednn_selections(g->plan, problem, &mixer);
    }
    if (problem->task == LLM_SSM_SCAN) {
        llm_ssm_select(&mixer, &problem->model->ssm, x);
        return onednn_scan(g->plan, problem, &mixer, llm_columns_of(x, x.columns - inner, inner),
                           AMX_BF16);
    }
    const amx_matrix both = project_from(g, x, &g->data->input_norm, LLM_W_SSM_IN);
    select_from(g, llm_columns_of(both, 0, inner), &mixer);
    const amx_matrix y =
        onednn_scan(g->plan, problem, &mixer, llm_columns_of(both, inner, inner), g->compute);
    return project_onto(g, y, LLM_W_SSM_OUT, x);
}

static amx_matrix build_task(const graph *g, amx_matrix x) {
    const llm_data *data = g->data;
    switch (g->problem->task) {
    case LLM_PROJ_Q:
        x = project_from(g, x, &data->input_norm, LLM_W_Q);
        return merged_when_read(g, rotate_queries(g, x, AMX_BF16));
    case LLM_PROJ_K:
        return build_cache_projection(g, x, LLM_W_K);
    case LLM_PROJ_V:
        return build_cache_projection(g, x, LLM_W_V);
    case LLM_SSM_IN:
        x = project_from(g, x, &data->input_norm, LLM_W_SSM_IN);
        return onednn_convert(g->plan, x, AMX_BF16);
    case LLM_SSM_CONV:
    case LLM_SSM_SCAN:
        return build_mixer(g, x);
    case LLM_SSM_OUT:
    case LLM_PROJ_O:
        return project_onto(
            g, x, g->problem->task == LLM_PROJ_O ? LLM_W_O : LLM_W_SSM_OUT,
            refreshed(g, given(AMX_BF16, data->residual, x.rows, g->problem->model->hidden)));
    case LLM_MLP:
        return build_mlp(g, x);
    case LLM_BLOCK:
        return llm_is_ssm(g->problem) ? build_mixer(g, x) : build_block(g, x);
    default:
        return onednn_convert(g->plan, project_from(g, x, &data->final_norm, LLM_W_HEAD), AMX_BF16);
    }
}

void onednn_build_case(onednn_plan *plan, const llm_data *data, amx_matrix outputs[LLM_MAX_GEMMS]) {
    const onednn_context *context = plan->context;
    const llm_problem *problem = &data->problem;
    graph g = {plan, data, problem, context->compute, context->fused};
    bool int8 = takes_bytes(&g);
    if (!int8 && problem->format->compute == AMX_U8 && problem->task != LLM_SDPA) {
        onednn_note(plan, "float activations stand in");
    }
    if (int8 && problem->task != LLM_SDPA && problem->task != LLM_SSM_SCAN &&
        data->quantized == AMX_U7) {
        onednn_note(plan, "7-bit activations");
    }
    if (context->compute == AMX_F32 && (!int8 || llm_includes(problem, LLM_SDPA))) {
        onednn_note(plan, "FP32 arithmetic");
    }

    amx_matrix input = given(AMX_BF16, data->input, llm_rows(problem), llm_input_columns(problem));
    if (problem->task == (context->layer == LLM_TASK ? LLM_GEMM : LLM_BLOCK)) {
        onednn_fail(plan, LLM_UNSUPPORTED, "the task has no such layer");
    } else if (problem->task == LLM_SDPA) {
        outputs[0] = build_sdpa(&g, input);
    } else if (context->layer == LLM_TASK || problem->task == LLM_SSM_SCAN) {
        outputs[0] = build_task(&g, refreshed(&g, input));
    } else {
        build_gemms(&g, outputs);
    }
}

/* Ops and tasks around a plug-in's GEMM. Each other step is a pass of its own, in this project's
 * vector code, as a framework that was given that GEMM would run it. */
#include "tools/plugin/case.h"

#include <stdio.h>

#define MORE_THAN_A_GEMM "this task takes more than a GEMM"

static amx_status run_convert(const plugin_case *c, const plugin_step *s) {
    return amx_rows_convert(c->base->engine, &s->in, &s->norm, &s->out, s->scales, NULL);
}

static amx_status run_combine(const plugin_case *c, const plugin_step *s) {
    return amx_rows_combine(c->base->engine, &s->in, s->activation,
                            s->multiply.data ? &s->multiply : NULL, s->add.data ? &s->add : NULL,
                            &s->in, NULL);
}

static amx_status run_rope(const plugin_case *c, const plugin_step *s) {
    return amx_rows_rope(c->base->engine, &s->in, &c->base->data->rope, &s->in, NULL);
}

static amx_status run_append(const plugin_case *c, const plugin_step *s) {
    return amx_kv_cache_write(c->base->cache, s->side, c->base->data->problem.context, &s->in,
                              NULL);
}

static amx_status run_attention(const plugin_case *c, const plugin_step *s) {
    (void)s;
    const native_case *base = c->base;
    return amx_attention_run(base->attention, &base->attention_input, &base->attention_output,
                             NULL);
}

static amx_status run_steps(plugin_case *c) {
    for (const plugin_step *step = c->steps; step < c->steps + c->step_count; step++) {
        NATIVE_TRY(step->run(c, step));
    }
    return AMX_OK;
}

static void add(plugin_case *c, plugin_step step) { c->steps[c->step_count++] = step; }

static amx_matrix new_matrix(plugin_case *c, amx_type type, size_t rows, size_t columns) {
    return (amx_matrix){type, native_buffer(c->base, rows, columns, type), rows, columns, 0};
}

static amx_matrix fresh_matrix(plugin_case *c, const void *from, amx_type type, size_t rows,
                               size_t columns) {
    void *data = (void *)native_fresh(c->base, from, rows, columns, type);
    return (amx_matrix){type, data, rows, columns, 0};
}

static void set_result(plugin_case *c, size_t index, amx_matrix result) {
    c->results[index] = (amx_output){.type = result.type, .data = result.data};
    c->base->results[index] = &c->results[index];
}

/* A GEMM's rows, in the plug-in's type. Bytes stand for (byte - zero_point) * scale. */
typedef struct {
    uint32_t type;
    amx_matrix rows;
    float *scales;
    int zero_point;
} operand;

static operand given_to_plugin(plugin_case *c, operand a) {
    plugin_note_buffer(c, "A", a.rows.data,
                       a.rows.rows * a.rows.columns * amx_type_size(a.rows.type));
    return a;
}

/* The passes that take BF16 rows to the plug-in's type, with their norm if `norm` is set. */
static operand add_entry(plugin_case *c, uint32_t type, amx_matrix x, const amx_norm *norm) {
    const bool bytes = type & (AMX_MFU_U8S8 | AMX_MFU_S8S8);
    const amx_type wanted = bytes                 ? c->base->data->quantized
                            : type == AMX_MFU_F32 ? AMX_F32
                                                  : AMX_BF16;
    operand a = {.type = type, .rows = x};
    if (norm || wanted != AMX_BF16) {
        a.rows = new_matrix(c, wanted, x.rows, x.columns);
        a.scales = bytes ? native_buffer(c->base, x.rows, 1, AMX_F32) : NULL;
        a.zero_point = !bytes ? 0 : wanted == AMX_U7 ? 64 : 128;
        add(c, (plugin_step){run_convert, .in = x, .out = a.rows, .scales = a.scales,
                             .norm = norm ? *norm : (amx_norm){0}});
    }
    if (type == AMX_MFU_S8S8) {
        add(c, (plugin_step){plugin_pass, .in = a.rows, .out = a.rows, .zero_point = a.zero_point});
        a.zero_point = 0;
    }
    return given_to_plugin(c, a);
}

static amx_status add_linear(plugin_case *c, operand a, llm_weight weight, amx_matrix *out) {
    plugin_product *product;
    NATIVE_TRY(plugin_product_add(c, a.type, weight, a.rows.data, a.rows.rows, false, &product));
    *out = new_matrix(c, AMX_BF16, product->m, product->n);
    add(c, (plugin_step){plugin_product_run, .product = product});
    add(c, (plugin_step){plugin_pass, .product = product, .out = *out,
                         .in = {AMX_F32, product->sums, product->m, product->n, 0},
                         .weights = &c->base->data->weights[weight], .scales = a.scales,
                         .zero_point = a.zero_point});
    return AMX_OK;
}

/* ---- The kernel and op layers ---- */

/* A copy of the activations in the plug-in's type, made now. */
static amx_status convert_now(plugin_case *c, uint32_t type, const llm_activations *a,
                              const llm_gemm *gemm, amx_matrix *out) {
    const amx_matrix in = {a->type, a->data, gemm->m, gemm->k, 0};
    *out = new_matrix(c, type == AMX_MFU_F32 ? AMX_F32 : a->type, gemm->m, gemm->k);
    if (!out->data || c->base->dry) {
        return out->data ? AMX_OK : AMX_ERROR_MEMORY;
    }
    if (a->type == AMX_BF16) {
        return amx_rows_convert(c->base->engine, &in, NULL, out, NULL, NULL);
    }
    return plugin_pass(c, &(plugin_step){.in = in,
                                         .out = *out,
                                         .zero_point = type == AMX_MFU_S8S8 ? a->zero_point : 0});
}

/* The kernel layer's sums are those of unsigned activations, which lie a zero point higher. */
static void read_signed_sums(const plugin_case *c, size_t index, const llm_output *output) {
    const plugin_product *p = &c->products[index];
    const uint32_t zero = c->base->data->quantized == AMX_U7 ? 64 : 128;
    for (size_t i = 0; i < p->m * p->n; i++) {
        ((uint32_t *)output->data)[i] =
            ((const uint32_t *)p->sums)[i] + zero * (uint32_t)p->column_sums[i % p->n];
    }
}

static amx_status add_kernel(plugin_case *c, uint32_t type, const llm_gemm *gemm, amx_matrix *out) {
    operand a = {.type = type};
    plugin_product *product;
    NATIVE_TRY(convert_now(c, type, &c->base->data->activations[gemm->weight], gemm, &a.rows));
    given_to_plugin(c, a);
    NATIVE_TRY(plugin_product_add(c, type, gemm->weight, a.rows.data, gemm->m, true, &product));
    add(c, (plugin_step){plugin_product_run, .product = product});
    *out = (amx_matrix){.type = AMX_F32, .data = product->sums};
    c->read = type == AMX_MFU_S8S8 ? read_signed_sums : NULL;
    return AMX_OK;
}

static amx_status add_op(plugin_case *c, uint32_t type, const llm_gemm *gemm, amx_matrix *out) {
    const llm_activations *given = &c->base->data->activations[gemm->weight];
    amx_matrix source = {.data = given->data};
    /* A framework would have quantised to signed bytes in the first place. */
    NATIVE_TRY(type == AMX_MFU_S8S8 ? convert_now(c, type, given, gemm, &source) : AMX_OK);
    const amx_matrix rows = fresh_matrix(c, source.data, given->type, gemm->m, gemm->k);
    const int zero_point = type == AMX_MFU_S8S8 ? 0 : given->zero_point;
    const operand a = given->type == AMX_BF16
                          ? add_entry(c, type, rows, NULL)
                          : given_to_plugin(c, (operand){type, rows, given->scales, zero_point});
    return add_linear(c, a, gemm->weight, out);
}

static amx_status add_products(plugin_case *c, uint32_t type) {
    llm_gemm gemms[LLM_MAX_GEMMS];
    const size_t count = llm_gemms(&c->base->data->problem, gemms);
    for (size_t i = 0; i < count; i++) {
        amx_matrix out;
        NATIVE_TRY((c->base->layer == LLM_KERNEL ? add_kernel : add_op)(c, type, &gemms[i], &out));
        set_result(c, i, out);
    }
    return count ? AMX_OK : plugin_decline(c, MORE_THAN_A_GEMM);
}

/* ---- The task layer ---- */

static amx_status add_heads(plugin_case *c, operand a, llm_weight weight, amx_matrix *out) {
    NATIVE_TRY(add_linear(c, a, weight, out));
    if (weight != LLM_W_V && c->base->data->rope.cos) {
        add(c, (plugin_step){run_rope, .in = *out});
    }
    if (weight != LLM_W_Q) {
        add(c, (plugin_step){run_append, .in = *out,
                             .side = weight == LLM_W_K ? AMX_KEYS : AMX_VALUES});
    }
    return AMX_OK;
}

static amx_status add_projected(plugin_case *c, uint32_t type, amx_matrix x, llm_weight weight,
                                amx_matrix residual, amx_matrix *out) {
    NATIVE_TRY(add_linear(c, add_entry(c, type, x, NULL), weight, out));
    add(c, (plugin_step){run_combine, .in = *out, .add = residual});
    return AMX_OK;
}

static amx_status add_mlp(plugin_case *c, uint32_t type, amx_matrix x, amx_matrix *out) {
    const operand a = add_entry(c, type, x, &c->base->data->mlp_norm);
    const bool gated = c->base->data->problem.model->gated;
    amx_matrix first, up = {0};
    NATIVE_TRY(add_linear(c, a, gated ? LLM_W_GATE : LLM_W_UP, &first));
    NATIVE_TRY(gated ? add_linear(c, a, LLM_W_UP, &up) : AMX_OK);
    add(c, (plugin_step){run_combine, .in = first, .activation = c->base->data->activation,
                         .multiply = up});
    return add_projected(c, type, first, LLM_W_DOWN, x, out);
}

static amx_status add_block(plugin_case *c, uint32_t type, amx_matrix x, amx_matrix *out) {
    native_case *base = c->base;
    const operand a = add_entry(c, type, x, &base->data->input_norm);
    amx_matrix queries, appended, middle;
    NATIVE_TRY(native_add_cache(base, base->data->problem.context));
    NATIVE_TRY(add_heads(c, a, LLM_W_Q, &queries));
    NATIVE_TRY(add_heads(c, a, LLM_W_K, &appended));
    NATIVE_TRY(add_heads(c, a, LLM_W_V, &appended));
    NATIVE_TRY(native_add_attention(base, 0));
    const amx_matrix merged = new_matrix(c, AMX_BF16, queries.rows, queries.columns);
    base->attention_input.queries = queries.data;
    base->attention_output.data = merged.data;
    add(c, (plugin_step){.run = run_attention});
    NATIVE_TRY(add_projected(c, type, merged, LLM_W_O, x, &middle));
    return add_mlp(c, type, middle, out);
}

static amx_status add_task(plugin_case *c, uint32_t type, amx_matrix *out) {
    const llm_data *data = c->base->data;
    const llm_problem *problem = &data->problem;
    const size_t rows = llm_rows(problem);
    const amx_matrix x = fresh_matrix(c, data->input, AMX_BF16, rows, llm_input_columns(problem));
    amx_matrix appended;
    switch (problem->task) {
    case LLM_PROJ_Q:
        return add_heads(c, add_entry(c, type, x, &data->input_norm), LLM_W_Q, out);
    case LLM_PROJ_K:
    case LLM_PROJ_V:
        NATIVE_TRY(native_add_cache(c->base, problem->context));
        return add_heads(c, add_entry(c, type, x, NULL),
                         problem->task == LLM_PROJ_K ? LLM_W_K : LLM_W_V, &appended);
    case LLM_SSM_IN:
        return add_linear(c, add_entry(c, type, x, &data->input_norm), LLM_W_SSM_IN, out);
    case LLM_PROJ_O:
    case LLM_SSM_OUT:
        return add_projected(
            c, type, x, problem->task == LLM_PROJ_O ? LLM_W_O : LLM_W_SSM_OUT,
            fresh_matrix(c, data->residual, AMX_BF16, rows, problem->model->hidden), out);
    case LLM_MLP:
        return add_mlp(c, type, x, out);
    case LLM_BLOCK:
        return problem->model->heads ? add_block(c, type, x, out)
                                     : plugin_decline(c, MORE_THAN_A_GEMM);
    case LLM_LM_HEAD:
        return add_linear(c, add_entry(c, type, x, &data->final_norm), LLM_W_HEAD, out);
    default:
        return plugin_decline(c, MORE_THAN_A_GEMM);
    }
}

amx_status plugin_prepare_steps(plugin_case *c) {
    uint32_t type;
    NATIVE_TRY(plugin_choose_type(c, c->base->data->problem.format, c->base->layer, &type));
    const bool has_attention = c->base->data->problem.task == LLM_BLOCK;
    snprintf(c->base->info->note, sizeof c->base->info->note, "%s%s%s",
             type == AMX_MFU_F32 ? "computed in FP32, on FP32 weights" : "",
             type == AMX_MFU_F32 && has_attention ? "; " : "",
             has_attention ? "attention is native's" : "");
    c->run = run_steps;
    if (c->base->layer != LLM_TASK) {
        return add_products(c, type);
    }
    amx_matrix out = {0};
    NATIVE_TRY(add_task(c, type, &out));
    if (out.data) { /* else the result is in the cache */
        set_result(c, 0, out);
    }
    return AMX_OK;
}

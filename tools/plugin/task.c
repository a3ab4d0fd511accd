/* A task that a plug-in runs whole. */
#include "tools/plugin/case.h"

static void *allocate(const amx_mfu_task *task, size_t bytes, bool is_weights) {
    plugin_case *c = task->host;
    if (!c->base->info) { /* it has been prepared */
        return NULL;
    }
    return (is_weights ? plugin_weights_buffer : plugin_buffer)(c, "its own memory", bytes);
}

static amx_status run(plugin_case *c) {
    c->source->declared.task(&c->task);
    return AMX_OK;
}

static void read_cache(const plugin_case *c, size_t index, const llm_output *output) {
    (void)index;
    const amx_mfu_task *t = &c->task;
    const uint16_t *cache = t->task == AMX_MFU_PROJ_K ? t->keys : t->values;
    for (size_t row = 0; row < output->rows; row++) {
        const size_t token =
            row / t->tokens * (t->context + t->tokens) + t->context + row % t->tokens;
        for (size_t column = 0; column < output->columns; column++) {
            ((float *)output->data)[row * output->columns + column] =
                amx_bf16_to_float(cache[token * output->columns + column]);
        }
    }
}

/* The tokens that the task is to append are NaN until it does. */
static uint16_t *copy_cache(plugin_case *c, const char *name, const amx_bf16 *all) {
    const amx_mfu_task *t = &c->task;
    const size_t width = t->kv_heads * t->head_dim, length = (t->context + t->tokens) * width;
    const size_t kept = t->task == AMX_MFU_SDPA ? length : t->context * width;
    uint16_t *copy = all ? plugin_weights_buffer(c, name, t->batch * length * sizeof *copy) : NULL;
    for (size_t i = 0; copy && !c->base->dry && i < t->batch; i++) {
        memcpy(copy + i * length, all + i * length, kept * sizeof *copy);
        memset(copy + i * length + kept, 0xff, (length - kept) * sizeof *copy);
    }
    return copy;
}

static const uint16_t *fresh_rows(plugin_case *c, const char *name, const amx_bf16 *from,
                                  size_t columns) {
    const size_t rows = c->task.rows;
    const void *copy = from ? native_fresh(c->base, from, rows, columns, AMX_BF16) : NULL;
    plugin_note_buffer(c, name, copy, rows * columns * sizeof *from);
    return copy;
}

static amx_status copy_weights(plugin_case *c) {
    amx_mfu_task *t = &c->task;
    const amx_mfu_weights **const fields[LLM_WEIGHT_COUNT] = {
        [LLM_W_Q] = &t->q,       [LLM_W_K] = &t->k,       [LLM_W_V] = &t->v,
        [LLM_W_O] = &t->o,       [LLM_W_GATE] = &t->gate, [LLM_W_UP] = &t->up,
        [LLM_W_DOWN] = &t->down, [LLM_W_HEAD] = &t->head};
    llm_gemm gemms[LLM_MAX_GEMMS];
    const size_t count = llm_gemms(&c->base->data->problem, gemms);
    for (size_t i = 0; i < count; i++) {
        const llm_weight which = gemms[i].weight;
        NATIVE_TRY(
            plugin_copy_weights(c, &c->base->data->weights[which], true, &c->task_weights[which]));
        *fields[which] = &c->task_weights[which];
    }
    return AMX_OK;
}

/* What the header promises of a task. */
static bool has_llama_steps(const llm_model *m) {
    return llm_kind_of(m) == LLM_DENSE && m->gated && m->activation == LLM_SILU &&
           m->norm == LLM_RMS_NORM && m->rope_theta > 0 && !m->qk_norm && !m->window &&
           (!m->rope_dim || m->rope_dim == m->head_dim);
}

static void add_output(plugin_case *c) {
    amx_mfu_task *t = &c->task;
    if (t->task & (AMX_MFU_PROJ_K | AMX_MFU_PROJ_V)) {
        c->read = read_cache;
        return;
    }
    const size_t bytes = t->rows * llm_output_columns(&c->base->data->problem) * sizeof *t->output;
    t->output = plugin_buffer(c, "the output", bytes);
    if (t->output && !c->base->dry) {
        memset(t->output, 0xff, bytes);
    }
    c->results[0] = (amx_output){.type = AMX_BF16, .data = t->output};
    c->base->results[0] = &c->results[0];
}

amx_status plugin_prepare_task(plugin_case *c) {
    const amx_mfu_plugin *declared = &c->source->declared;
    const llm_data *data = c->base->data;
    const llm_problem *problem = &data->problem;
    const llm_model *model = problem->model;
    amx_mfu_task *t = &c->task;
    *t = (amx_mfu_task){.task = t->task,
                        .type = problem->task == LLM_SDPA ? AMX_MFU_BF16
                                                          : plugin_type_of(problem->format),
                        .threads = amx_engine_threads(c->base->engine),
                        .batch = problem->batch,
                        .tokens = problem->tokens,
                        .context = problem->context,
                        .rows = llm_rows(problem),
                        .hidden = model->hidden,
                        .heads = model->heads,
                        .kv_heads = model->kv_heads,
                        .head_dim = model->head_dim,
                        .input_norm = data->input_norm.weight,
                        .mlp_norm = data->mlp_norm.weight,
                        .final_norm = data->final_norm.weight,
                        .norm_epsilon = (float)model->norm_epsilon,
                        .rope_cos = data->rope.cos,
                        .rope_sin = data->rope.sin,
                        .params = c->params,
                        .allocate = allocate,
                        .host = c};
    if (!(t->type & declared->types)) {
        return plugin_decline(c, PLUGIN_NO_TYPE);
    }
    if (!has_llama_steps(model)) {
        return plugin_decline(
            c, "a plug-in's whole task has Llama's steps, and this model has others");
    }
    t->input = fresh_rows(c, "the input", data->input, llm_input_columns(problem));
    t->residual = fresh_rows(c, "the residual", data->residual, model->hidden);
    t->keys = copy_cache(c, "the keys", data->keys);
    t->values = copy_cache(c, "the values", data->values);
    add_output(c);
    NATIVE_TRY(copy_weights(c));
    NATIVE_TRY(c->base->arena.failed ? AMX_ERROR_MEMORY : AMX_OK);
    const char *reason = declared->prepare_task ? declared->prepare_task(t) : NULL;
    if (reason) {
        return plugin_decline(c, "%s", reason);
    }
    c->task_prepared = true;
    c->run = run;
    return AMX_OK;
}

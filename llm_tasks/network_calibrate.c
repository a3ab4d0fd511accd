/* Finding the range of every activation that a matrix meets. Fused operators keep those to
 * themselves, so the step before each matrix is run again, into plain rows. */
#include "llm_tasks/network_state.h"
#include "llm_tasks/smooth.h"

#include <stdlib.h>

typedef struct {
    const llm_pass *pass;
    const llm_model *model;
    amx_matmul *up;
    float *rows;
    float *ranges;
} watcher;

static void raise_range(const watcher *w, size_t layer, llm_weight weight) {
    size_t columns;
    float *range = w->ranges + llm_range_at(w->model, layer, weight, &columns);
    for (size_t row = 0; row < w->pass->tokens; row++) {
        llm_raise_to_sizes(range, w->rows + row * columns, columns);
    }
}

static amx_status watch_norm(const watcher *w, size_t layer, llm_weight weight,
                             const amx_input *input) {
    const amx_matrix in = {AMX_BF16, (void *)input->data, w->pass->tokens, w->model->hidden, 0};
    const amx_matrix out = {AMX_F32, w->rows, in.rows, in.columns, 0};
    NATIVE_TRY(
        amx_rows_convert(w->pass->block.prepared->engine, &in, &input->norm, &out, NULL, NULL));
    raise_range(w, layer, weight);
    return AMX_OK;
}

static amx_status watch_layer(const watcher *w, size_t layer) {
    const native_case c = network_bind(w->pass, layer, 0);
    const amx_output plain = {.type = AMX_F32, .data = w->rows};
    NATIVE_TRY(watch_norm(w, layer, LLM_W_Q, &c.matmuls[0].input));
    NATIVE_TRY(native_run(&c, NULL));

    NATIVE_TRY(amx_attention_run(c.attention, &c.attention_input, &plain, NULL));
    raise_range(w, layer, LLM_W_O);

    NATIVE_TRY(watch_norm(w, layer, LLM_W_UP, &c.mlp_input));
    amx_output hidden = plain;
    hidden.activation = c.mlp_weights.activation;
    NATIVE_TRY(amx_matmul_run(w->up, &c.mlp_input, c.mlp_weights.up, &hidden, NULL));
    raise_range(w, layer, LLM_W_DOWN);
    return AMX_OK;
}

static amx_status watch_all(watcher *w, const uint32_t *tokens) {
    const llm_pass *pass = w->pass;
    const llm_network *network = pass->network;
    const native_case *block = pass->block.prepared;
    NATIVE_TRY(
        amx_matmul_create(block->engine, block->mlp_weights.up, pass->tokens, AMX_BF16, &w->up));
    for (size_t i = 0; i < pass->tokens; i++) {
        network->desc.embed(network->desc.context, tokens[i], pass->stream + i * w->model->hidden);
    }
    for (size_t layer = 0; layer < w->model->layers; layer++) {
        NATIVE_TRY(watch_layer(w, layer));
    }
    const amx_input last = {.data = pass->stream,
                            .norm = network->layers[w->model->layers].data.final_norm};
    return watch_norm(w, w->model->layers, LLM_W_HEAD, &last);
}

bool llm_pass_calibrate(llm_pass *pass, const uint32_t *tokens, float *ranges) {
    const llm_model *model = pass->network->desc.model;
    const size_t widest = model->hidden + model->heads * model->head_dim + model->intermediate;
    watcher w = {.pass = pass, .model = model};
    w.ranges = ranges;
    w.rows = malloc(pass->tokens * widest * sizeof *w.rows);
    const amx_status status = w.rows ? watch_all(&w, tokens) : AMX_ERROR_MEMORY;
    amx_matmul_destroy(w.up);
    free(w.rows);
    return network_check(pass->network, status);
}

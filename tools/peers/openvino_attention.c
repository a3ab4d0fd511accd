/* Attention, as OpenVINO's own language-model pipeline runs it: paged. */
#include "tools/peers/openvino_tasks.h"

#include <stdlib.h>

static ir_value remembered(ir_graph *g, ir_value initial, const char *name, const char *shape) {
    return IR(
        g, "ReadValue", "opset6",
        label_of("variable_id='%s' variable_type='f32' variable_shape='%s'", name, shape).text,
        initial);
}

static void remember(ir_graph *g, ir_value x, const char *name) {
    IR(g, "Assign", "opset6", label_of("variable_id='%s'", name).text, x);
}

static ir_value for_each_query_head(ir_graph *g, const llm_model *model, ir_value x) {
    if (model->heads == model->kv_heads) {
        return x;
    }
    x = IR(g, "Unsqueeze", NULL, NULL, x, ir_integer(g, 2));
    x = IR(g, "Broadcast", "opset3", "mode='bidirectional'", x,
           ir_integers(g, OV_SHAPE(1, 1, (int64_t)(model->heads / model->kv_heads), 1, 1)));
    return ir_reshape(g, x, OV_SHAPE(0, (int64_t)model->heads, -1, (int64_t)model->head_dim));
}

/* The cached and the new keys or values. */
static ir_value all_tokens(openvino_build *b, ir_value fresh, ir_value beams, const char *name) {
    ir_graph *g = b->g;
    const llm_model *model = b->data->problem.model;
    const int64_t heads = (int64_t)model->kv_heads, size = (int64_t)model->head_dim;
    const ir_value empty = ir_constant(g, "f32", OV_SHAPE(1, heads, 0, size), "", 0);
    ir_value x =
        remembered(g, empty, name, label_of("?,%zu,?,%zu", model->kv_heads, model->head_dim).text);
    x = IR(g, "Gather", "opset8", "batch_dims='0'", x, beams, ir_integer(g, 0));
    x = IR(g, "Concat", NULL, "axis='2'", x, fresh);
    remember(g, x, name);
    return for_each_query_head(g, model, x);
}

/* The list first, first + step, ... */
static void add_series(ir_graph *g, const char *name, ov_shape shape, size_t first, size_t step) {
    const ir_port *port = ir_add_port(g, name, OV_I32, shape);
    for (size_t i = 0; port->data && i < port->bytes / sizeof(int32_t); i++) {
        ((int32_t *)port->data)[i] = (int32_t)(first + i * step);
    }
}

/* Gives a cache of [sequence][page][head][token of the page][head_dim] each sequence's first
 * `filled` tokens. */
static void fill_cache(const llm_problem *p, ir_port *cache, const amx_bf16 *plain, size_t filled) {
    const size_t heads = p->model->kv_heads, size = p->model->head_dim;
    const size_t pages = (size_t)cache->dims[0] / p->batch, page_tokens = (size_t)cache->dims[2];
    cache->cold = true;
    for (size_t i = 0; cache->data && i < p->batch * filled * heads; i++) {
        const size_t head = i % heads, token = i / heads % filled, sequence = i / heads / filled;
        const size_t page = sequence * pages + token / page_tokens;
        const size_t row = sequence * (p->context + p->tokens) + token;
        openvino_store(cache->type, cache->data,
                       ((page * heads + head) * page_tokens + token % page_tokens) * size,
                       plain + (row * heads + head) * size, size);
    }
}

/* The inputs that the runtime's transformation gives the graph. */
static void add_paging(openvino_build *b) {
    ir_graph *g = b->g;
    const llm_problem *p = &b->data->problem;
    const size_t length = p->context + p->tokens,
                 pages = (length + OPENVINO_PAGE_TOKENS - 1) / OPENVINO_PAGE_TOKENS;
    const int64_t batch = (int64_t)p->batch, all_pages = batch * (int64_t)pages;
    const ov_shape shape = OV_SHAPE(all_pages, (int64_t)p->model->kv_heads, OPENVINO_PAGE_TOKENS,
                                    (int64_t)p->model->head_dim);
    const ov_type type = openvino_cache_type(&b->settings);
    fill_cache(p, ir_add_port(g, "key_cache.0", type, shape), b->data->keys, p->context);
    fill_cache(p, ir_add_port(g, "value_cache.0", type, shape), b->data->values, p->context);
    add_series(g, "past_lens", OV_SHAPE(batch), p->context, 0);
    add_series(g, "subsequence_begins", OV_SHAPE(batch + 1), 0, p->tokens);
    add_series(g, "block_indices", OV_SHAPE(all_pages), 0, 1);
    add_series(g, "block_indices_begins", OV_SHAPE(batch + 1), 0, pages);
    add_series(g, "max_context_len", OV_SCALAR, length, 0);
    b->settings.paged = true;
}

/* Each sequence's first tokens, as [batch, heads, length, head_dim]. */
static ir_value plain_cache(openvino_build *b, const amx_bf16 *plain, size_t length) {
    const llm_problem *p = &b->data->problem;
    const ov_shape shape = OV_SHAPE((int64_t)p->batch, (int64_t)p->model->kv_heads, (int64_t)length,
                                    (int64_t)p->model->head_dim);
    ir_port *port;
    const ir_value cache = ir_input(b->g, b->settings.precision, shape, &port);
    fill_cache(p, port, plain, length);
    return ir_convert(b->g, cache, "f32");
}

/* From split heads to [batch, heads, tokens, head_dim]. */
static ir_value in_sequences(openvino_build *b, ir_value x, size_t heads) {
    const llm_problem *p = &b->data->problem;
    x = ir_reshape(b->g, x,
                   OV_SHAPE((int64_t)p->batch, -1, (int64_t)heads, (int64_t)p->model->head_dim));
    return ir_transpose(b->g, x, OV_SHAPE(0, 2, 1, 3));
}

static ir_value encoder_tokens(openvino_build *b, const amx_bf16 *cached, ir_value fresh) {
    const llm_problem *p = &b->data->problem;
    ir_value x = in_sequences(b, fresh, p->model->kv_heads);
    if (p->context) {
        x = IR(b->g, "Concat", NULL, "axis='2'", plain_cache(b, cached, p->context), x);
    }
    return for_each_query_head(b->g, p->model, x);
}

static ir_value encoder_attention(openvino_build *b, ir_value queries, ir_value keys,
                                  ir_value values) {
    ir_graph *g = b->g;
    const llm_model *model = b->data->problem.model;
    queries = in_sequences(b, queries, model->heads);
    keys = encoder_tokens(b, b->data->keys, keys);
    values = encoder_tokens(b, b->data->values, values);
    const ir_value heads =
        IR(g, "ScaledDotProductAttention", "opset13", "causal='false'", queries, keys, values);
    return ir_reshape(g, ir_transpose(g, heads, OV_SHAPE(0, 2, 1, 3)),
                      OV_SHAPE(-1, 1, (int64_t)(model->heads * model->head_dim)));
}

ir_value openvino_attention(openvino_build *b, ir_value queries, ir_value keys, ir_value values) {
    ir_graph *g = b->g;
    if (b->data->problem.model->encoder) {
        return encoder_attention(b, queries, keys, values);
    }
    /* The transformation looks for these, and leaves them unused. */
    ir_parameter(g, "input_ids", "i64", OV_SHAPE(-1, -1));
    ir_parameter(g, "position_ids", "i64", OV_SHAPE(-1, -1));
    const ir_value mask = ir_parameter(g, "attention_mask", "f32", OV_SHAPE(-1, -1));
    const ir_value beams = ir_parameter(g, "beam_idx", "i32", OV_SHAPE(-1));
    keys = all_tokens(b, keys, beams, "past_key_values.0.key");
    values = all_tokens(b, values, beams, "past_key_values.0.value");
    add_paging(b);
    const ir_value heads = IR(g, "ScaledDotProductAttention", "opset13", "causal='false'", queries,
                              keys, values, mask);
    return ir_reshape(
        g, ir_transpose(g, heads, OV_SHAPE(0, 2, 1, 3)),
        OV_SHAPE(0, 1,
                 (int64_t)(b->data->problem.model->heads * b->data->problem.model->head_dim)));
}

ir_value openvino_split_heads(openvino_build *b, ir_value x, size_t width) {
    const int64_t size = (int64_t)b->data->problem.model->head_dim;
    return ir_reshape(b->g, x, OV_SHAPE(0, (int64_t)width / size, 1, size));
}

static ir_value heads_of(openvino_build *b, const amx_bf16 *rows, size_t width) {
    return openvino_split_heads(b, openvino_tokens(b, rows, width), width);
}

static ir_value new_tokens(openvino_build *b, const amx_bf16 *plain) {
    const llm_problem *p = &b->data->problem;
    const size_t width = p->model->kv_heads * p->model->head_dim, count = p->tokens * width;
    amx_bf16 *rows = llm_arena_take(&b->g->temporary, p->batch * count * sizeof *rows);
    for (size_t i = 0; rows && i < p->batch; i++) {
        memcpy(rows + i * count, plain + (i + 1) * p->context * width + i * count,
               count * sizeof *rows);
    }
    return heads_of(b, rows, width);
}

ir_value openvino_sdpa_task(openvino_build *b) {
    const llm_problem *p = &b->data->problem;
    const ir_value queries = heads_of(b, b->data->input, llm_input_columns(p));
    const ir_value keys = new_tokens(b, b->data->keys), values = new_tokens(b, b->data->values);
    return openvino_attention(b, queries, keys, values);
}

/* The query heads of a group are rows of one product, so keys and values are not repeated. */
ir_value openvino_sdpa_op(openvino_build *b) {
    ir_graph *g = b->g;
    const llm_problem *p = &b->data->problem;
    const int64_t batch = (int64_t)p->batch, tokens = (int64_t)p->tokens;
    const int64_t heads = (int64_t)p->model->kv_heads, size = (int64_t)p->model->head_dim;
    const int64_t group = (int64_t)p->model->heads / heads;
    const ir_value keys = plain_cache(b, b->data->keys, p->context + p->tokens);
    const ir_value values = plain_cache(b, b->data->values, p->context + p->tokens);
    ir_value queries =
        openvino_activations(b, b->data->input, OV_SHAPE(batch, tokens, heads, group * size));
    queries =
        ir_reshape(g, ir_transpose(g, queries, OV_SHAPE(0, 2, 1, 3)), OV_SHAPE(0, 0, -1, size));

    const size_t count = (p->tokens + LLM_SDPA_BLOCK - 1) / LLM_SDPA_BLOCK;
    ir_value *blocks = must_allocate(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++) {
        const int64_t first = (int64_t)i * LLM_SDPA_BLOCK;
        const int64_t seen = (int64_t)llm_sdpa_block_keys(p, (size_t)first);
        const ir_value block =
            ir_slice(g, queries, 2, first * group, (first + LLM_SDPA_BLOCK) * group);
        const ir_value scores = ir_matmul(g, block, ir_slice(g, keys, 2, 0, seen), true);
        blocks[i] = ir_matmul(g, scores, ir_slice(g, values, 2, 0, seen), false);
    }
    const ir_value all =
        ir_layer(g, (ir_op){.type = "Concat", .attributes = "axis='2'"}, blocks, count);
    free(blocks);
    return ir_transpose(g, ir_reshape(g, all, OV_SHAPE(0, 0, tokens, -1)), OV_SHAPE(0, 2, 1, 3));
}

void openvino_mark_as_model(openvino_build *b) {
    ir_graph *g = b->g;
    const float zero = 0;
    ir_value x =
        remembered(g, ir_small(g, "f32", OV_SHAPE(1, 1, 1), &zero, sizeof zero), "mark", "1,1,1");
    remember(g, ir_layer(g, (ir_op){.type = "Abs", .name = OPENVINO_MARK}, &x, 1), "mark");
    if (b->quantizes) {
        const ir_value low = ir_float(g, 0), high = ir_float(g, 1);
        x = IR(g, "FakeQuantize", NULL, "levels='256' auto_broadcast='numpy'", x, low, high, low,
               high);
    }
    x = IR(g, "ScaledDotProductAttention", "opset13", "causal='false'", x, x, x);
    ir_result(g, IR(g, "ShapeOf", "opset3", "output_type='i32'", x), OV_I32, OV_SHAPE(3));
}

/* Attention through oneDNN's graph API, which has taken grouped heads as they are since 3.9. */
#include "onednn_compare/attention.h"

#if defined(ONEDNN_BUILD_GRAPH) && ONEDNN_SINCE(9)

#include <math.h>
#include <oneapi/dnnl/dnnl_graph.h>
#include <stdlib.h>

/* The graph's tensors: its inputs, its output, and those in between. */
enum { QUERIES, KEYS, VALUES, SCALE, MASK, OUT, PRODUCTS, SCALED, MASKED, WEIGHTS, TENSORS };
enum { INPUTS = OUT, NONE = -1 };

typedef struct {
    onednn_step head;
    dnnl_graph_compiled_partition_t compiled;
    size_t input_count;
    dnnl_graph_tensor_t inputs[INPUTS], output, scratchpad;
} graph_step;

typedef struct {
    dnnl_graph_graph_t graph;
    dnnl_graph_logical_tensor_t tensors[TENSORS];
    void *data[TENSORS];
    bool refused;
} builder;

static bool check(builder *b, dnnl_status_t status) {
    b->refused |= status != dnnl_success;
    return !b->refused;
}

static void declare(builder *b, int id, onednn_view view) {
    dnnl_dims_t dims = {0}, strides = {0};
    memcpy(dims, view.dims, sizeof view.dims);
    memcpy(strides, view.strides, sizeof view.strides);
    b->data[id] = view.data;
    check(b, dnnl_graph_logical_tensor_init_with_strides(&b->tensors[id], id, view.type, view.rank,
                                                         dims, strides,
                                                         dnnl_graph_tensor_property_undef));
}

static void add_op(builder *b, dnnl_graph_op_kind_t kind, int first, int second, int result) {
    dnnl_graph_op_t op = NULL;
    if (!check(b, dnnl_graph_op_create(&op, result, kind, "sdpa"))) {
        dnnl_graph_op_destroy(op);
        return;
    }
    check(b, dnnl_graph_op_add_input(op, &b->tensors[first]));
    if (second != NONE) {
        check(b, dnnl_graph_op_add_input(op, &b->tensors[second]));
    }
    check(b, dnnl_graph_op_add_output(op, &b->tensors[result]));
    if (second == KEYS) {
        check(b, dnnl_graph_op_set_attr_bool(op, dnnl_graph_op_attr_transpose_b, &(uint8_t){1}, 1));
    }
    if (kind == dnnl_graph_op_softmax) {
        check(b, dnnl_graph_op_set_attr_s64(op, dnnl_graph_op_attr_axis, &(int64_t){-1}, 0));
    }
    check(b, dnnl_graph_add_op(b->graph, op));
    dnnl_graph_op_destroy(op);
}

/* [batch][kv_heads][group][tokens][head_dim]. With one token, a group's heads are the rows of one
 * product instead, so that the cache is read once. */
static onednn_view by_kv_head(onednn_view heads, const llm_problem *problem) {
    size_t kv_heads = problem->model->kv_heads;
    if (problem->tokens > 1) {
        return onednn_split(heads, 1, kv_heads);
    }
    heads.dims[2] = heads.dims[3];
    heads.strides[2] = heads.strides[3];
    heads.rank = 3;
    return onednn_split(heads, 1, kv_heads);
}

static void describe(builder *b, onednn_plan *plan, const onednn_attention *in, onednn_view out) {
    const llm_problem *problem = in->problem;
    bool several = problem->tokens > 1, masked = several && !problem->model->encoder;
    size_t kv_heads = problem->model->kv_heads;
    float *scale = onednn_buffer(plan, sizeof *scale);
    if (scale) {
        *scale = 1 / sqrtf((float)problem->model->head_dim);
    }
    onednn_view queries = by_kv_head(in->queries, problem);
    declare(b, QUERIES, queries);
    declare(b, KEYS, several ? onednn_split(in->keys, 1, kv_heads) : in->keys);
    declare(b, VALUES, several ? onednn_split(in->values, 1, kv_heads) : in->values);
    declare(b, SCALE, ONEDNN_DENSE(dnnl_f32, scale, 1));
    declare(b, OUT, by_kv_head(out, problem));

    size_t dims[ONEDNN_MAX_RANK];
    for (int axis = 0; axis < queries.rank; axis++) {
        dims[axis] = axis + 1 < queries.rank ? queries.dims[axis] : in->keys.dims[2];
    }
    for (int id = PRODUCTS; id <= WEIGHTS; id++) {
        declare(b, id,
                onednn_dense(id == WEIGHTS ? queries.type : dnnl_f32, NULL, queries.rank, dims));
    }

    add_op(b, dnnl_graph_op_matmul, QUERIES, KEYS, PRODUCTS);
    add_op(b, dnnl_graph_op_multiply, PRODUCTS, SCALE, SCALED);
    if (masked) {
        onednn_view mask = onednn_causal_mask(plan, problem, 0, problem->tokens, 1);
        declare(b, MASK, onednn_with_rank(mask, queries.rank));
        add_op(b, dnnl_graph_op_add, SCALED, MASK, MASKED);
    }
    add_op(b, dnnl_graph_op_softmax, masked ? MASKED : SCALED, NONE, WEIGHTS);
    add_op(b, dnnl_graph_op_matmul, WEIGHTS, VALUES, OUT);
}

static bool run_graph(const onednn_context *context, onednn_step *head) {
    graph_step *step = (graph_step *)head;
    const_dnnl_graph_tensor_t *inputs = (const_dnnl_graph_tensor_t *)step->inputs;
    const_dnnl_graph_tensor_t output = step->output;
#if ONEDNN_SINCE(13)
    dnnl_status_t status = dnnl_graph_compiled_partition_execute_v2(
        step->compiled, context->stream, step->input_count, inputs, 1, &output, step->scratchpad);
#else
    dnnl_status_t status = dnnl_graph_compiled_partition_execute(
        step->compiled, context->stream, step->input_count, inputs, 1, &output);
#endif
    return status == dnnl_success && dnnl_stream_wait(context->stream) == dnnl_success;
}

static void release_graph(onednn_step *head) {
    graph_step *step = (graph_step *)head;
    for (size_t i = 0; i < INPUTS; i++) {
        dnnl_graph_tensor_destroy(step->inputs[i]);
    }
    dnnl_graph_tensor_destroy(step->output);
    dnnl_graph_tensor_destroy(step->scratchpad);
    dnnl_graph_compiled_partition_destroy(step->compiled);
}

/* NULL unless the whole graph is one partition that oneDNN can run. */
static dnnl_graph_partition_t fuse(builder *b) {
    size_t count = 0;
    uint8_t supported = 0;
    dnnl_graph_partition_t partition = NULL;
    if (check(b, dnnl_graph_graph_finalize(b->graph)) &&
        check(b, dnnl_graph_graph_filter(b->graph, dnnl_graph_partition_policy_fusion)) &&
        check(b, dnnl_graph_graph_get_partition_num(b->graph, &count)) && count == 1 &&
        check(b, dnnl_graph_graph_get_partitions(b->graph, 1, &partition)) &&
        check(b, dnnl_graph_partition_is_supported(partition, &supported)) && supported) {
        return partition;
    }
    dnnl_graph_partition_destroy(partition);
    return NULL;
}

static bool compile(builder *b, onednn_plan *plan, dnnl_graph_partition_t partition,
                    graph_step *step) {
    dnnl_engine_t engine = plan->context->engine;
    dnnl_graph_logical_tensor_t ports[INPUTS];
    if (!check(b, dnnl_graph_partition_get_input_ports_num(partition, &step->input_count)) ||
        step->input_count > INPUTS ||
        !check(b, dnnl_graph_partition_get_input_ports(partition, step->input_count, ports))) {
        return false;
    }
    const dnnl_graph_logical_tensor_t *inputs[INPUTS], *output = &b->tensors[OUT];
    for (size_t i = 0; i < step->input_count; i++) {
        size_t id = ports[i].id;
        inputs[i] = &b->tensors[id];
        check(b, dnnl_graph_tensor_create(&step->inputs[i], inputs[i], engine, b->data[id]));
    }
    if (!check(b, dnnl_graph_tensor_create(&step->output, output, engine, b->data[OUT])) ||
        !check(b, dnnl_graph_compiled_partition_create(&step->compiled, partition)) ||
        !check(b, dnnl_graph_partition_compile(partition, step->compiled, step->input_count, inputs,
                                               1, &output, engine))) {
        return false;
    }
#if ONEDNN_SINCE(13)
    dnnl_graph_logical_tensor_t scratchpad;
    size_t bytes = 0;
    if (check(b, dnnl_graph_compiled_partition_get_scratchpad_logical_tensor(step->compiled,
                                                                             &scratchpad)) &&
        check(b, dnnl_graph_logical_tensor_get_mem_size(&scratchpad, &bytes)) && bytes) {
        check(b, dnnl_graph_tensor_create(&step->scratchpad, &scratchpad, engine,
                                          onednn_shared_buffer(plan, ONEDNN_SCRATCHPAD, bytes)));
    }
#endif
    return !b->refused;
}

void onednn_graph_sdpa(onednn_plan *plan, const onednn_attention *attention, onednn_view out) {
    builder b = {0};
    dnnl_graph_partition_t partition = NULL;
    if (check(&b, dnnl_graph_graph_create(&b.graph, dnnl_cpu))) {
        describe(&b, plan, attention, out);
        partition = fuse(&b);
    }
    graph_step *step = calloc(1, sizeof *step);
    if (step) {
        step->head = (onednn_step){.op = LLM_STEP_SDPA, .run = run_graph, .release = release_graph};
        if (!partition || !compile(&b, plan, partition, step)) {
            onednn_fail(plan, LLM_UNSUPPORTED, "oneDNN's graph API does not fuse this attention");
        }
    }
    onednn_name_impl(plan, "graph:sdpa");
    onednn_add_step(plan, (onednn_step *)step);
    dnnl_graph_partition_destroy(partition);
    dnnl_graph_graph_destroy(b.graph);
}

#else

void onednn_graph_sdpa(onednn_plan *plan, const onednn_attention *attention, onednn_view out) {
    (void)attention, (void)out;
    onednn_fail(plan, LLM_UNSUPPORTED, "this oneDNN has no graph API for grouped attention");
}

#endif

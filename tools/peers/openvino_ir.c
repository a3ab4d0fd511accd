#include "tools/peers/openvino_ir.h"

#include <stdlib.h>

ir_value ir_layer(ir_graph *g, ir_op op, const ir_value *inputs, size_t count) {
    const int id = g->layer_count++, output = (int)count;
    const label name = op.name ? label_of("%s", op.name) : label_of("%d", id);
    text_add(&g->layers, "<layer id='%d' name='%s' type='%s' version='%s'><data %s/>%s<input>", id,
             name.text, op.type, op.version ? op.version : "opset1",
             op.attributes ? op.attributes : "", op.extra ? op.extra : "");
    for (size_t i = 0; i < count; i++) {
        text_add(&g->layers, "<port id='%zu'/>", i);
        text_add(&g->edges, "<edge from-layer='%d' from-port='%d' to-layer='%d' to-port='%zu'/>",
                 inputs[i].layer, inputs[i].port, id, i);
    }
    text_add(&g->layers, "</input><output>");
    if (strcmp(op.type, "Result") != 0) {
        /* The reader infers the real type and shape. */
        text_add(&g->layers, "<port id='%d' precision='FP32' names='%s'/>", output, name.text);
    }
    text_add(&g->layers, "</output></layer>\n");
    return (ir_value){id, output};
}

ir_value ir_binary(ir_graph *g, const char *type, ir_value a, ir_value b) {
    return IR(g, type, NULL, "auto_broadcast='numpy'", a, b);
}

ir_value ir_convert(ir_graph *g, ir_value x, const char *type) {
    return IR(g, "Convert", NULL, label_of("destination_type='%s'", type).text, x);
}

ir_value ir_reshape(ir_graph *g, ir_value x, ov_shape shape) {
    const ir_value sizes = ir_integers(g, shape);
    return IR(g, "Reshape", NULL, "special_zero='true'", x, sizes);
}

ir_value ir_transpose(ir_graph *g, ir_value x, ov_shape order) {
    const ir_value axes = ir_integers(g, order);
    return IR(g, "Transpose", NULL, NULL, x, axes);
}

ir_value ir_slice(ir_graph *g, ir_value x, int64_t axis, int64_t first, int64_t end) {
    return IR(g, "Slice", "opset8", NULL, x, ir_integers(g, OV_SHAPE(first)),
              ir_integers(g, OV_SHAPE(end)), ir_integers(g, OV_SHAPE(1)),
              ir_integers(g, OV_SHAPE(axis)));
}

ir_value ir_matmul(ir_graph *g, ir_value a, ir_value b, bool transposed) {
    return IR(g, "MatMul", NULL,
              label_of("transpose_a='false' transpose_b='%s'", transposed ? "true" : "false").text,
              a, b);
}

static ir_value add_tensor(ir_graph *g, const char *layer, const char *type, ov_shape shape,
                           const char *name, const char *more) {
    text attributes = {0};
    text_add(&attributes, "element_type='%s' %s shape='", type, more);
    for (int64_t i = 0; i < shape.rank; i++) {
        text_add(&attributes, "%s%lld", i ? "," : "", (long long)shape.dims[i]);
    }
    text_add(&attributes, "'");
    const ir_value x = ir_layer(
        g, (ir_op){.type = layer, .attributes = text_of(&attributes), .name = name}, NULL, 0);
    text_free(&attributes);
    return x;
}

ir_value ir_constant(ir_graph *g, const char *type, ov_shape shape, const void *data,
                     size_t bytes) {
    enum { LINE = 64 };
    const size_t offset = g->constant_bytes;
    g->pieces = must_grow(g->pieces, g->piece_count, sizeof *g->pieces);
    g->pieces[g->piece_count++] = (ir_piece){data, offset, bytes};
    g->constant_bytes += (bytes / LINE + 1) * LINE;
    return add_tensor(g, "Const", type, shape, NULL,
                      label_of("offset='%zu' size='%zu'", offset, bytes).text);
}

ir_value ir_columns(ir_graph *g, const float *values, size_t count) {
    return ir_constant(g, "f32", OV_SHAPE(1, 1, (int64_t)count), values, count * sizeof *values);
}

ir_value ir_small(ir_graph *g, const char *type, ov_shape shape, const void *data, size_t bytes) {
    void *copy = llm_arena_take(&g->temporary, bytes);
    return ir_constant(g, type, shape, copy ? memcpy(copy, data, bytes) : NULL, bytes);
}

ir_value ir_integers(ir_graph *g, ov_shape list) {
    return ir_small(g, "i64", OV_SHAPE(list.rank), list.dims, (size_t)list.rank * sizeof(int64_t));
}

ir_value ir_integer(ir_graph *g, int64_t value) {
    return ir_small(g, "i64", OV_SCALAR, &value, sizeof value);
}

ir_value ir_float(ir_graph *g, float value) {
    return ir_small(g, "f32", OV_SCALAR, &value, sizeof value);
}

static const struct {
    const char *name;
    size_t bytes;
} types[] = {[OV_BF16] = {"bf16", 2}, [OV_F16] = {"f16", 2}, [OV_F32] = {"f32", 4},
             [OV_I8] = {"i8", 1},     [OV_I32] = {"i32", 4}, [OV_U8] = {"u8", 1}};

const char *ir_type_name(ov_type type) { return types[type].name; }

ir_port *ir_add_port(ir_graph *g, const char *name, ov_type type, ov_shape shape) {
    ir_port *port = must(g->port_count < IR_MOST_PORTS ? &g->ports[g->port_count++] : NULL);
    *port = (ir_port){
        .name = label_of("%s", name), .type = type, .rank = shape.rank, .bytes = types[type].bytes};
    for (int64_t i = 0; i < shape.rank; i++) {
        port->dims[i] = shape.dims[i];
        port->bytes *= (size_t)shape.dims[i];
    }
    port->data = llm_arena_take(&g->memory, port->bytes + OV_SLACK_BYTES);
    if (port->data) {
        memset(port->data, 0, port->bytes);
    }
    return port;
}

ir_value ir_parameter(ir_graph *g, const char *name, const char *type, ov_shape shape) {
    return add_tensor(g, "Parameter", type, shape, name, "");
}

ir_value ir_input(ir_graph *g, ov_type type, ov_shape shape, ir_port **port) {
    const label name = label_of("%d", g->layer_count);
    *port = ir_add_port(g, name.text, type, shape);
    int64_t dims[OV_MOST_DIMS];
    memcpy(dims, (*port)->dims, sizeof dims);
    dims[0] = g->fixed_shapes ? dims[0] : -1;
    return ir_parameter(g, name.text, types[type].name, (ov_shape){shape.rank, dims});
}

ir_port *ir_result(ir_graph *g, ir_value x, ov_type type, ov_shape shape) {
    IR(g, "Result", NULL, NULL, x);
    return ir_add_port(g, label_of("%d", x.layer).text, type, shape);
}

void ir_drop_source(ir_graph *g) {
    text_free(&g->layers);
    text_free(&g->edges);
    free(g->pieces);
    g->pieces = NULL;
    llm_arena_release(&g->temporary);
}

void ir_free(ir_graph *g) {
    ir_drop_source(g);
    llm_arena_release(&g->memory);
}

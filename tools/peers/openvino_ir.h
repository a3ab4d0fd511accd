/* Writing a graph in OpenVINO's IR, since its C API cannot build one. */
#pragma once

#include "llm_tasks/arena.h"
#include "tools/peers/openvino_api.h"

/* A layer's output. */
typedef struct {
    int layer, port;
} ir_value;

typedef struct {
    const void *data;
    size_t offset, bytes;
} ir_piece;

/* An input or a result, and the memory that holds it. */
typedef struct {
    label name;
    ov_type type;
    int64_t rank, dims[OV_MOST_DIMS];
    void *data; /* zeroed; NULL if memory ran out */
    size_t bytes;
    const void *source; /* of an input that is written afresh before each run */
    bool cold;
} ir_port;

enum { IR_MOST_PORTS = 32 };

/* Starts zeroed, but for the allocator of `memory`. Its builders need check nothing: an arena that
 * has failed says so at the end. */
typedef struct {
    text layers, edges;
    int layer_count;
    bool fixed_shapes;
    ir_piece *pieces; /* of the constants */
    size_t piece_count, constant_bytes;
    ir_port ports[IR_MOST_PORTS];
    size_t port_count;
    llm_arena memory;    /* for as long as the graph runs */
    llm_arena temporary; /* until it is compiled */
} ir_graph;

typedef struct {
    const char *type;
    const char *version;    /* default: opset1 */
    const char *attributes; /* as XML; or NULL */
    const char *extra;      /* more elements; or NULL */
    const char *name;       /* of its output; default: its id */
} ir_op;

ir_value ir_layer(ir_graph *g, ir_op op, const ir_value *inputs, size_t count);
#define IR(g, type, version, attributes, ...)                                                      \
    ir_layer(g, (ir_op){type, version, attributes, NULL, NULL}, (ir_value[]){__VA_ARGS__},         \
             COUNT_OF(((ir_value[]){__VA_ARGS__})))

/* Add, Multiply and their like. */
ir_value ir_binary(ir_graph *g, const char *type, ir_value a, ir_value b);
ir_value ir_convert(ir_graph *g, ir_value x, const char *type);
/* A 0 keeps that dimension, and a -1 takes what is left. */
ir_value ir_reshape(ir_graph *g, ir_value x, ov_shape shape);
ir_value ir_transpose(ir_graph *g, ir_value x, ov_shape order);
ir_value ir_slice(ir_graph *g, ir_value x, int64_t axis, int64_t first, int64_t end);
/* a times b, or times its transpose. */
ir_value ir_matmul(ir_graph *g, ir_value a, ir_value b, bool transposed);

/* `data` must last until the graph is compiled. */
ir_value ir_constant(ir_graph *g, const char *type, ov_shape shape, const void *data, size_t bytes);
/* Such a constant with a value for each column of a token. */
ir_value ir_columns(ir_graph *g, const float *values, size_t count);
/* These keep a copy. */
ir_value ir_small(ir_graph *g, const char *type, ov_shape shape, const void *data, size_t bytes);
ir_value ir_integers(ir_graph *g, ov_shape list);
ir_value ir_integer(ir_graph *g, int64_t value);
ir_value ir_float(ir_graph *g, float value);

const char *ir_type_name(ov_type type);

/* An input that gets no memory; a -1 is a dimension that the graph does not know. */
ir_value ir_parameter(ir_graph *g, const char *name, const char *type, ov_shape shape);
/* Memory for an input that a transformation will add. */
ir_port *ir_add_port(ir_graph *g, const char *name, ov_type type, ov_shape shape);
/* Both. Unless its shapes are fixed, the graph does not know the first dimension. */
ir_value ir_input(ir_graph *g, ov_type type, ov_shape shape, ir_port **port);
ir_port *ir_result(ir_graph *g, ir_value x, ov_type type, ov_shape shape);

/* Frees what only compiling needs; and all of it. */
void ir_drop_source(ir_graph *g);
void ir_free(ir_graph *g);

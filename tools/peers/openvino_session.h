/* A compiled graph, with its request and its ports' memory. */
#pragma once

#include "tools/peers/openvino_ir.h"

typedef struct {
    ov_type precision;           /* OV_BF16 or OV_F32 */
    uint64_t quantization_group; /* of activations: 0 for none, UINT64_MAX for a whole token */
    int threads;
    bool paged; /* the graph has stateful attention, which is to become paged */
} openvino_settings;

/* Starts zeroed. Build `graph`, then compile. */
typedef struct {
    ir_graph graph;
    amx_region constants;
    ov_compiled *compiled;
    ov_request *request;
} openvino_session;

/* The type of the KV cache: 16 bits at either precision. */
static inline ov_type openvino_cache_type(const openvino_settings *settings) {
    return settings->precision == OV_BF16 ? OV_BF16 : OV_F16;
}

bool openvino_compile(openvino_session *session, const openvino_settings *settings, fault *why);
bool openvino_infer(const openvino_session *session, fault *why);
void openvino_close(openvino_session *session);

/* A setting as the compiled graph reports it. */
label openvino_property(const openvino_session *session, const char *name);

/* The name of a node that is no part of the task, and is not described. */
#define OPENVINO_MARK "mark"

/* From the executed graph: how its matrix products ran, and the nodes that are fusions. */
void openvino_describe(const openvino_session *session, text *impl, text *fusions);

#include "tools/peers/openvino_session.h"

#include <inttypes.h>

/* The model shares the constants' memory, and does not copy it. */
static bool read_model(openvino_session *session, ov_model **model, fault *why) {
    ir_graph *g = &session->graph;
    char *constants = llm_arena_take(&g->memory, g->constant_bytes + OV_SLACK_BYTES);
    if (!constants || g->temporary.failed) {
        return refuse(why, "out of memory");
    }
    for (const ir_piece *piece = g->pieces; piece < g->pieces + g->piece_count; piece++) {
        memcpy(constants + piece->offset, piece->data, piece->bytes);
    }
    session->constants = (amx_region){constants, g->constant_bytes};
    text xml = {0};
    text_add(&xml, "<net name='task' version='11'><layers>\n%s</layers><edges>%s</edges></net>",
             text_of(&g->layers), text_of(&g->edges));
    ir_drop_source(g);
    ov_tensor *tensor = NULL;
    int status = ov.tensor_create_from_host_ptr(OV_U8, OV_SHAPE((int64_t)g->constant_bytes),
                                                constants, &tensor);
    if (status == 0) {
        status =
            ov.core_read_model_from_memory_buffer(ov.core, xml.data, xml.length, tensor, model);
        ov.tensor_free(tensor);
    }
    text_free(&xml);
    return openvino_succeeded(status, "read the graph", why);
}

static int bind_port(ov_request *request, const ir_port *port) {
    ov_tensor *tensor = NULL;
    int status = ov.tensor_create_from_host_ptr(port->type, (ov_shape){port->rank, port->dims},
                                                port->data, &tensor);
    if (status == 0) {
        status = ov.infer_request_set_tensor(request, port->name.text, tensor);
        ov.tensor_free(tensor);
    }
    return status;
}

bool openvino_compile(openvino_session *session, const openvino_settings *settings, fault *why) {
    ov_model *model = NULL;
    if (!read_model(session, &model, why)) {
        return false;
    }
    if (settings->paged) {
        openvino_page_attention(model);
    }
    const label threads = label_of("%d", settings->threads);
    const label group = label_of("%" PRIu64, settings->quantization_group);
    enum { WORDS = 2 * 8 };
    /* clang-format off */
    int status = ov.core_compile_model(ov.core, model, "CPU", WORDS, &session->compiled,
        "PERFORMANCE_HINT", "LATENCY",
        "NUM_STREAMS", "1",
        "INFERENCE_NUM_THREADS", threads.text,
        "ENABLE_CPU_PINNING", "NO",
        "ENABLE_HYPER_THREADING", "YES",
        "INFERENCE_PRECISION_HINT", ir_type_name(settings->precision),
        "KV_CACHE_PRECISION", ir_type_name(openvino_cache_type(settings)),
        "DYNAMIC_QUANTIZATION_GROUP_SIZE", group.text);
    /* clang-format on */
    ov.model_free(model);
    if (status == 0) {
        status = ov.compiled_model_create_infer_request(session->compiled, &session->request);
    }
    for (size_t i = 0; status == 0 && i < session->graph.port_count; i++) {
        status = bind_port(session->request, &session->graph.ports[i]);
    }
    return openvino_succeeded(status, "compile the graph", why);
}

bool openvino_infer(const openvino_session *session, fault *why) {
    return openvino_succeeded(ov.infer_request_infer(session->request), "run the graph", why);
}

void openvino_close(openvino_session *session) {
    if (session->request) {
        ov.infer_request_free(session->request);
    }
    if (session->compiled) {
        ov.compiled_model_free(session->compiled);
    }
    ir_free(&session->graph);
    memset(session, 0, sizeof *session);
}

label openvino_property(const openvino_session *session, const char *name) {
    char *value = NULL;
    if (ov.compiled_model_get_property(session->compiled, name, &value) != 0) {
        return label_of("unknown");
    }
    const label copy = label_of("%s", value);
    ov.free(value);
    return copy;
}

static bool starts(const char *words, const char *with) {
    return strncmp(words, with, strlen(with)) == 0;
}

/* Nodes that the runtime has made of several of the graph's. The first two are written for AMX
 * alone, and the third does not report which unit it chose. */
static const char *const fused_types[] = {"LLMMLP", "QKVProjection", "PagedAttention",
                                          "RoPE",   "RMS",           "Subgraph"};
enum { AMX_ONLY = 2, WITH_PRODUCTS = 3 };

void openvino_describe(const openvino_session *session, text *impl, text *fusions) {
    ov_nodes list;
    if (ov.infer_request_get_profiling_info(session->request, &list) != 0) {
        return;
    }
    /* Beside such products, a Subgraph is only a run of elementwise steps. */
    bool has_weights = false;
    for (size_t i = 0; i < list.count; i++) {
        has_weights |= starts(list.nodes[i].type, "FullyConnected") ||
                       starts(list.nodes[i].type, fused_types[0]);
    }
    for (const ov_node *node = list.nodes; node < list.nodes + list.count; node++) {
        if (starts(node->name, OPENVINO_MARK)) {
            continue;
        }
        const bool linear = starts(node->type, "FullyConnected");
        if (linear || starts(node->type, "MatMul") ||
            (starts(node->type, "Subgraph") && !has_weights)) {
            text_items_once(impl, " + ", label_of("%s:%s", node->type, node->implementation).text);
        }
        /* A node that runs inside the one before it has no implementation. */
        if (linear && node + 1 < list.nodes + list.count &&
            strcmp(node[1].implementation, "undef") == 0) {
            text_items_once(fusions, ", ", label_of("FullyConnected+%s", node[1].type).text);
        }
        for (size_t i = 0; i < COUNT_OF(fused_types); i++) {
            if (starts(node->type, fused_types[i])) {
                text_items_once(fusions, ", ", fused_types[i]);
                const label name =
                    label_of("%s%s", fused_types[i], i < AMX_ONLY ? ":amx" : ":auto");
                text_items_once(impl, " + ", i < WITH_PRODUCTS ? name.text : "");
            }
        }
    }
    ov.profiling_info_list_free(&list);
}

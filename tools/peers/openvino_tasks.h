/* A case as an OpenVINO graph, in the form that its exported language models have: FP32 operations
 * on tokens of [rows, 1, columns], compressed weights, and paged attention. The runtime chooses the
 * precision and the fusions. */
#pragma once

#include "llm_tasks/data.h"
#include "tools/peers/openvino_session.h"

enum { OPENVINO_PAGE_TOKENS = 32 }; /* of the KV cache */

typedef struct {
    ir_graph *g;
    const llm_data *data;
    openvino_settings settings;
    bool quantizes; /* the graph itself quantises activations, for an INT8 matmul */
    ir_port *results[LLM_MAX_GEMMS];
} openvino_build;

/* NULL if the graph can express the problem, else why not. */
const char *openvino_lacks(const llm_problem *problem, llm_layer layer);
const char *openvino_lacks_format(const llm_problem *problem, llm_layer layer);

/* Its fused MLP divides the work among pairs of threads, and so by zero on one (OpenVINO's issue
 * 28550). The graph then avoids that fusion. */
bool openvino_mlp_would_crash(const openvino_build *b);

void openvino_build_case(openvino_build *b, llm_layer layer);

/* An input in the runtime's precision, which is written afresh from `values` before each run. */
ir_value openvino_activations(openvino_build *b, const amx_bf16 *values, ov_shape shape);
/* Such an input of the problem's rows. */
ir_value openvino_tokens(openvino_build *b, const amx_bf16 *values, size_t columns);
/* Stores `count` values as `type`: OV_BF16, OV_F16 or OV_F32. `at` counts elements. */
void openvino_store(ov_type type, void *to, size_t at, const amx_bf16 *values, size_t count);

/* What a matmul reads. */
typedef struct {
    ir_value values;
    ir_value scales; /* of each token, if the graph quantises */
} openvino_operand;

openvino_operand openvino_operand_of(openvino_build *b, ir_value x);
openvino_operand openvino_given_operand(openvino_build *b, const llm_gemm *gemm);
/* The matmul, with its scales and bias. */
ir_value openvino_linear(openvino_build *b, openvino_operand x, llm_weight weight);
/* The size of the groups that the graph gives these weights, which divides k. */
size_t openvino_group(size_t k, size_t group);

/* Tokens as [rows, heads, 1, head_dim]. */
ir_value openvino_split_heads(openvino_build *b, ir_value x, size_t width);
/* From split heads to tokens. Appends the keys and values to a cache of the context. */
ir_value openvino_attention(openvino_build *b, ir_value queries, ir_value keys, ir_value values);
/* sdpa's task, and its op: the two products alone. */
ir_value openvino_sdpa_task(openvino_build *b);
ir_value openvino_sdpa_op(openvino_build *b);
/* The runtime keeps 16-bit weights compressed, and lowers to INT8, only in graphs that it takes for
 * a language model, or a quantised one. This adds a branch of one element that says so. */
void openvino_mark_as_model(openvino_build *b);

/* Describes one oneDNN primitive, and makes it a step:
 *
 *     onednn_call call = onednn_call_start(plan);
 *     ... arguments, attributes and post-ops, then one of the primitives below ...
 *     onednn_call_add(&call, op);
 */
#pragma once

#include "onednn_compare/view.h"

enum { ONEDNN_MAX_ARGS = 12 };

typedef struct {
    onednn_plan *plan;
    dnnl_primitive_attr_t attr;
    dnnl_post_ops_t post_ops;
    dnnl_primitive_desc_t primitive; /* NULL if oneDNN has none for this call */
    bool refused;
    bool is_matmul; /* the case's `impl` names these alone */
    bool packs;     /* a matmul leaves the layout of its weights to oneDNN */

    int count;
    struct {
        int id;
        dnnl_memory_desc_t desc;
        void *data;
    } args[ONEDNN_MAX_ARGS];
} onednn_call;

onednn_call onednn_call_start(onednn_plan *plan);

/* Takes the result of a oneDNN function that sets something in `attr`. */
void onednn_call_check(onednn_call *call, dnnl_status_t status);
const_dnnl_memory_desc_t onednn_call_arg(onednn_call *call, int id, onednn_view view);

void onednn_post_eltwise(onednn_call *call, dnnl_alg_kind_t algorithm, float alpha);
void onednn_post_binary(onednn_call *call, dnnl_alg_kind_t algorithm, onednn_view operand);

/* With `pack`, oneDNN chooses the weights' layout, and they are copied into it now. */
void onednn_call_matmul(onednn_call *call, onednn_view in, onednn_view weights, bool pack,
                        const onednn_view *bias, onednn_view out);
void onednn_call_reorder(onednn_call *call, onednn_view in, onednn_view out);
void onednn_call_eltwise(onednn_call *call, dnnl_alg_kind_t algorithm, float alpha, onednn_view in,
                         onednn_view out);
void onednn_call_binary(onednn_call *call, dnnl_alg_kind_t algorithm, onednn_view in,
                        onednn_view operand, onednn_view out);
/* Along the last dimension. */
void onednn_call_softmax(onednn_call *call, onednn_view in, onednn_view out);
void onednn_call_norm(onednn_call *call, const amx_norm *norm, onednn_view in, onednn_view out);

/* Each ends the call. Where oneDNN has no such primitive, the first makes the plan unsupported.
 * The second then adds nothing and returns false, as it does for a reference implementation. */
void onednn_call_add(onednn_call *call, llm_step op);
bool onednn_call_add_if_optimized(onednn_call *call, llm_step op);

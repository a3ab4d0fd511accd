#include "onednn_compare/call.h"

#include "onednn_compare/benchdnn.h"
#include "onednn_compare/pack.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    onednn_step head;
    dnnl_primitive_t primitive;
    int count;
    dnnl_exec_arg_t args[ONEDNN_MAX_ARGS];
} primitive_step;

void onednn_call_check(onednn_call *call, dnnl_status_t status) {
    call->refused |= status != dnnl_success;
}

onednn_call onednn_call_start(onednn_plan *plan) {
    dnnl_primitive_attr_t attr = NULL;
    dnnl_post_ops_t post_ops = NULL;
    bool ready =
        dnnl_primitive_attr_create(&attr) == dnnl_success &&
        dnnl_post_ops_create(&post_ops) == dnnl_success &&
        dnnl_primitive_attr_set_scratchpad_mode(attr, dnnl_scratchpad_mode_user) == dnnl_success;
    return (onednn_call){.plan = plan, .attr = attr, .post_ops = post_ops, .refused = !ready};
}

/* The call takes over `desc`. */
static const_dnnl_memory_desc_t add_arg(onednn_call *call, int id, dnnl_memory_desc_t desc,
                                        void *data) {
    if (!desc || call->count == ONEDNN_MAX_ARGS) {
        dnnl_memory_desc_destroy(desc);
        call->refused = true;
        return NULL;
    }
    call->args[call->count].id = id;
    call->args[call->count].desc = desc;
    call->args[call->count++].data = data;
    return desc;
}

/* NULL if oneDNN refuses it. With `any`, the layout is left to the primitive. */
static dnnl_memory_desc_t describe(const onednn_view *view, bool any) {
    dnnl_dims_t dims = {0}, strides = {0};
    memcpy(dims, view->dims, sizeof view->dims);
    memcpy(strides, view->strides, sizeof view->strides);
    dnnl_memory_desc_t desc = NULL;
    if (any) {
        dnnl_memory_desc_create_with_tag(&desc, view->rank, dims, view->type, dnnl_format_tag_any);
    } else {
        dnnl_memory_desc_create_with_strides(&desc, view->rank, dims, view->type, strides);
    }
    return desc;
}

static dnnl_memory_desc_t query_desc(const onednn_call *call, dnnl_query_t what) {
    dnnl_memory_desc_t copy = NULL;
    dnnl_memory_desc_clone(&copy, dnnl_primitive_desc_query_md(call->primitive, what, 0));
    return copy;
}

const_dnnl_memory_desc_t onednn_call_arg(onednn_call *call, int id, onednn_view view) {
    return add_arg(call, id, describe(&view, false), view.data);
}

void onednn_post_eltwise(onednn_call *call, dnnl_alg_kind_t algorithm, float alpha) {
    onednn_call_check(call, dnnl_post_ops_append_eltwise(call->post_ops, algorithm, alpha, 0));
}

void onednn_post_binary(onednn_call *call, dnnl_alg_kind_t algorithm, onednn_view operand) {
    int id = DNNL_ARG_ATTR_MULTIPLE_POST_OP(dnnl_post_ops_len(call->post_ops)) | DNNL_ARG_SRC_1;
    const_dnnl_memory_desc_t desc = onednn_call_arg(call, id, operand);
    if (desc) {
        onednn_call_check(call, dnnl_post_ops_append_binary(call->post_ops, algorithm, desc));
    }
}

/* Completes the attributes. False if there is no point in asking for the primitive. */
static bool ready(onednn_call *call) {
    onednn_call_check(call, dnnl_primitive_attr_set_post_ops(call->attr, call->post_ops));
    return !call->refused && call->plan->status == LLM_OK;
}

static void reorder_into(onednn_call *call, onednn_view in, dnnl_memory_desc_t desc, void *data) {
    dnnl_engine_t engine = call->plan->context->engine;
    const_dnnl_memory_desc_t from = onednn_call_arg(call, DNNL_ARG_FROM, in);
    const_dnnl_memory_desc_t to = add_arg(call, DNNL_ARG_TO, desc, data);
    if (ready(call)) {
        dnnl_reorder_primitive_desc_create(&call->primitive, from, engine, to, engine, call->attr);
    }
}

void onednn_call_reorder(onednn_call *call, onednn_view in, onednn_view out) {
    reorder_into(call, in, describe(&out, false), out.data);
}

static void pack_weights(onednn_call *matmul, onednn_view weights) {
    onednn_plan *plan = matmul->plan;
    dnnl_memory_desc_t desc = query_desc(matmul, dnnl_query_weights_md);
    void *packed = onednn_cold_buffer(plan, dnnl_memory_desc_get_size(desc));
    if (add_arg(matmul, DNNL_ARG_WEIGHTS, desc, packed) &&
        onednn_packs_by_hand(plan->context, &weights)) {
        onednn_pack_by_hand(plan, &weights, desc, packed);
        return;
    }

    onednn_stage stage = plan->stage;
    plan->stage = ONEDNN_NOW;
    onednn_call call = onednn_call_start(plan);
    reorder_into(&call, weights, query_desc(matmul, dnnl_query_weights_md), packed);
    onednn_call_add(&call, LLM_STEP_REORDER);
    plan->stage = stage;
}

void onednn_call_matmul(onednn_call *call, onednn_view in, onednn_view weights, bool pack,
                        const onednn_view *bias, onednn_view out) {
    dnnl_memory_desc_t any = pack ? describe(&weights, true) : NULL;
    const_dnnl_memory_desc_t b = pack ? any : onednn_call_arg(call, DNNL_ARG_WEIGHTS, weights);
    const_dnnl_memory_desc_t a = onednn_call_arg(call, DNNL_ARG_SRC, in);
    const_dnnl_memory_desc_t c = onednn_call_arg(call, DNNL_ARG_DST, out);
    const_dnnl_memory_desc_t added = bias ? onednn_call_arg(call, DNNL_ARG_BIAS, *bias) : NULL;
    call->is_matmul = true;
    call->packs = pack;
    if (b && ready(call)) {
        dnnl_matmul_primitive_desc_create(&call->primitive, call->plan->context->engine, a, b,
                                          added, c, call->attr);
    }
    dnnl_memory_desc_destroy(any);
    if (pack && call->primitive) {
        pack_weights(call, weights);
    }
}

void onednn_call_eltwise(onednn_call *call, dnnl_alg_kind_t algorithm, float alpha, onednn_view in,
                         onednn_view out) {
    const_dnnl_memory_desc_t from = onednn_call_arg(call, DNNL_ARG_SRC, in);
    const_dnnl_memory_desc_t to = onednn_call_arg(call, DNNL_ARG_DST, out);
    if (ready(call)) {
        dnnl_eltwise_forward_primitive_desc_create(&call->primitive, call->plan->context->engine,
                                                   dnnl_forward_inference, algorithm, from, to,
                                                   alpha, 0, call->attr);
    }
}

void onednn_call_binary(onednn_call *call, dnnl_alg_kind_t algorithm, onednn_view in,
                        onednn_view operand, onednn_view out) {
    const_dnnl_memory_desc_t a = onednn_call_arg(call, DNNL_ARG_SRC_0, in);
    const_dnnl_memory_desc_t b = onednn_call_arg(call, DNNL_ARG_SRC_1, operand);
    const_dnnl_memory_desc_t c = onednn_call_arg(call, DNNL_ARG_DST, out);
    if (ready(call)) {
        dnnl_binary_primitive_desc_create(&call->primitive, call->plan->context->engine, algorithm,
                                          a, b, c, call->attr);
    }
}

void onednn_call_softmax(onednn_call *call, onednn_view in, onednn_view out) {
    const_dnnl_memory_desc_t from = onednn_call_arg(call, DNNL_ARG_SRC, in);
    const_dnnl_memory_desc_t to = onednn_call_arg(call, DNNL_ARG_DST, out);
    if (ready(call)) {
        dnnl_softmax_forward_primitive_desc_create(&call->primitive, call->plan->context->engine,
                                                   dnnl_forward_inference, dnnl_softmax_accurate,
                                                   from, to, in.rank - 1, call->attr);
    }
}

void onednn_call_norm(onednn_call *call, const amx_norm *norm, onednn_view in, onednn_view out) {
    const_dnnl_memory_desc_t from = onednn_call_arg(call, DNNL_ARG_SRC, in);
    const_dnnl_memory_desc_t to = onednn_call_arg(call, DNNL_ARG_DST, out);
    onednn_call_arg(call, DNNL_ARG_SCALE, ONEDNN_DENSE(dnnl_f32, norm->weight, in.dims[1]));
    unsigned flags = dnnl_use_scale;
    if (norm->bias) {
        onednn_call_arg(call, DNNL_ARG_SHIFT, ONEDNN_DENSE(dnnl_f32, norm->bias, in.dims[1]));
        flags |= dnnl_use_shift;
    }
#if ONEDNN_SINCE(10)
    flags |= norm->kind == AMX_NORM_RMS ? dnnl_rms_norm : 0;
#endif
    if (ready(call) && (norm->kind == AMX_NORM_LAYER || ONEDNN_SINCE(10))) {
        dnnl_layer_normalization_forward_primitive_desc_create(
            &call->primitive, call->plan->context->engine, dnnl_forward_inference, from, to, NULL,
            norm->epsilon, flags, call->attr);
    }
}

static bool run_primitive(const onednn_context *context, onednn_step *head) {
    primitive_step *step = (primitive_step *)head;
    return dnnl_primitive_execute(step->primitive, context->stream, step->count, step->args) ==
               dnnl_success &&
           dnnl_stream_wait(context->stream) == dnnl_success;
}

static void release_primitive(onednn_step *head) {
    primitive_step *step = (primitive_step *)head;
    dnnl_primitive_destroy(step->primitive);
    for (int i = 0; i < step->count; i++) {
        dnnl_memory_destroy(step->args[i].memory);
    }
}

static void make_step(onednn_call *call, llm_step op) {
    onednn_plan *plan = call->plan;
    dnnl_memory_desc_t scratchpad = query_desc(call, dnnl_query_scratchpad_md);
    size_t bytes = dnnl_memory_desc_get_size(scratchpad);
    add_arg(call, DNNL_ARG_SCRATCHPAD, scratchpad,
            onednn_shared_buffer(plan, ONEDNN_SCRATCHPAD, bytes));

    primitive_step *step = calloc(1, sizeof *step);
    if (step) {
        step->head = (onednn_step){.op = op, .run = run_primitive, .release = release_primitive};
        onednn_call_check(call, dnnl_primitive_create(&step->primitive, call->primitive));
        for (; step->count < call->count; step->count++) {
            int i = step->count;
            step->args[i].arg = call->args[i].id;
            onednn_call_check(call, dnnl_memory_create(&step->args[i].memory, call->args[i].desc,
                                                       plan->context->engine, call->args[i].data));
        }
    }
    if (call->refused) {
        onednn_fail(plan, LLM_FAILED, "oneDNN could not create a primitive");
    }
    onednn_add_step(plan, (onednn_step *)step);
}

/* NULL if there is no primitive. */
static const char *impl_name(const onednn_call *call) {
    const char *name = NULL;
    if (call->primitive) {
        dnnl_primitive_desc_query(call->primitive, dnnl_query_impl_info_str, 0, (void *)&name);
    }
    return name;
}

static bool is_reference(const char *name) { return strstr(name, "ref") != NULL; }

static void end_call(onednn_call *call) {
    for (int i = 0; i < call->count; i++) {
        dnnl_memory_desc_destroy(call->args[i].desc);
    }
    dnnl_primitive_desc_destroy(call->primitive);
    dnnl_post_ops_destroy(call->post_ops);
    dnnl_primitive_attr_destroy(call->attr);
}

void onednn_call_add(onednn_call *call, llm_step op) {
    onednn_plan *plan = call->plan;
    const char *name = impl_name(call);
    if (!name) {
        onednn_fail(plan, LLM_UNSUPPORTED, "oneDNN has no primitive for a step on this CPU");
    } else if (plan->stage == ONEDNN_RUN) {
        if (call->is_matmul) {
            onednn_name_impl(plan, name);
            onednn_benchdnn_add(call);
        }
        if (is_reference(name)) {
            char note[96];
            snprintf(note, sizeof note, "runs the reference implementation %s", name);
            onednn_note(plan, note);
            plan->uses_reference = true;
        }
    }
    if (onednn_is_live(plan)) {
        make_step(call, op);
    }
    end_call(call);
}

bool onednn_call_add_if_optimized(onednn_call *call, llm_step op) {
    const char *name = impl_name(call);
    if (!name || is_reference(name)) {
        end_call(call);
        return false;
    }
    onednn_call_add(call, op);
    return true;
}

#include "onednn_compare/benchdnn.h"

#include <dnnl_debug.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Attention has two matmuls for each block of queries, and a command must stay fit for a shell. */
enum { MOST_BYTES = 16384 };

typedef struct {
    char text[1024];
    size_t length;
} words;

__attribute__((format(printf, 2, 3))) static void add(words *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->text + out->length, sizeof out->text - out->length, format, arguments);
    va_end(arguments);
    out->length = strlen(out->text);
}

/* Of rank 0 if the call has no such argument. A packed one has no strides that mean anything. */
static onednn_view argument(const onednn_call *call, int id) {
    onednn_view view = {0};
    for (int i = 0; i < call->count; i++) {
        const dnnl_dims_t *dims = NULL, *strides = NULL;
        if (call->args[i].id != id) {
            continue;
        }
        view.data = call->args[i].data;
        dnnl_memory_desc_query(call->args[i].desc, dnnl_query_ndims_s32, &view.rank);
        dnnl_memory_desc_query(call->args[i].desc, dnnl_query_data_type, &view.type);
        dnnl_memory_desc_query(call->args[i].desc, dnnl_query_dims, &dims);
        dnnl_memory_desc_query(call->args[i].desc, dnnl_query_strides, &strides);
        for (int axis = 0; axis < view.rank; axis++) {
            view.dims[axis] = dims ? (*dims)[axis] : 0;
            view.strides[axis] = strides ? (*strides)[axis] : 0;
        }
    }
    return view;
}

static void add_sizes(words *out, const dnnl_dim_t *sizes, int rank) {
    for (int axis = 0; axis < rank; axis++) {
        add(out, "%s%lld", axis ? "x" : "", (long long)sizes[axis]);
    }
}

/* The dimensions along which an operand is not broadcast. */
static unsigned mask_of(const onednn_view *view) {
    unsigned mask = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        mask |= (unsigned)(view->dims[axis] > 1) << axis;
    }
    return mask;
}

/* Unlike onednn_is_dense, it minds the strides of dimensions of 1, as oneDNN does. */
static bool is_row_major(onednn_view view) {
    dnnl_dim_t stride = 1;
    for (int axis = view.rank - 1; axis >= 0; stride *= view.dims[axis--]) {
        if (view.strides[axis] != stride) {
            return false;
        }
    }
    return true;
}

/* Each of source, weights and destination has a tag, or else strides. */
static void add_layouts(words *out, const onednn_call *call, const onednn_view operands[3]) {
    static const char letters[] = "abcde";
    words strides = {0};
    for (int i = 0; i < 3; i++) {
        const onednn_view *view = &operands[i];
        const char flag = "swd"[i];
        add(&strides, "%s", i ? ":" : "");
        if (i == 1 && call->packs) {
            add(out, " --wtag=any");
        } else if (is_row_major(*view)) {
            add(out, " --%ctag=%.*s", flag, view->rank, letters);
        } else if (is_row_major(onednn_transposed(*view))) {
            add(out, " --%ctag=%.*s%c%c", flag, view->rank - 2, letters, letters[view->rank - 1],
                letters[view->rank - 2]);
        } else {
            add_sizes(&strides, view->strides, view->rank);
        }
    }
    if (strcmp(strides.text, "::") != 0) {
        add(out, " --strides=%s", strides.text);
    }
}

/* oneDNN does not tell these attributes back, but their arguments do: [n], or [groups][n]. */
static void add_weight_attribute(words *out, const char *flag, onednn_view values, dnnl_dim_t k) {
    if (values.rank == 1) {
        add(out, " %s=wei:per_oc", flag);
    } else if (values.rank == 2) {
        add(out, " %s=wei:per_ocic:%s:%lldx1", flag, dnnl_dt2str(values.type),
            (long long)(k / values.dims[0]));
    }
}

static void add_quantization(words *out, const onednn_call *call, dnnl_dim_t k) {
    add_weight_attribute(out, "--attr-scales",
                         argument(call, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS), k);
    add_weight_attribute(out, "--attr-zero-points",
                         argument(call, DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_WEIGHTS), k);
    onednn_view zero = argument(call, DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC);
    if (zero.data) {
        add(out, " --attr-zero-points=src:common:%d", *(const int32_t *)zero.data);
    }
#if ONEDNN_SINCE(7)
    dnnl_fpmath_mode_t mode = dnnl_fpmath_mode_strict;
    int to_integers = 0;
    dnnl_primitive_attr_get_fpmath_mode_v2(call->attr, &mode, &to_integers);
    if (to_integers) {
        add(out, " --attr-fpmath=%s:true", dnnl_fpmath_mode2str(mode));
    }
#endif
}

/* "eltwise_swish" is "swish". */
static const char *algorithm_name(dnnl_alg_kind_t algorithm) {
    const char *name = dnnl_alg_kind2str(algorithm);
    return name + strcspn(name, "_") + (strchr(name, '_') != NULL);
}

static void add_post_ops(words *out, const onednn_call *call) {
    for (int i = 0; i < dnnl_post_ops_len(call->post_ops); i++) {
        dnnl_alg_kind_t algorithm = dnnl_alg_kind_undef;
        add(out, "%s", i ? "+" : " --attr-post-ops=");
        if (dnnl_post_ops_get_kind(call->post_ops, i) == dnnl_eltwise) {
            float alpha = 0, beta = 0;
            dnnl_post_ops_get_params_eltwise(call->post_ops, i, &algorithm, &alpha, &beta);
            add(out, "%s:%.9g:%.9g", algorithm_name(algorithm), alpha, beta);
        } else {
            const_dnnl_memory_desc_t unused = NULL;
            dnnl_post_ops_get_params_binary(call->post_ops, i, &algorithm, &unused);
            onednn_view other = argument(call, DNNL_ARG_ATTR_MULTIPLE_POST_OP(i) | DNNL_ARG_SRC_1);
            unsigned mask = mask_of(&other);
            add(out, "%s:%s:%u%s", algorithm_name(algorithm), dnnl_dt2str(other.type), mask,
                mask & (mask - 1) ? ":abx" : "");
        }
    }
}

static words problem_of(const onednn_call *call) {
    const onednn_view operands[3] = {argument(call, DNNL_ARG_SRC), argument(call, DNNL_ARG_WEIGHTS),
                                     argument(call, DNNL_ARG_DST)};
    const onednn_view *in = &operands[0], *weights = &operands[1];
    const onednn_view bias = argument(call, DNNL_ARG_BIAS);
    words out = {0};
    if (in->rank < 2) {
        return out;
    }
    add(&out, "--dt=%s:%s:%s", dnnl_dt2str(in->type), dnnl_dt2str(weights->type),
        dnnl_dt2str(operands[2].type));
    add_layouts(&out, call, operands);
    if (bias.rank) {
        add(&out, " --bia-dt=%s --bia_mask=%u", dnnl_dt2str(bias.type), mask_of(&bias));
    }
    add_quantization(&out, call, in->dims[in->rank - 1]);
    add_post_ops(&out, call);
    add(&out, " --attr-scratchpad=user ");
    add_sizes(&out, in->dims, in->rank);
    add(&out, ":");
    add_sizes(&out, weights->dims, weights->rank);
    return out;
}

/* Weights that the step before has just dequantised stay in cache, even in a cold case. */
static bool has_cold_weights(const onednn_call *call) {
    const llm_case_info *info = &call->plan->info;
    uintptr_t weights = (uintptr_t)argument(call, DNNL_ARG_WEIGHTS).data;
    for (size_t i = 0; i < info->cold_count; i++) {
        if (weights - (uintptr_t)info->cold[i].data < info->cold[i].bytes) {
            return true;
        }
    }
    return false;
}

/* False if the list neither has the problem nor can take it. */
static bool add_once(char **list, const char *problem) {
    size_t used = *list ? strlen(*list) : 0, length = strlen(problem);
    for (const char *at = used ? strstr(*list, problem) : NULL; at; at = strstr(at + 1, problem)) {
        if (at[length] == '\0' || at[length] == ' ') {
            return true;
        }
    }
    size_t size = used + sizeof LLM_BENCHDNN_NEXT + length;
    char *longer = size <= MOST_BYTES ? realloc(*list, size) : NULL;
    if (longer) {
        snprintf(longer + used, size - used, "%s%s", used ? LLM_BENCHDNN_NEXT : "", problem);
        *list = longer;
    }
    return longer != NULL;
}

void onednn_benchdnn_add(const onednn_call *call) {
    onednn_plan *plan = call->plan;
    if (plan->purpose != ONEDNN_REAL || !onednn_is_live(plan)) {
        return;
    }
    /* --reset leaves --cold-cache as it was, so each problem states it. */
    words hot = problem_of(call), cold = {0};
    add(&cold, "--cold-cache=%s %s", has_cold_weights(call) ? "wei" : "none", hot.text);
    plan->benchdnn.steps +=
        add_once(&plan->benchdnn.cold, cold.text) && add_once(&plan->benchdnn.hot, hot.text);
}

llm_benchdnn onednn_benchdnn_of(const onednn_plan *plan, amx_isa cap) {
    size_t steps = 0;
    for (const onednn_step *step = plan->first; step; step = step->next) {
        steps += step->stage == ONEDNN_RUN;
    }
    return (llm_benchdnn){.hot = plan->benchdnn.hot,
                          .cold = plan->benchdnn.cold,
                          .isa_cap = cap == AMX_ISA_AVX512    ? "AVX512_CORE_FP16"
                                     : cap == AMX_ISA_AVX2    ? "AVX2"
                                     : cap == AMX_ISA_GENERIC ? "SSE41"
                                                              : NULL,
                          .omitted_steps = steps - plan->benchdnn.steps};
}

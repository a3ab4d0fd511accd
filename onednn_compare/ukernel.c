/* oneDNN's BRGEMM ukernel API, which only some builds of it have. */
#include "llm_tasks/brgemm.h"
#include "onednn_compare/providers.h"
#include "onednn_compare/unit.h"

#ifdef DNNL_EXPERIMENTAL_UKERNEL
#include <oneapi/dnnl/dnnl_ukernel.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    dnnl_brgemm_t brgemm;
    dnnl_ukernel_attr_params_t rounding; /* if it writes BF16 */
    size_t scratch_bytes;                /* its own; the FP32 sums of such a kernel come after */
    dnnl_dim_t offsets[];                /* of each pair of blocks */
} ukernel;

static llm_status start(amx_isa cap, llm_case_info *info, bool *has_bf16) {
    if (!onednn_apply_cap(cap)) {
        snprintf(info->note, sizeof info->note, "oneDNN has already run with a higher ISA cap");
        return LLM_FAILED;
    }
    *has_bf16 = onednn_has(dnnl_cpu_isa_avx512_core_bf16);
    snprintf(info->impl, sizeof info->impl, "brgemm:%s",
             onednn_has(dnnl_cpu_isa_avx512_core_amx) ? "amx"
             : onednn_has(dnnl_cpu_isa_avx512_core)   ? "avx512"
                                                      : "avx2");
    return LLM_OK;
}

static void destroy(void *kernel) {
    ukernel *self = kernel;
    if (self->brgemm) {
        dnnl_brgemm_destroy(self->brgemm);
    }
    if (self->rounding) {
        dnnl_ukernel_attr_params_destroy(self->rounding);
    }
    free(self);
}

static bool round_output(ukernel *self, dnnl_dim_t n) {
    dnnl_post_ops_t none;
    if (dnnl_post_ops_create(&none) != dnnl_success) {
        return false;
    }
    const bool set = dnnl_brgemm_set_post_ops(self->brgemm, n, dnnl_bf16, none) == dnnl_success;
    dnnl_post_ops_destroy(none);
    return set && dnnl_ukernel_attr_params_create(&self->rounding) == dnnl_success;
}

static void *create(const llm_brgemm_shape *s) {
    enum { LINE = 64 };
    const dnnl_dim_t m = (dnnl_dim_t)s->m, n = (dnnl_dim_t)s->n, k = (dnnl_dim_t)s->k;
    const bool bytes = s->in == AMX_U8;
    const dnnl_data_type_t floats = s->in == AMX_BF16 ? dnnl_bf16 : dnnl_f32;
    ukernel *self = calloc(1, sizeof *self + 2 * s->batch * sizeof *self->offsets);
    if (!self) {
        return NULL;
    }
    for (size_t i = 0; i < s->batch; i++) {
        const dnnl_dim_t depth = (dnnl_dim_t)(i * s->k * amx_type_size(s->in));
        self->offsets[2 * i] = depth * m;
        self->offsets[2 * i + 1] = depth * n;
    }
    const bool made =
        dnnl_brgemm_create(&self->brgemm, m, n, k, (dnnl_dim_t)s->batch, k, n, n,
                           bytes ? dnnl_u8 : floats, bytes ? dnnl_s8 : floats,
                           bytes ? dnnl_s32 : dnnl_f32) == dnnl_success &&
        dnnl_brgemm_set_add_C(self->brgemm, s->accumulates) == dnnl_success &&
        (s->out != AMX_BF16 || round_output(self, n)) &&
        dnnl_brgemm_finalize(self->brgemm) == dnnl_success &&
        dnnl_brgemm_get_scratchpad_size(self->brgemm, &self->scratch_bytes) == dnnl_success &&
        dnnl_brgemm_generate(self->brgemm) == dnnl_success;
    self->scratch_bytes = (self->scratch_bytes + LINE - 1) / LINE * LINE;
    if (!made || self->scratch_bytes + s->m * s->n * sizeof(float) > LLM_BRGEMM_SCRATCH_BYTES) {
        destroy(self);
        return NULL;
    }
    return self;
}

static void enter(void *kernel) { dnnl_brgemm_set_hw_context(((ukernel *)kernel)->brgemm); }

static void leave(void *kernel) {
    (void)kernel;
    dnnl_brgemm_release_hw_context();
}

static bool call(void *kernel, const void *a, const void *b, void *c, void *scratch) {
    const ukernel *self = kernel;
    if (!self->rounding) {
        return dnnl_brgemm_execute(self->brgemm, a, b, self->offsets, c, scratch) == dnnl_success;
    }
    return dnnl_brgemm_execute_postops(self->brgemm, a, b, self->offsets,
                                       (char *)scratch + self->scratch_bytes, c, scratch,
                                       self->rounding) == dnnl_success;
}

static llm_status prepare(const llm_data *data, llm_layer layer, const llm_setup *setup,
                          llm_case_info *info, void **prepared) {
    static const llm_brgemm_library library = {start, create, destroy, enter, leave, call};
    return llm_brgemm_prepare(&library, data, layer, setup, info, prepared);
}

const llm_provider onednn_ukernel_provider = {
    .name = "onednn-ukernel",
    .summary = "oneDNN's BRGEMM ukernel API, at the kernel layer",
    .version = onednn_version,
    .prepare = prepare,
    LLM_BRGEMM_CALLS,
};
#endif

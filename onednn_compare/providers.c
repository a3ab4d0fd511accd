/* The provider interface over a plan. */
#include "onednn_compare/providers.h"

#include "onednn_compare/benchdnn.h"
#include "onednn_compare/estimate.h"
#include "onednn_compare/tasks.h"
#include "onednn_compare/unit.h"

#include <stdio.h>
#include <stdlib.h>

enum { FIRST_FAIR_MINOR = 10 };

typedef struct {
    onednn_context context;
    onednn_plan plan;
    amx_matrix outputs[LLM_MAX_GEMMS];
} prepared_case;

const char *onednn_warning(void) {
    const dnnl_version_t *linked = dnnl_version();
    return linked->major == 3 && linked->minor < FIRST_FAIR_MINOR
               ? "this oneDNN is older than 3.10, and its AMX matmul is weaker than a current one's"
               : NULL;
}

static void open_context(prepared_case *c, const llm_setup *setup) {
    onednn_context *context = &c->context;
    amx_engine_options options = {
        .isa = setup->isa, .threads = setup->threads, .allocator = setup->allocator};
    if (setup->isa == AMX_ISA_MODEL) {
        onednn_fail(&c->plan, LLM_UNSUPPORTED, "oneDNN cannot run on the tile model");
    } else if (!onednn_apply_cap(setup->isa)) {
        onednn_fail(&c->plan, LLM_FAILED, "oneDNN has already run with a higher ISA cap");
    } else if (amx_engine_create(&options, &context->rows) != AMX_OK) {
        onednn_fail(&c->plan, LLM_FAILED, amx_last_error());
    } else if (dnnl_engine_create(&context->engine, dnnl_cpu, 0) != dnnl_success ||
               dnnl_stream_create(&context->stream, context->engine, dnnl_stream_default_flags) !=
                   dnnl_success) {
        onednn_fail(&c->plan, LLM_FAILED, "oneDNN could not open the CPU");
    } else {
        bool bf16 = onednn_has(dnnl_cpu_isa_avx512_core_bf16);
        context->compute = bf16 ? AMX_BF16 : AMX_F32;
        context->threads = amx_engine_threads(context->rows);
    }
}

static void destroy(void *prepared) {
    prepared_case *c = prepared;
    if (!c) {
        return;
    }
    onednn_plan_release(&c->plan);
    if (c->context.stream) {
        dnnl_stream_destroy(c->context.stream);
    }
    if (c->context.engine) {
        dnnl_engine_destroy(c->context.engine);
    }
    if (c->context.rows) {
        amx_engine_destroy(c->context.rows);
    }
    free(c);
}

static long way_for(const llm_setup *setup) {
    for (size_t i = 0; i < setup->param_count; i++) {
        if (strcmp(setup->params[i].name, "way") == 0) {
            return setup->params[i].value;
        }
    }
    return setup->quick ? 0 : -1;
}

static llm_status prepare(const llm_data *data, llm_layer layer, const llm_setup *setup, bool fused,
                          llm_case_info *info, void **prepared) {
    prepared_case *c = calloc(1, sizeof *c);
    if (!c) {
        snprintf(info->note, sizeof info->note, "out of memory");
        return LLM_FAILED;
    }
    c->context = (onednn_context){.allocator = setup->allocator,
                                  .layer = layer,
                                  .fused = fused && layer == LLM_TASK,
                                  .way = way_for(setup)};
    c->plan = onednn_plan_start(&c->context, ONEDNN_REAL);
    open_context(c, setup);
    if (c->plan.status == LLM_OK) {
        onednn_build_case(&c->plan, data, c->outputs);
    }
    llm_status status = c->plan.status;
    *info = c->plan.info;
    if (status != LLM_OK) {
        info->cold_count = 0;
        destroy(c);
        c = NULL;
    } else {
        info->benchdnn = onednn_benchdnn_of(&c->plan, setup->isa);
    }
    *prepared = c;
    return status;
}

static void refresh(void *prepared) {
    prepared_case *c = prepared;
    if (!onednn_plan_run(&c->plan, ONEDNN_REFRESH)) {
        c->plan.status = LLM_FAILED;
    }
}

static llm_status run(void *prepared, llm_case_info *info) {
    prepared_case *c = prepared;
    if (c->plan.status == LLM_OK && onednn_plan_run(&c->plan, ONEDNN_RUN)) {
        return LLM_OK;
    }
    snprintf(info->note, sizeof info->note, "a step failed to run");
    return LLM_FAILED;
}

static void probe(void *prepared, llm_probe how) { ((prepared_case *)prepared)->plan.probe = how; }

/* A failure leaves the output unwritten, which the check finds. */
static void read_output(void *prepared, size_t index, const llm_output *output) {
    prepared_case *c = prepared;
    const amx_matrix *result = &c->outputs[index];
    if (!onednn_plan_run(&c->plan, ONEDNN_READ)) {
        return;
    }
    if (result->type == AMX_BF16) {
        amx_matrix wide = {AMX_F32, output->data, output->rows, output->columns, output->columns};
        amx_rows_convert(c->context.rows, result, NULL, &wide, NULL, NULL);
    } else {
        memcpy(output->data, result->data, output->rows * output->columns * sizeof(float));
    }
}

static uint64_t unfused_bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup) {
    return onednn_estimate_bytes(problem, layer, setup, false);
}

static uint64_t fused_bytes(const llm_problem *problem, llm_layer layer, const llm_setup *setup) {
    return onednn_estimate_bytes(problem, layer, setup, true);
}

static llm_status prepare_unfused(const llm_data *data, llm_layer layer, const llm_setup *setup,
                                  llm_case_info *info, void **prepared) {
    return prepare(data, layer, setup, false, info, prepared);
}

static llm_status prepare_fused(const llm_data *data, llm_layer layer, const llm_setup *setup,
                                llm_case_info *info, void **prepared) {
    return prepare(data, layer, setup, true, info, prepared);
}

#define SHARED_CALLS                                                                               \
    .version = onednn_version, .refresh = refresh, .run = run, .read = read_output,                \
    .destroy = destroy, .probe = probe

const llm_provider onednn_provider = {
    .name = "onednn",
    .summary = "oneDNN, one primitive for each graph node",
    .bytes = unfused_bytes,
    .prepare = prepare_unfused,
    SHARED_CALLS,
};

const llm_provider onednn_fused_provider = {
    .name = "onednn-fused",
    .summary = "oneDNN with post-ops, concatenated weights and its fastest attention",
    .bytes = fused_bytes,
    .prepare = prepare_fused,
    SHARED_CALLS,
};

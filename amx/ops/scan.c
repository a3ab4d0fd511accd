/* The entry points of the selective scan and its convolution. */
#include "ops/scan.h"

#include "core/backend.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name, *summary;
    size_t tensors; /* of tokens * channels * state */
} variants[] = {
    [AMX_SCAN_SIMD] = {"simd", "Vectors of channels, states in registers, a vector exp", 0},
    [AMX_SCAN_FUSED] = {"fused", "Scalar, in one pass with no temporaries", 0},
    [AMX_SCAN_TWO_STAGE] = {"two-stage", "Scalar: every state first, then every output", 1},
    [AMX_SCAN_NAIVE] = {"naive", "Scalar: both discretised tensors first, then the recurrence", 2},
};

const char *amx_scan_variant_name(amx_scan_variant variant) {
    return (size_t)variant < COUNT_OF(variants) ? variants[variant].name : NULL;
}

const char *amx_scan_variant_summary(amx_scan_variant variant) {
    return (size_t)variant < COUNT_OF(variants) ? variants[variant].summary : NULL;
}

bool amx_scan_variant_find(const char *name, amx_scan_variant *variant) {
    for (size_t i = 0; name != NULL && i < COUNT_OF(variants); i++) {
        if (strcmp(variants[i].name, name) == 0) {
            if (variant != NULL) {
                *variant = (amx_scan_variant)i;
            }
            return true;
        }
    }
    return false;
}

static amx_status check_desc(const amx_engine *engine, const amx_scan_desc *desc) {
    AMX_TRY(CHECK_RESERVED(desc));
    if (amx_scan_variant_name(desc->variant) == NULL) {
        return amx_refuse("there is no scan variant %d", (int)desc->variant);
    }
    if (desc->state == 0 || desc->state > AMX_MAX_SCAN_STATE) {
        return amx_refuse("a state of %zu is not from 1 to %d", desc->state, AMX_MAX_SCAN_STATE);
    }
    if (engine->dry.on && desc->variant != AMX_SCAN_SIMD) {
        return amx_fail(AMX_ERROR_UNSUPPORTED, "a dry run cannot follow a scalar scan");
    }
    return amx_check_extent("the scan", checked_mul(desc->batch, desc->tokens), desc->channels, 0);
}

amx_status amx_scan_create(const amx_engine *engine, const amx_scan_desc *desc, amx_scan **plan) {
    if (plan != NULL) {
        *plan = NULL;
    }
    if (engine == NULL || desc == NULL || plan == NULL) {
        return amx_refuse("a scan needs an engine, a description and somewhere to put the plan");
    }
    amx_scan made = {.engine = engine, .desc = *desc};
    made.desc.batch = or_else(desc->batch, 1);
    AMX_TRY(check_desc(engine, &made.desc));

    const size_t tensors = variants[desc->variant].tensors;
    made.padded_state = round_up(desc->state, SCAN_BLOCK);
    made.by_panels = tensors == 0;
    made.channel_scratch =
        2 * made.padded_state + desc->tokens * (desc->bidirectional + tensors * desc->state);
    const size_t channels = made.by_panels ? (size_t)engine->threads * SCAN_PANEL
                                           : made.desc.batch * round_up(desc->channels, SCAN_BLOCK);
    snprintf(made.description, sizeof made.description, "scan:%s:%s", variants[desc->variant].name,
             amx_isa_name(engine->unit == AMX_ISA_AMX ? AMX_ISA_AVX512 : engine->unit));
    AMX_TRY(amx_allocate(engine, checked_mul(channels, made.channel_scratch * sizeof(float)),
                         &made.scratch));
    *plan = amx_new(sizeof made);
    if (*plan == NULL) {
        amx_release(engine, &made.scratch);
        return AMX_ERROR_MEMORY;
    }
    **plan = made;
    return AMX_OK;
}

void amx_scan_destroy(amx_scan *plan) {
    if (plan != NULL) {
        amx_release(plan->engine, &plan->scratch);
        free(plan);
    }
}

size_t amx_scan_scratch_bytes(const amx_scan *plan) { return plan->scratch.bytes; }
const char *amx_scan_describe(const amx_scan *plan) { return plan->description; }

static amx_status check_operands(const amx_scan_desc *desc, const amx_scan_operands *given,
                                 amx_scan_operands *checked) {
    const amx_matrix channels = {.rows = desc->batch * desc->tokens, .columns = desc->channels};
    const amx_matrix states = {.rows = channels.rows, .columns = desc->state};
    *checked = *given;
    AMX_TRY(CHECK_RESERVED(given));
    AMX_TRY(amx_check_like("u", &given->u, &channels, &checked->u));
    AMX_TRY(amx_check_like("delta", &given->delta, &channels, &checked->delta));
    AMX_TRY(amx_check_like("B", &given->b, &states, &checked->b));
    AMX_TRY(amx_check_like("C", &given->c, &states, &checked->c));
    return given->a != NULL ? AMX_OK : amx_refuse("A has no data");
}

amx_status amx_scan_run(amx_scan *plan, const amx_scan_operands *forward,
                        const amx_scan_operands *backward, const amx_matrix *gate,
                        const amx_matrix *out, const amx_team *team) {
    if (plan == NULL || forward == NULL) {
        return amx_refuse("a scan needs its plan and its operands");
    }
    const amx_scan_desc *desc = &plan->desc;
    if ((backward != NULL) != desc->bidirectional) {
        return amx_refuse("backward operands go with a bidirectional plan, and with no other");
    }
    amx_scan_call call = {.plan = plan};
    AMX_TRY(check_operands(desc, forward, &call.directions[0]));
    AMX_TRY(backward != NULL ? check_operands(desc, backward, &call.directions[1]) : AMX_OK);
    AMX_TRY(gate != NULL ? amx_check_like("the gate", gate, &forward->u, &call.gate) : AMX_OK);
    AMX_TRY(amx_check_like("the output", out, &forward->u, &call.out));
    const bool worth_threads = amx_worth_threads(out->rows * desc->state, desc->channels);
    return amx_parallel(plan->engine, team, worth_threads, plan->engine->backend->scan, &call);
}

amx_status amx_rows_convolve(const amx_engine *engine, const amx_matrix *in, const amx_conv *conv,
                             const amx_matrix *out, const amx_team *team) {
    if (engine == NULL || conv == NULL || conv->weights == NULL) {
        return amx_refuse("a convolution needs an engine and its weights");
    }
    amx_conv_call call = {.conv = *conv};
    AMX_TRY(CHECK_RESERVED(conv));
    AMX_TRY(amx_check_activation(conv->activation));
    AMX_TRY(amx_check_matrix("the input", in, &call.in));
    AMX_TRY(amx_check_like("the output", out, in, &call.out));
    if (conv->width == 0 || conv->width > AMX_MAX_CONV_WIDTH) {
        return amx_refuse("a width of %zu is not from 1 to %d", conv->width, AMX_MAX_CONV_WIDTH);
    }
    call.conv.tokens = or_else(conv->tokens, in->rows);
    if (in->rows % call.conv.tokens != 0) {
        return amx_refuse("%zu rows are not whole sequences of %zu", in->rows, conv->tokens);
    }
    if (in->data == out->data) {
        return amx_refuse("a convolution cannot work in place");
    }
    return amx_parallel(engine, team, amx_worth_threads(in->rows, in->columns),
                        engine->backend->convolve, &call);
}

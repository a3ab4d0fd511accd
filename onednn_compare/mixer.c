#include "onednn_compare/mixer.h"

#include <stdlib.h>

/* The operands of any of these steps; what one does not use is zero. */
typedef struct {
    onednn_step head;
    amx_matrix in, out;
    llm_ssm_operands mixer;
    const llm_ssm *ssm;
    amx_scan *scan;
} mixer_step;

static bool run_conv(const onednn_context *context, onednn_step *head) {
    const mixer_step *step = (mixer_step *)head;
    return amx_rows_convolve(context->rows, &step->in, step->mixer.conv, &step->out, NULL) ==
           AMX_OK;
}

static bool run_scan(const onednn_context *context, onednn_step *head) {
    (void)context;
    const mixer_step *step = (mixer_step *)head;
    const amx_scan_operands *ways = step->mixer.scan;
    return amx_scan_run(step->scan, &ways[0], step->ssm->bidirectional ? &ways[1] : NULL, &step->in,
                        &step->out, NULL) == AMX_OK;
}

static bool run_read(const onednn_context *context, onednn_step *head) {
    (void)context;
    const mixer_step *step = (mixer_step *)head;
    llm_ssm_read(&step->mixer, step->ssm, step->out.data);
    return true;
}

static void release(onednn_step *head) { amx_scan_destroy(((mixer_step *)head)->scan); }

static amx_matrix add(onednn_plan *plan, mixer_step made) {
    mixer_step *step = malloc(sizeof *step);
    made.head.release = release;
    if (step) {
        *step = made;
    } else {
        release(&made.head);
    }
    onednn_add_step(plan, (onednn_step *)step);
    return made.out;
}

llm_ssm_operands onednn_mixer(onednn_plan *plan, const llm_data *data) {
    void *memory = onednn_cold_buffer(plan, llm_ssm_copy_bytes(&data->problem));
    return llm_ssm_copy(&data->problem, &data->mixer, memory, true);
}

amx_matrix onednn_convolve(onednn_plan *plan, amx_matrix in, const amx_conv *conv) {
    onednn_note(plan, "this project's convolution");
    const amx_matrix out = onednn_matrix(plan, plan->context->compute, in.rows, in.columns);
    return add(plan, (mixer_step){.head = {.op = LLM_STEP_CONV, .run = run_conv},
                                  .in = in,
                                  .out = out,
                                  .mixer.conv = {*conv}});
}

amx_matrix onednn_scan(onednn_plan *plan, const llm_problem *problem, const llm_ssm_operands *mixer,
                       amx_matrix gate, amx_type type) {
    onednn_note(plan, "this project's scan: oneDNN has none");
    mixer_step step = {.head = {.op = LLM_STEP_SCAN, .run = run_scan},
                       .in = gate,
                       .out = onednn_matrix(plan, type, gate.rows, gate.columns),
                       .mixer = *mixer,
                       .ssm = &problem->model->ssm};
    const amx_scan_desc desc = llm_scan_desc(problem, AMX_SCAN_SIMD);
    if (!onednn_is_live(plan)) {
        return step.out;
    }
    if (amx_scan_create(plan->context->rows, &desc, &step.scan) != AMX_OK) {
        onednn_fail(plan, LLM_FAILED, amx_last_error());
        return step.out;
    }
    onednn_name_impl(plan, amx_scan_describe(step.scan));
    return add(plan, step);
}

amx_matrix onednn_selections(onednn_plan *plan, const llm_problem *problem,
                             const llm_ssm_operands *mixer) {
    const amx_matrix out =
        onednn_matrix(plan, AMX_F32, llm_rows(problem), llm_output_columns(problem));
    plan->stage = ONEDNN_READ;
    add(plan, (mixer_step){.head = {.op = LLM_STEP_REORDER, .run = run_read},
                           .out = out,
                           .mixer = *mixer,
                           .ssm = &problem->model->ssm});
    plan->stage = ONEDNN_RUN;
    return out;
}

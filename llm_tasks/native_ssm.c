/* The native provider's Mamba tasks. The matmuls are those of llm_gemms, in that order. */
#include "llm_tasks/native.h"

static amx_matrix new_rows(native_case *c, size_t columns) {
    const size_t rows = llm_rows(&c->data->problem);
    return (amx_matrix){AMX_BF16, native_buffer(c, rows, columns, AMX_BF16), rows, columns, 0};
}

static amx_status add_projection(native_case *c, llm_weight weight, amx_matrix in,
                                 amx_matrix *out) {
    const amx_plain_weights *plain = &c->data->weights[weight];
    native_matmul *matmul;
    NATIVE_TRY(amx_weights_pack(c->engine, plain, &c->matmuls[c->matmul_count].weights));
    NATIVE_TRY(native_add_matmul(c, in.rows, AMX_BF16, &matmul));
    *out = new_rows(c, plain->n);
    matmul->input = (amx_input){.data = in.data, .stride = in.stride};
    matmul->output = (amx_output){.data = out->data};
    c->results[0] = &matmul->output;
    return AMX_OK;
}

static amx_status add_selections(native_case *c, amx_matrix x) {
    const llm_ssm *ssm = &c->data->problem.model->ssm;
    c->ssm.x = x;
    for (size_t way = 0; way < llm_ssm_directions(ssm); way++) {
        amx_scan_operands *scan = &c->ssm.mixer.scan[way];
        amx_matrix low;
        scan->u = new_rows(c, ssm->inner);
        NATIVE_TRY(add_projection(c, llm_ssm_x_weight(way), scan->u, &low));
        NATIVE_TRY(add_projection(c, llm_ssm_dt_weight(way), llm_columns_of(low, 0, ssm->dt_rank),
                                  &scan->delta));
        scan->b = llm_columns_of(low, ssm->dt_rank, ssm->state);
        scan->c = llm_columns_of(low, ssm->dt_rank + ssm->state, ssm->state);
    }
    return AMX_OK;
}

static amx_status add_scan(native_case *c, amx_matrix gate) {
    const amx_scan_desc desc = llm_scan_desc(&c->data->problem, c->ssm.variant);
    NATIVE_TRY(amx_scan_create(c->engine, &desc, &c->ssm.scan));
    native_note_operator(c, amx_scan_variant_name(desc.variant), amx_scan_describe(c->ssm.scan));
    c->ssm.gate = gate;
    c->ssm.y = new_rows(c, desc.channels);
    c->ssm.result = (amx_output){.data = c->ssm.y.data};
    c->results[0] = &c->ssm.result;
    return AMX_OK;
}

/* A kernel's input is written once. */
static amx_matrix add_input(native_case *c) {
    const llm_problem *problem = &c->data->problem;
    amx_matrix in = {AMX_BF16, c->data->input, llm_rows(problem), llm_input_columns(problem), 0};
    if (c->layer != LLM_KERNEL) {
        in.data = (void *)native_fresh(c, in.data, in.rows, in.columns, AMX_BF16);
    }
    return in;
}

amx_status native_prepare_ssm(native_case *c) {
    const llm_problem *problem = &c->data->problem;
    const llm_ssm *ssm = &problem->model->ssm;
    const amx_matrix input = add_input(c);
    const size_t bytes = llm_ssm_copy_bytes(problem);
    void *memory = llm_arena_take(&c->arena, bytes);
    c->info->cold[c->info->cold_count++] = (amx_region){memory, bytes};
    c->ssm.mixer = llm_ssm_copy(problem, &c->data->mixer, memory, !c->dry);
    c->ssm.present = true;
    if (memory == NULL) {
        return AMX_ERROR_MEMORY;
    }

    amx_matrix now = input, gate = {0};
    if (llm_includes(problem, LLM_SSM_IN)) {
        NATIVE_TRY(add_projection(c, LLM_W_SSM_IN, now, &now));
        c->matmuls[0].input.norm = c->data->input_norm;
        gate = llm_columns_of(now, ssm->inner, ssm->inner);
        now = llm_columns_of(now, 0, ssm->inner);
    }
    if (llm_includes(problem, LLM_SSM_CONV)) {
        NATIVE_TRY(add_selections(c, now));
    }
    if (problem->task == LLM_SSM_SCAN) {
        llm_ssm_select(&c->ssm.mixer, ssm, input);
        gate = llm_columns_of(input, input.columns - ssm->inner, ssm->inner);
    }
    if (llm_includes(problem, LLM_SSM_SCAN)) {
        NATIVE_TRY(add_scan(c, gate));
        now = c->ssm.y;
    }
    if (llm_includes(problem, LLM_SSM_OUT)) {
        NATIVE_TRY(add_projection(c, LLM_W_SSM_OUT, now, &now));
        c->matmuls[c->matmul_count - 1].output.residual =
            problem->task == LLM_BLOCK
                ? input.data
                : native_fresh(c, c->data->residual, now.rows, now.columns, AMX_BF16);
    }
    return AMX_OK;
}

static amx_status multiply(const native_case *c, size_t index, const amx_team *team) {
    const native_matmul *m = &c->matmuls[index];
    return amx_matmul_run(m->plan, m->input.data != NULL ? &m->input : NULL, m->weights, &m->output,
                          team);
}

/* The two directions share each wait for the team. */
static amx_status run_selections(const native_case *c, size_t first, const amx_team *team) {
    const llm_ssm_operands *mixer = &c->ssm.mixer;
    const size_t ways = llm_ssm_directions(&c->data->problem.model->ssm);
    for (size_t way = 0; way < ways && !(c->ssm.without & llm_step_work(LLM_STEP_CONV)); way++) {
        NATIVE_TRY(
            amx_rows_convolve(c->engine, &c->ssm.x, &mixer->conv[way], &mixer->scan[way].u, team));
    }
    for (size_t stage = 0; stage < 2; stage++) {
        native_end_step(c, team, stage == 0 ? LLM_STEP_CONV : LLM_STEP_MATMUL);
        for (size_t way = 0; way < ways; way++) {
            NATIVE_TRY(multiply(c, first + 2 * way + stage, team));
        }
    }
    return AMX_OK;
}

static amx_status run_scan(const native_case *c, const amx_team *team) {
    const amx_scan_operands *scan = c->ssm.mixer.scan;
    return amx_scan_run(c->ssm.scan, &scan[0], scan[1].a != NULL ? &scan[1] : NULL, &c->ssm.gate,
                        &c->ssm.y, team);
}

amx_status native_run_ssm(const native_case *c, const amx_team *team) {
    switch (c->data->problem.task) {
    case LLM_SSM_CONV:
        return run_selections(c, 0, team);
    case LLM_SSM_SCAN:
        return run_scan(c, team);
    case LLM_BLOCK:
        NATIVE_TRY(multiply(c, 0, team));
        native_end_step(c, team, LLM_STEP_MATMUL);
        NATIVE_TRY(run_selections(c, 1, team));
        native_end_step(c, team, LLM_STEP_MATMUL);
        NATIVE_TRY(run_scan(c, team));
        native_end_step(c, team, LLM_STEP_SCAN);
        return multiply(c, c->matmul_count - 1, team);
    default:
        return multiply(c, 0, team);
    }
}

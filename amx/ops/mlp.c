#include "ops/matmul.h"

#include <amx/mlp.h>
#include <stdlib.h>

struct amx_mlp {
    const amx_engine *engine;
    amx_matmul *up, *down;
    amx_memory up_rows; /* only where the gate is apart */
};

typedef struct {
    amx_mlp *plan;
    const amx_input *input;
    const amx_mlp_weights *weights;
    const amx_output *output;
    amx_status status;
} mlp_call;

static amx_status build(amx_mlp *plan, const amx_mlp_weights *like, size_t m) {
    if (like->up->arrangement == ARRANGED_QKV || like->down->arrangement != ARRANGED_PLAIN ||
        (like->gate != NULL && like->up->arrangement != ARRANGED_PLAIN)) {
        return amx_refuse("an MLP takes plain or gated weights, and then plain ones");
    }
    if (like->up->columns != like->down->k) {
        return amx_refuse("up gives %zu columns, but down takes %zu", like->up->columns,
                          like->down->k);
    }
    AMX_TRY(amx_matmul_create(plan->engine, like->up, m, AMX_BF16, &plan->up));
    AMX_TRY(amx_matmul_create(plan->engine, like->down, m, AMX_BF16, &plan->down));
    size_t values = like->gate != NULL ? m * like->up->columns : 0;
    return amx_allocate(plan->engine, values * sizeof(amx_bf16), &plan->up_rows);
}

amx_status amx_mlp_create(const amx_engine *engine, const amx_mlp_weights *like, size_t m,
                          amx_mlp **plan) {
    if (plan != NULL) {
        *plan = NULL;
    }
    if (engine == NULL || like == NULL || like->up == NULL || like->down == NULL || plan == NULL) {
        return amx_refuse("an MLP needs an engine, both its weights and somewhere to be put");
    }
    AMX_TRY(CHECK_RESERVED(like));
    amx_mlp *made = amx_new(sizeof *made);
    if (made == NULL) {
        return AMX_ERROR_MEMORY;
    }
    made->engine = engine;
    amx_status status = build(made, like, m);
    if (status != AMX_OK) {
        amx_mlp_destroy(made);
        return status;
    }
    *plan = made;
    return AMX_OK;
}

void amx_mlp_destroy(amx_mlp *plan) {
    if (plan != NULL) {
        amx_matmul_destroy(plan->up);
        amx_matmul_destroy(plan->down);
        amx_release(plan->engine, &plan->up_rows);
        free(plan);
    }
}

/* With no team, each matmul opens its own region. */
static amx_status run_steps(const mlp_call *call, const amx_team *team) {
    amx_mlp *plan = call->plan;
    const amx_mlp_weights *weights = call->weights;
    amx_output hidden = {.activation = weights->activation, .into = plan->down};
    if (team != NULL) {
        hidden.next = amx_matmul_first_weights(plan->down, weights->down, team);
    }
    if (weights->gate == NULL) {
        AMX_TRY(amx_matmul_run(plan->up, call->input, weights->up, &hidden, team));
    } else {
        amx_output up = {.data = plan->up_rows.data};
        AMX_TRY(amx_matmul_run(plan->up, call->input, weights->up, &up, team));
        amx_team_barrier(team);
        hidden.multiply = up.data;
        AMX_TRY(amx_matmul_run(plan->up, call->input, weights->gate, &hidden, team));
    }
    amx_team_barrier(team);
    return amx_matmul_run(plan->down, NULL, weights->down, call->output, team);
}

static void run_member(void *argument, const amx_team *team) {
    mlp_call *call = argument;
    /* Every thread gets the same status, and the first is the caller's, which keeps the message. */
    amx_status status = run_steps(call, team);
    if (team->index == 0) {
        call->status = status;
    }
}

amx_status amx_mlp_run(amx_mlp *plan, const amx_input *input, const amx_mlp_weights *weights,
                       const amx_output *output, const amx_team *team) {
    if (plan == NULL || weights == NULL ||
        (weights->gate == NULL) != (plan->up_rows.data == NULL)) {
        return amx_refuse("an MLP needs a plan, and weights like those that it was made for");
    }
    AMX_TRY(CHECK_RESERVED(weights));
    mlp_call call = {plan, input, weights, output, AMX_OK};
    if (team != NULL || !amx_param_on(plan->engine, PARAM_fuse_region)) {
        return run_steps(&call, team);
    }
    AMX_TRY(amx_parallel(plan->engine, NULL, true, run_member, &call));
    return call.status;
}

const amx_matmul *amx_mlp_up(const amx_mlp *plan) { return plan->up; }
const amx_matmul *amx_mlp_down(const amx_mlp *plan) { return plan->down; }

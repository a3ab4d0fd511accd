/* Running a pass through a network. */
#include "llm_tasks/network_state.h"

#include <math.h>

const char *llm_part_name(llm_part part) {
    static const char *const names[LLM_PARTS] = {"embedding", "projections", "sdpa",
                                                 "mlp",       "lm_head",     "argmax"};
    return names[part];
}

native_case network_bind(const llm_pass *pass, size_t layer, size_t position) {
    const native_case *owner = pass->network->layers[layer].prepared;
    native_case c = *pass->block.prepared;
    for (size_t i = 0; i < c.matmul_count; i++) {
        c.matmuls[i].weights = owner->matmuls[i].weights;
    }
    for (size_t i = 0; i < c.before; i++) {
        c.matmuls[i].input.norm = owner->matmuls[i].input.norm;
        c.matmuls[i].output.cache = owner->cache;
        c.matmuls[i].output.rope.position = position;
    }
    c.attention_input.cache = owner->cache;
    c.attention_input.position = position;
    c.mlp_weights = owner->mlp_weights;
    c.mlp_input.norm = owner->mlp_input.norm;
    c.mlp_output.data = pass->stream;
    return c;
}

static const native_matmul *head_of(const llm_network *network) {
    return network->layers[network->desc.model->layers].prepared->matmuls;
}

typedef struct {
    llm_pass *pass;
    const uint32_t *tokens;
    size_t position;
    llm_part_times *times;
    llm_laps laps;
    int threads;
    amx_status status;
} pass_call;

static void end_part(pass_call *call, const amx_team *team, llm_part part) {
    amx_team_barrier(team);
    if (call->times && team->index == 0) {
        const double now = call->laps.now();
        call->times->seconds[part] += now - call->laps.last;
        call->laps.last = now;
    }
}

static size_t share_start(size_t count, const amx_team *team, int index) {
    return count * (size_t)index / (size_t)team->count;
}

static void embed(const pass_call *call, const amx_team *team) {
    const llm_pass *pass = call->pass;
    const llm_network_desc *desc = &pass->network->desc;
    const size_t end = share_start(pass->tokens, team, team->index + 1);
    for (size_t i = share_start(pass->tokens, team, team->index); i < end; i++) {
        desc->embed(desc->context, call->tokens[i], pass->stream + i * desc->model->hidden);
    }
}

/* What this thread reads first after the layer. */
static amx_region weights_after(const llm_pass *pass, size_t layer, const amx_team *team) {
    const native_matmul *next = pass->network->layers[layer + 1].prepared->matmuls;
    const native_matmul *planned =
        next == head_of(pass->network) ? next : pass->block.prepared->matmuls;
    return amx_matmul_first_weights(planned->plan, next->weights, team);
}

static amx_status run_head(const llm_pass *pass, amx_matmul *plan, size_t first, float *logits,
                           const amx_team *team) {
    const native_matmul *head = head_of(pass->network);
    const amx_input input = {.data = pass->stream + first * pass->network->desc.model->hidden,
                             .norm = head->input.norm};
    /* BF16 logits would make ties of tokens that differ. */
    amx_output output = {.type = AMX_F32};
    output.data = logits;
    return amx_matmul_run(plan, &input, head->weights, &output, team);
}

static void find_likeliest(const llm_pass *pass, const amx_team *team) {
    const size_t vocab = pass->network->desc.model->vocab;
    const size_t end = share_start(vocab, team, team->index + 1);
    size_t best = share_start(vocab, team, team->index);
    float most = -INFINITY;
    for (size_t i = best; i < end; i++) {
        if (__builtin_expect(pass->logits[i] > most, 0)) {
            most = pass->logits[best = i];
        }
    }
    pass->likeliest[team->index] = (uint32_t)best;
}

static amx_status run_parts(pass_call *call, const amx_team *team) {
    const llm_pass *pass = call->pass;
    embed(call, team);
    end_part(call, team, LLM_PART_EMBEDDING);
    for (size_t layer = 0; layer < pass->network->desc.model->layers; layer++) {
        native_case c = network_bind(pass, layer, call->position);
        c.laps = call->times ? &call->laps : NULL;
        c.mlp_output.next = weights_after(pass, layer, team);
        NATIVE_TRY(native_run(&c, team));
        end_part(call, team, LLM_PART_MLP);
    }
    NATIVE_TRY(run_head(pass, head_of(pass->network)->plan, pass->tokens - 1, pass->logits, team));
    end_part(call, team, LLM_PART_HEAD);
    find_likeliest(pass, team);
    end_part(call, team, LLM_PART_ARGMAX);
    return AMX_OK;
}

static void run_member(void *argument, const amx_team *team) {
    pass_call *call = argument;
    /* Every thread gets the same status, and the first is the caller's, which keeps the message. */
    const amx_status status = run_parts(call, team);
    if (team->index == 0) {
        call->status = status;
        call->threads = team->count;
    }
}

bool llm_pass_run(llm_pass *pass, const uint32_t *tokens, size_t position, llm_part_times *times,
                  uint32_t *next) {
    pass_call call = {.pass = pass, .tokens = tokens, .position = position, .times = times};
    if (times) {
        call.laps = (llm_laps){.now = times->now, .last = times->now()};
    }
    const amx_status status = amx_engine_parallel(pass->block.prepared->engine, run_member, &call);
    if (!network_check(pass->network, status != AMX_OK ? status : call.status)) {
        return false;
    }
    if (times) {
        times->seconds[LLM_PART_PROJECTIONS] += call.laps.seconds[LLM_STEP_MATMUL];
        times->seconds[LLM_PART_SDPA] += call.laps.seconds[LLM_STEP_SDPA];
    }
    *next = pass->likeliest[0];
    for (int i = 1; i < call.threads; i++) {
        if (pass->logits[pass->likeliest[i]] > pass->logits[*next]) {
            *next = pass->likeliest[i];
        }
    }
    return true;
}

const float *llm_pass_last_logits(const llm_pass *pass) { return pass->logits; }

bool llm_pass_logits(llm_pass *pass, size_t first, size_t count, float *logits) {
    amx_matmul *plan;
    amx_status status = amx_matmul_create(pass->block.prepared->engine,
                                          head_of(pass->network)->weights, count, AMX_BF16, &plan);
    if (status == AMX_OK) {
        status = run_head(pass, plan, first, logits, NULL);
    }
    amx_matmul_destroy(plan);
    return network_check(pass->network, status);
}

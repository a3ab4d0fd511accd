/* Building a network, and its passes. */
#include "llm_tasks/network_state.h"

#include <stdio.h>
#include <stdlib.h>

static llm_problem last_token(const llm_model *model, const llm_format *format, size_t layer,
                              size_t capacity) {
    return (llm_problem){.model = model,
                         .task = layer < model->layers ? LLM_BLOCK : LLM_LM_HEAD,
                         .format = format,
                         .phase = LLM_DECODE,
                         .tokens = 1,
                         .context = capacity - 1,
                         .batch = 1};
}

size_t llm_layer_gemms(const llm_model *model, size_t layer, llm_gemm gemms[LLM_MAX_GEMMS]) {
    const llm_problem problem = last_token(model, llm_format_at(0), layer, 1);
    return llm_gemms(&problem, gemms);
}

static llm_data *draw_data(const llm_network_desc *desc, size_t layer) {
    const llm_problem problem = last_token(desc->model, desc->format, layer, desc->capacity);
    return llm_data_create(&problem, &desc->setup, 0);
}

llm_network *llm_network_create(const llm_network_desc *desc) {
    llm_network *network = malloc(sizeof *network);
    if (!network) {
        return NULL;
    }
    *network = (llm_network){.desc = *desc,
                             .arena = {.allocator = desc->setup.allocator},
                             .block = draw_data(desc, 0),
                             .layers = calloc(desc->model->layers + 1, sizeof *network->layers)};
    if (!network->block || !network->layers) {
        llm_network_destroy(network);
        return NULL;
    }
    return network;
}

void llm_network_destroy(llm_network *network) {
    if (!network) {
        return;
    }
    for (size_t i = 0; i < network->added; i++) {
        llm_native_provider.destroy(network->layers[i].prepared);
    }
    free(network->layers);
    llm_data_destroy(network->block);
    llm_arena_release(&network->arena);
    free(network);
}

const char *llm_network_fault(const llm_network *network) { return network->info.note; }

bool network_check(llm_network *network, amx_status status) {
    if (status != AMX_OK) {
        snprintf(network->info.note, sizeof network->info.note, "%s",
                 status == AMX_ERROR_MEMORY ? "out of memory" : amx_last_error());
    }
    return status == AMX_OK;
}

static bool prepare(llm_network *network, network_task *task) {
    task->data.keys = task->data.values = NULL; /* the cache starts empty */
    network->info = (llm_case_info){0};
    void *prepared;
    const llm_status status = llm_native_provider.prepare(
        &task->data, LLM_TASK, &network->desc.setup, &network->info, &prepared);
    task->prepared = prepared;
    return status == LLM_OK;
}

/* Overwrites the drawn weights and biases, which have the arrays that their format needs. */
static bool quantize(llm_network *network, const llm_floats *floats, llm_data *data) {
    llm_gemm gemms[LLM_MAX_GEMMS];
    const size_t count = llm_gemms(&data->problem, gemms);
    bool ok = true;
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < count; i++) {
        const llm_weight weight = gemms[count - 1 - i].weight; /* the largest first */
        amx_plain_weights *plain = &data->weights[weight];
        plain->bias = floats->bias[weight];
        const amx_status status = amx_weights_quantize(floats->weights[weight], 0, plain);
#pragma omp critical
        ok &= network_check(network, status);
    }
    return ok;
}

static void keep_norm(llm_network *network, const float *weight, amx_norm *norm) {
    const size_t bytes = network->desc.model->hidden * sizeof *weight;
    void *copy = llm_arena_take(&network->arena, bytes);
    norm->weight = copy ? memcpy(copy, weight, bytes) : NULL;
}

bool llm_network_add(llm_network *network, const llm_floats *floats) {
    const bool is_head = network->added == network->desc.model->layers;
    llm_data *drawn = is_head ? draw_data(&network->desc, network->added) : network->block;
    if (!drawn) {
        return network_check(network, AMX_ERROR_MEMORY);
    }
    network_task *task = &network->layers[network->added];
    task->data = *drawn;
    if (is_head) {
        keep_norm(network, floats->input_norm, &task->data.final_norm);
    } else {
        keep_norm(network, floats->input_norm, &task->data.input_norm);
        keep_norm(network, floats->mlp_norm, &task->data.mlp_norm);
    }
    const bool ok = network_check(network, network->arena.failed ? AMX_ERROR_MEMORY : AMX_OK) &&
                    quantize(network, floats, &task->data) && prepare(network, task);
    network->added += ok;
    if (is_head) {
        llm_data_destroy(drawn);
    }
    return ok;
}

llm_pass *llm_pass_create(llm_network *network, size_t tokens) {
    const llm_network_desc *desc = &network->desc;
    llm_pass *pass = malloc(sizeof *pass);
    if (!pass) {
        network_check(network, AMX_ERROR_MEMORY);
        return NULL;
    }
    *pass = (llm_pass){.network = network,
                       .tokens = tokens,
                       .arena = {.allocator = desc->setup.allocator},
                       .block.data = *network->block};
    llm_problem *problem = &pass->block.data.problem;
    problem->phase = tokens > 1 ? LLM_PREFILL : LLM_DECODE;
    problem->tokens = tokens;
    problem->context = desc->capacity - tokens;
    pass->logits = llm_arena_take(&pass->arena, desc->model->vocab * sizeof *pass->logits);
    pass->likeliest = llm_arena_take(&pass->arena, (size_t)desc->setup.threads * sizeof(uint32_t));
    if (!network_check(network, pass->arena.failed ? AMX_ERROR_MEMORY : AMX_OK) ||
        !prepare(network, &pass->block)) {
        llm_pass_destroy(pass);
        return NULL;
    }
    /* The block's one copy is its input. */
    pass->stream = pass->block.prepared->copies[0].to;
    return pass;
}

void llm_pass_destroy(llm_pass *pass) {
    if (pass) {
        llm_native_provider.destroy(pass->block.prepared);
        llm_arena_release(&pass->arena);
        free(pass);
    }
}

#include "tools/predict/dry_case.h"

#include <stdio.h>

static uint32_t proposals_of(const timing_machine *machine) {
    return (machine->tiles >= 16 ? AMX_PROPOSE_MORE_TILES : 0) |
           (machine->tile_rows >= 32 ? AMX_PROPOSE_TALL_TILES : 0) |
           (machine->four_bit_products > 0 || machine->decompress_cycles > 0
                ? AMX_PROPOSE_FOUR_BIT_TILES
                : 0) |
           (machine->exp2_cycles > 0 ? AMX_PROPOSE_EXP2 : 0) |
           (machine->one_layout > 0 ? AMX_PROPOSE_ONE_LAYOUT : 0);
}

bool dry_case_open(dry_case *c, const timing_machine *machine, outcome *result) {
    const llm_provider *provider = result->who->provider;
    const llm_problem *problem = &result->work->problem;
    *c = (dry_case){.provider = provider, .at = result->at, .threads = result->work->threads};
    const llm_setup setup = rival_setup(
        result->who, (llm_setup){.isa = AMX_ISA_MODEL,
                                 .threads = c->threads,
                                 .allocator = space_allocator(&c->memory),
                                 .dry = {.on = true, .proposals = proposals_of(machine)},
                                 .l1_bytes = (size_t)machine->l1_kib << 10,
                                 .l2_bytes = (size_t)machine->l2_kib << 10});
    /* Nothing is given back, and settings may ask for more scratch than is usual. */
    const size_t bytes =
        4 * (llm_data_bytes(problem) + provider->bytes(problem, c->at.layer, &setup));
    if (!space_open(&c->memory, bytes, provider->foreign) ||
        !(c->data = llm_data_create(problem, &setup, 0))) {
        outcome_mark(result, CASE_FAILED, "out of address space");
        return false;
    }
    const llm_status status =
        provider->prepare(c->data, c->at.layer, &setup, &c->info, &c->prepared);
    snprintf(result->impl, sizeof result->impl, "%s", c->info.impl);
    snprintf(result->kernel, sizeof result->kernel, "%s", c->info.kernel);
    outcome_mark(result,
                 status == LLM_OK            ? CASE_OK
                 : status == LLM_UNSUPPORTED ? CASE_UNSUPPORTED
                                             : CASE_FAILED,
                 c->info.note);
    result->mask_block = c->info.mask_block;
    if (status == LLM_OK && provider->probe) {
        provider->probe(c->prepared, (llm_probe){.without = result->who->without});
    }
    return status == LLM_OK;
}

void dry_case_close(dry_case *c) {
    c->provider->destroy(c->prepared);
    llm_data_destroy(c->data);
    space_close(&c->memory);
}

void dry_case_refresh(dry_case *c, const amx_observer *observer) {
    if (c->at.layer != LLM_KERNEL) {
        amx_model_observe(observer);
        c->provider->refresh(c->prepared);
        amx_model_observe(NULL);
    }
}

bool dry_case_run(dry_case *c, const amx_observer *observer) {
    amx_observer no_arithmetic = *observer; /* for a plug-in, whose tiles are the model's own */
    no_arithmetic.skip_arithmetic = true;
    amx_model_observe(&no_arithmetic);
    c->status = c->provider->run(c->prepared, &c->info);
    amx_model_observe(NULL);
    return c->status == LLM_OK;
}

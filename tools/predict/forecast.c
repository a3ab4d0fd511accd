/* From a predictor's cycles to a case's seconds and roofs. */
#include "tools/predict/predict.h"

#include <math.h>
#include <stdlib.h>

enum { REMEMBERED = 512, BF16_FLOPS_PER_PRODUCT = 2 * 16 * 16 * 32 };

struct remembered {
    timing_machine machine;
    job work;
    predicted_case found; /* with no rival while the entry is empty */
};

void forecaster_close(forecaster *f) {
    free(f->memory);
    f->memory = NULL;
}

const char *predict_level_for(const timing_machine *machine, int cores, double bytes) {
    return bytes <= machine->l1_kib * 1024 * cores   ? "L1"
           : bytes <= machine->l2_kib * 1024 * cores ? "L2"
           : bytes <= machine->l3_mib * 1024 * 1024  ? "L3"
                                                     : "memory";
}

/* What the model's cores read from memory together, in a loop of vector loads. */
static double memory_bandwidth(const timing_machine *machine, int cores) {
    enum { BYTES = 1 << 20, LINE = 64 };
    timing_core *core = must(timing_create(machine, cores));
    timing_event load = {.kind = TIMING_VECTOR_LOAD, .bytes = LINE};
    double cycles = 0;
    for (int half = 0; half < 2; half++) {
        cycles = timing_read(core).cycles;
        for (size_t line = 0; line < BYTES / LINE; line++, load.address += LINE) {
            timing_run(core, &load);
        }
    }
    cycles = timing_read(core).cycles - cycles;
    timing_destroy(core);
    return (double)cores * BYTES / cycles * machine->clock_ghz * 1e9;
}

static double region_seconds(const timing_machine *machine, int cores) {
    timing_core *core = must(timing_create(machine, cores));
    timing_run(core, &(timing_event){.kind = TIMING_REGION});
    const double cycles = timing_read(core).cycles;
    timing_destroy(core);
    return cycles / (machine->clock_ghz * 1e9);
}

static roof_reading roofs_of(const timing_machine *machine, int cores) {
    const double rate =
        BF16_FLOPS_PER_PRODUCT / machine->product_cycles * machine->clock_ghz * 1e9 * cores;
    return (roof_reading){
        .unit[UNIT_BF16] = {"tdpbf16ps", rate, rate, machine->clock_ghz, false, false},
        .unit[UNIT_INT8] = {"tdpbusd", 2 * rate, 2 * rate, machine->clock_ghz, false, false},
        .bandwidth = memory_bandwidth(machine, cores),
        .region_seconds = region_seconds(machine, cores)};
}

static bool same_problem(const llm_problem *a, const llm_problem *b) {
    return a->model == b->model && a->task == b->task && a->format == b->format &&
           a->phase == b->phase && a->tokens == b->tokens && a->context == b->context &&
           a->batch == b->batch && a->m == b->m && a->n == b->n && a->k == b->k;
}

static bool same_machine(const timing_machine *a, const timing_machine *b) {
    const timing_parameter *parameter;
    for (size_t i = 0; (parameter = timing_parameter_at(i)); i++) {
        if (timing_parameter_get(a, parameter) != timing_parameter_get(b, parameter)) {
            return false;
        }
    }
    return true;
}

/* Cases that are the same calls are predicted once. */
static job canonical(const job *work, stage at) {
    job same = *work;
    llm_problem *problem = &same.problem;
    const bool bare_bf16 = at.layer == LLM_KERNEL && problem->format->compute == AMX_BF16;
    if (problem->task == LLM_SDPA || problem->task == LLM_SDPA_WINDOW || bare_bf16) {
        problem->format = llm_format_find("bf16");
    }
    return same;
}

static predicted_case predict_once(forecaster *f, const predict_options *options, const job *work,
                                   stage at, const rival *who) {
    const job same = who->provider == &llm_native_provider ? canonical(work, at) : *work;
    f->memory = f->memory ? f->memory : must_allocate(REMEMBERED, sizeof *f->memory);
    struct remembered *entry = f->memory;
    for (; entry < f->memory + REMEMBERED; entry++) {
        const outcome *old = &entry->found.result;
        if (old->who && rival_same(old->who, who) && old->at.layer == at.layer &&
            old->at.cold == at.cold && entry->work.threads == same.threads &&
            same_problem(&entry->work.problem, &same.problem) &&
            same_machine(&entry->machine, options->machine)) {
            break;
        }
    }
    if (entry == f->memory + REMEMBERED) {
        entry = &f->memory[f->next++ % REMEMBERED];
        *entry = (struct remembered){.machine = *options->machine, .work = same};
        outcome *result = &entry->found.result;
        *result = outcome_new(&entry->work, at, who);
        if (result->status == CASE_OK) {
            f->predict(options, result, &entry->found.figures);
        }
        if (result->status == CASE_OK) {
            const double seconds =
                entry->found.figures.time.cycles / (options->machine->clock_ghz * 1e9);
            result->seconds = (summary){seconds, NAN, NAN};
        }
        result->roofs = roofs_of(options->machine, work->threads);
    }
    predicted_case found = entry->found;
    found.result.work = work;
    found.result.who = who;
    found.result.count = llm_count(&work->problem, at.layer);
    found.result.operand_bytes = found.result.count.bytes;
    return found;
}

void prediction_add_site(prediction *sum, stall_site site) {
    size_t at = 0;
    while (at + 1 < PREDICTION_SITES && strcmp(sum->sites[at].name.text, site.name.text) != 0) {
        at++;
    }
    if (strcmp(sum->sites[at].name.text, site.name.text) == 0) {
        site.cycles += sum->sites[at].cycles;
    } else if (site.cycles <= sum->sites[at].cycles) {
        return;
    }
    for (; at > 0 && sum->sites[at - 1].cycles < site.cycles; at--) {
        sum->sites[at] = sum->sites[at - 1];
    }
    sum->sites[at] = site;
}

predicted_case forecast(forecaster *f, const predict_options *options, const job *work, stage at,
                        const rival *who) {
    if (!job_is_sum(work, at)) {
        return predict_once(f, options, work, at, who);
    }
    predicted_case sum = {.result = outcome_new(work, at, who)};
    job task = *work;
    for (task.problem.task = 0; task.problem.task < LLM_BLOCK; task.problem.task++) {
        if (!llm_includes(&work->problem, task.problem.task)) {
            continue;
        }
        const predicted_case part = predict_once(f, options, &task, at, who);
        outcome_add_part(&sum.result, &part.result);
        sum.result.roofs = part.result.roofs;
        const double repeats = llm_repeats(&task.problem);
        timing_result_add(&sum.figures.time, &part.figures.time, repeats);
        sum.figures.simulated += repeats * part.figures.simulated * part.figures.time.cycles;
        for (size_t i = 0; i < PREDICTION_SITES; i++) {
            prediction_add_site(&sum.figures, part.figures.sites[i]);
        }
    }
    sum.figures.simulated /= sum.figures.time.cycles;
    return sum;
}

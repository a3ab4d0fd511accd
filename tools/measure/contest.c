#include "tools/measure/contest.h"

#include "llm_tasks/verify.h"
#include "tools/measure/flush.h"

#include <stdio.h>
#include <stdlib.h>

#define SECONDS_BETWEEN_ROOF_SAMPLES 0.15

llm_setup contest_setup(const runner *run, int threads) {
    return (llm_setup){.isa = run->isa,
                       .threads = threads,
                       .allocator = run->guard_pages ? pages_guarded_allocator()
                                                     : pages_allocator(&run->machine->pages),
                       .quick = run->mode == RUN_CHECKED};
}

double contest_shared_bytes(const runner *run, const job *work) {
    const size_t for_roofs = roofs_bytes(work->threads, run->mode != RUN_TIMED);
    return (double)llm_data_bytes(&work->problem) + (double)for_roofs;
}

double contest_rival_bytes(const runner *run, const job *work, stage at, const rival *who) {
    const llm_setup setup = rival_setup(who, contest_setup(run, work->threads));
    return (double)who->provider->bytes(&work->problem, at.layer, &setup);
}

static void show_progress(runner *run, double share) {
    if (run->hooks.progress) {
        run->hooks.progress(run->hooks.context, run->done + share * run->share, run->step.text);
    }
}

static void between_rounds(void *context, double spent_share) {
    runner *run = context;
    if (run->now() - run->sampled_at > SECONDS_BETWEEN_ROOF_SAMPLES) {
        roofs_sample(run->limits);
        run->sampled_at = run->now();
    }
    show_progress(run, spent_share);
}

static rounds_rig rig_of(runner *run) {
    return (rounds_rig){run->now, flush_regions, between_rounds, run};
}

static case_status status_of(llm_status status) {
    return status == LLM_OK ? CASE_OK : status == LLM_UNSUPPORTED ? CASE_UNSUPPORTED : CASE_FAILED;
}

static void verify(const llm_reference *reference, const entrant *entry, outcome *result) {
    llm_verdict verdict = {0};
    if (llm_verify(reference, entry->provider, entry->prepared, &verdict) != LLM_OK) {
        outcome_mark(result, CASE_FAILED, "out of memory for the check");
        return;
    }
    result->error = verdict.error;
    result->tolerance = verdict.tolerance;
    if (!verdict.right) {
        outcome_mark(result, CASE_WRONG, verdict.note);
    }
}

static void describe(const runner *run, const llm_data *data, const llm_case_info *info,
                     outcome *result) {
    snprintf(result->impl, sizeof result->impl, "%s", info->impl);
    snprintf(result->kernel, sizeof result->kernel, "%s", info->kernel);
    outcome_add_note(result, info->note);
    if (data->quantized == AMX_U7 && result->count.int8_flops && !strstr(result->note, "7-bit")) {
        outcome_add_note(result, "7-bit activations");
    }
    result->missed_amx = amx_engine_isa(run->engine) == AMX_ISA_AMX && *info->impl &&
                         !strcasestr(info->impl, "amx") && !strcasestr(info->impl, "tdp");
}

/* Prepares a case, and runs it once for the check, which warms it up too. Returns whether there is
 * something to destroy. */
static bool enter(runner *run, const llm_data *data, const llm_reference *reference,
                  outcome *result, entrant *entry) {
    if (run->hooks.before_check) {
        run->hooks.before_check(run->hooks.context, result);
    }
    const llm_setup setup = rival_setup(result->who, contest_setup(run, result->work->threads));
    const llm_layer layer = result->at.layer;
    const double start = run->now();
    entry->status = entry->provider->prepare(data, layer, &setup, entry->info, &entry->prepared);
    const bool prepared = entry->status == LLM_OK;
    if (prepared) {
        result->setup_seconds = run->now() - start;
        const rounds_rig rig = rig_of(run);
        rounds_call(&rig, layer, entry);
    }
    if (entry->status == LLM_OK) {
        verify(reference, entry, result);
    }
    outcome_mark(result, status_of(entry->status), "");
    describe(run, data, entry->info, result);
    if (run->hooks.after_check) {
        run->hooks.after_check(run->hooks.context, result);
    }
    return prepared;
}

static void time_entrants(runner *run, entrant *entrants, outcome **results, size_t count) {
    const rounds_rig rig = rig_of(run);
    const rounds_plan plan = {results[0]->at.layer, results[0]->at.cold,
                              run->mode == RUN_TIMED ? run->seconds : 0};
    rounds_run(&rig, &plan, entrants, count);
    for (size_t i = 0; i < count; i++) {
        results[i]->seconds = entrants[i].seconds;
        results[i]->samples = entrants[i].samples;
        if (entrants[i].status != LLM_OK) {
            outcome_mark(results[i], CASE_FAILED, entrants[i].info->note);
        }
    }
}

/* Runs rivals that are in memory together. */
static void run_heat(runner *run, const llm_data *data, const llm_reference *reference,
                     outcome *results, size_t count) {
    llm_case_info *infos = must_allocate(count, sizeof *infos);
    entrant *entrants = must_allocate(count, sizeof *entrants);
    outcome **timed = must_allocate(count, sizeof(outcome *));
    size_t entered = 0;
    for (size_t i = 0; i < count; i++) {
        entrant entry = {.provider = results[i].who->provider, .info = &infos[i]};
        const bool prepared = enter(run, data, reference, &results[i], &entry);
        if (results[i].status == CASE_OK && run->mode != RUN_CHECKED) {
            entrants[entered] = entry;
            timed[entered++] = &results[i];
        } else if (prepared) {
            entry.provider->destroy(entry.prepared);
        }
    }
    if (entered) {
        time_entrants(run, entrants, timed, entered);
    }
    for (size_t i = 0; i < entered; i++) {
        entrants[i].provider->destroy(entrants[i].prepared);
    }
    free(timed);
    free(entrants);
    free(infos);
}

/* How many of these rivals, one at least, go in the next heat. */
static size_t heat_size(const runner *run, const outcome *results, size_t count) {
    if (run->mode == RUN_CHECKED) {
        return 1;
    }
    const job *work = results->work;
    double room = 0.8 * run->machine->memory.bytes - contest_shared_bytes(run, work);
    size_t size = 0;
    for (; size < count; size++) {
        room -= contest_rival_bytes(run, work, results->at, results[size].who);
        if (room < 0 && size > 0) {
            break;
        }
    }
    return size;
}

void contest_run(runner *run, const llm_data *data, outcome *results) {
    const size_t count = results->work->rival_count;
    const double share = run->share;
    show_progress(run, 0);
    llm_reference *reference = data ? llm_reference_create(data, results->at.layer) : NULL;
    if (!reference) {
        for (size_t i = 0; i < count; i++) {
            outcome_mark(&results[i], CASE_FAILED, "out of memory for the data");
        }
        return;
    }
    for (size_t first = 0, size; first < count; first += size) {
        size = heat_size(run, results + first, count - first);
        run->share = share * (double)size / (double)count;
        run_heat(run, data, reference, results + first, size);
        run->done += run->share;
        for (size_t i = first; i < first + size && size < count && run->mode != RUN_CHECKED; i++) {
            outcome_add_note(&results[i], "too little memory to time all rivals in shared rounds");
        }
    }
    llm_reference_destroy(reference);
}

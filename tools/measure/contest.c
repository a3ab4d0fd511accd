#include "tools/measure/contest.h"

#include "llm_tasks/verify.h"
#include "tools/measure/flush.h"
#include "tools/measure/recount.h"
#include "tools/measure/twin.h"

#include <stdio.h>
#include <stdlib.h>

#define SECONDS_BETWEEN_ROOF_SAMPLES 0.15

llm_setup contest_setup(const runner *run, int threads) {
    return (llm_setup){.isa = run->isa,
                       .threads = threads,
                       .allocator = run->guard_pages ? pages_guarded_allocator()
                                                     : pages_allocator(&run->machine->pages),
                       .tuning = run->tuning,
                       .quick = run->mode == RUN_CHECKED};
}

double contest_shared_bytes(const runner *run, const job *work) {
    const size_t for_roofs = roofs_bytes(work->threads, run->mode != RUN_TIMED);
    return (double)llm_data_bytes(&work->problem) + (double)for_roofs;
}

double contest_rival_bytes(const runner *run, const job *work, stage at, const rival *who) {
    const llm_setup setup = rival_setup(who, contest_setup(run, work->threads));
    llm_model model;
    const llm_problem plain = llm_lowered(&work->problem, &model);
    return (double)who->provider->bytes(&plain, at.layer, &setup);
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

rounds_rig contest_rig(runner *run) {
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

static bool has_twin(const runner *run, const rival *who) {
    const amx_kernel_info *variant = who->kernel ? amx_kernel_find(who->kernel) : NULL;
    return run->against_model && who->provider == &llm_native_provider &&
           (variant || !who->kernel) &&
           (variant ? variant->isa : amx_engine_isa(run->engine)) == AMX_ISA_AMX;
}

static void compare_with_model(const llm_data *data, const llm_reference *reference,
                               const llm_setup *setup, const entrant *entry, outcome *result) {
    llm_case_info *info = must_allocate(1, sizeof *info);
    double difference;
    if (!twin_difference(entry->provider, entry->prepared, data, entry->layer, *setup, reference,
                         info, &difference)) {
        outcome_mark(result, CASE_FAILED, label_of("the tile model failed: %s", info->note).text);
    } else if ((result->model_difference = difference) > result->tolerance) {
        outcome_mark(result, CASE_WRONG,
                     label_of("differs from the tile model by %.3g", difference).text);
    }
    free(info);
}

bool contest_misses_amx(amx_isa unit, const char *impl) {
    return unit == AMX_ISA_AMX && *impl && !strcasestr(impl, "amx") && !strcasestr(impl, "tdp") &&
           !strstr(impl, ":auto");
}

static void describe(const runner *run, const llm_data *data, const llm_case_info *info,
                     outcome *result) {
    snprintf(result->impl, sizeof result->impl, "%s", info->impl);
    snprintf(result->kernel, sizeof result->kernel, "%s", info->kernel);
    outcome_add_note(result, info->note);
    result->mask_block = info->mask_block;
    if (data->quantized == AMX_U7 && result->count.int8_flops && !strstr(result->note, "7-bit")) {
        outcome_add_note(result, "7-bit activations");
    }
    const char *problems = result->at.cold ? info->benchdnn.cold : info->benchdnn.hot;
    if (run->keeps_benchdnn && problems) {
        text_add(&result->benchdnn.problems, "%s", problems);
        result->benchdnn.isa_cap = info->benchdnn.isa_cap;
        result->benchdnn.omitted_steps = info->benchdnn.omitted_steps;
    }
    result->missed_amx = contest_misses_amx(amx_engine_isa(run->engine), info->impl);
}

static bool fits_in_cache(const runner *run, const llm_case_info *info) {
    double bytes = 0;
    for (size_t i = 0; i < info->cold_count; i++) {
        bytes += (double)info->cold[i].bytes;
    }
    for (size_t level = 0; level < CACHE_LEVELS; level++) {
        bytes -= run->machine->crew.cache_bytes[level];
    }
    return bytes <= 0;
}

bool contest_enter(runner *run, const llm_data *data, const llm_reference *reference,
                   outcome *result, entrant *entry) {
    if (result->status == CASE_UNSUPPORTED) {
        entry->status = LLM_UNSUPPORTED;
        return false;
    }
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
        const rounds_rig rig = contest_rig(run);
        entry->cacheable = fits_in_cache(run, entry->info);
        rounds_call(&rig, entry);
    }
    if (entry->status == LLM_OK) {
        verify(reference, entry, result);
        if (has_twin(run, result->who)) {
            compare_with_model(data, reference, &setup, entry, result);
        }
    }
    outcome_mark(result, status_of(entry->status), "");
    describe(run, data, entry->info, result);
    if (run->hooks.after_check) {
        run->hooks.after_check(run->hooks.context, result);
    }
    return prepared;
}

static void time_entrants(runner *run, entrant *entrants, outcome **results, size_t count) {
    const rounds_rig rig = contest_rig(run);
    const double seconds = run->mode == RUN_TIMED ? run->seconds : 0;
    if (run->mode != RUN_PROFILED) {
        rounds_run(&rig, seconds, entrants, count);
    }
    for (size_t i = 0; i < count; i++) {
        if (run->mode == RUN_PROFILED) {
            recount_calls(&rig, run->iterations, &entrants[i]);
        }
        if (run->counters && entrants[i].status == LLM_OK) {
            results[i]->counted = recount_events(run->counters, &rig, seconds / 4, &entrants[i]);
        }
        results[i]->seconds = entrants[i].seconds;
        results[i]->samples = entrants[i].samples;
        if (entrants[i].status != LLM_OK) {
            outcome_mark(results[i], CASE_FAILED, entrants[i].info->note);
        }
    }
}

/* The reference of one layer, kept for as long as its cases follow one another. */
typedef struct {
    const llm_data *data;
    llm_layer layer;
    llm_reference *reference;
} referee;

static void referee_close(referee *judge) {
    if (judge->reference) {
        llm_reference_destroy(judge->reference);
    }
    judge->reference = NULL;
}

static bool referee_turn_to(referee *judge, llm_layer layer) {
    if (judge->data && (!judge->reference || judge->layer != layer)) {
        referee_close(judge);
        judge->layer = layer;
        judge->reference = llm_reference_create(judge->data, layer);
    }
    return judge->reference != NULL;
}

/* Runs cases that are in memory together. */
static void run_heat(runner *run, referee *judge, outcome **results, size_t count) {
    llm_case_info *infos = must_allocate(count, sizeof *infos);
    entrant *entrants = must_allocate(count, sizeof *entrants);
    outcome **timed = must_allocate(count, sizeof(outcome *));
    size_t entered = 0;
    for (size_t i = 0; i < count; i++) {
        const stage at = results[i]->at;
        if (!referee_turn_to(judge, at.layer)) {
            outcome_mark(results[i], CASE_FAILED, "out of memory for the data");
            continue;
        }
        entrant entry = {.provider = results[i]->who->provider,
                         .info = &infos[i],
                         .layer = at.layer,
                         .cold = at.cold};
        const bool prepared = contest_enter(run, judge->data, judge->reference, results[i], &entry);
        if (results[i]->status == CASE_OK && run->mode != RUN_CHECKED) {
            entrants[entered] = entry;
            timed[entered++] = results[i];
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

/* How many of these cases, one at least, fit in this share of the memory. */
static size_t count_fitting(const runner *run, double share, outcome **results, size_t count) {
    const job *work = results[0]->work;
    double room = share * run->machine->memory.bytes - contest_shared_bytes(run, work);
    size_t size = 0;
    for (; size < count; size++) {
        room -= contest_rival_bytes(run, work, results[size]->at, results[size]->who);
        if (room < 0 && size > 0) {
            break;
        }
    }
    return size;
}

/* How many cases, from `first` on, go in the next heat: all the layers where memory is plentiful,
 * else one layer's rivals, or as many of them as fit. */
static size_t heat_size(const runner *run, outcome **results, size_t first, size_t count) {
    if (run->mode == RUN_CHECKED) {
        return 1;
    }
    if (first == 0 && count_fitting(run, 0.4, results, count) == count) {
        return count;
    }
    const size_t rivals = results[0]->work->rival_count;
    return count_fitting(run, 0.8, results + first, rivals - first % rivals);
}

void contest_run(runner *run, const llm_data *data, outcome **results, size_t count) {
    const double share = run->share;
    referee judge = {.data = data};
    show_progress(run, 0);
    for (size_t first = 0, size; first < count; first += size) {
        size = heat_size(run, results, first, count);
        run->share = share * (double)size / (double)count;
        run_heat(run, &judge, results + first, size);
        run->done += run->share;
        const bool apart = size < results[0]->work->rival_count && run->mode != RUN_CHECKED;
        for (size_t i = first; apart && i < first + size; i++) {
            outcome_add_note(results[i], "too little memory to time all rivals in shared rounds");
        }
    }
    referee_close(&judge);
}

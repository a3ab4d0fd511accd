#include "tools/cli/records.h"

#include "tools/cli/profiling.h"
#include "tools/plugin/build.h"

#include <math.h>

void record_set_problem(record *out, const llm_problem *problem) {
    const bool has_model = problem->model != NULL;
    record_set_text(out, "model", has_model ? problem->model->name : NULL);
    record_set_text(out, "task", llm_task_name(problem->task));
    record_set_text(out, "format", problem->format->name);
    record_set_text(out, "phase", has_model ? llm_phase_name(problem->phase) : NULL);
    record_set_size(out, "tokens", has_model ? problem->tokens : 0);
    if (has_model) {
        record_set_count(out, "context", problem->context);
    } else {
        record_set_text(out, "context", NULL);
    }
    record_set_size(out, "batch", has_model ? problem->batch : 0);
    llm_gemm gemms[LLM_MAX_GEMMS];
    const llm_gemm only = llm_gemms(problem, gemms) == 1 ? gemms[0] : (llm_gemm){0};
    record_set_size(out, "m", only.m);
    record_set_size(out, "n", only.n);
    record_set_size(out, "k", only.k);
}

static void add_flag(text *line, flag which, const char *value) {
    text_add_word(line, flag_info_of(which)->name);
    text_add_word(line, value);
}

static void add_number(text *line, flag which, unsigned long long value) {
    add_flag(line, which, label_of("%llu", value).text);
}

static void add_problem(text *line, const llm_problem *problem) {
    if (!problem->model) {
        add_number(line, FLAG_M, problem->m);
        add_number(line, FLAG_N, problem->n);
        add_number(line, FLAG_K, problem->k);
    } else {
        add_flag(line, FLAG_MODEL, problem->model->name);
        add_flag(line, FLAG_TASK, llm_task_name(problem->task));
        add_flag(line, FLAG_PHASE, llm_phase_name(problem->phase));
        if (problem->phase != LLM_DECODE) {
            add_number(line, FLAG_TOKENS, problem->tokens);
        }
        add_number(line, FLAG_CONTEXT, problem->context);
        add_number(line, FLAG_BATCH, problem->batch);
    }
    add_flag(line, FLAG_FORMAT, problem->format->name);
    if (problem->format->sparsity) {
        add_flag(line, FLAG_SPARSITY, llm_sparsity_name(problem->format));
    }
}

static label param_label(llm_param param) { return label_of("%s=%ld", param.name, param.value); }

static const char *cache_name(stage at) {
    return flag_info_of(FLAG_CACHE)->name_at(at.cold ? CACHE_COLD : CACHE_HOT);
}

text repro_command(const session *now, const outcome *result) {
    static const flag kept[] = {FLAG_TARGET,   FLAG_SCALE,      FLAG_CPUS,   FLAG_SMT,
                                FLAG_MEM,      FLAG_PAGES,      FLAG_ISA,    FLAG_TIME,
                                FLAG_COUNTERS, FLAG_ITERATIONS, FLAG_TUNING, FLAG_TIMEOUT};
    static const flag switches[] = {FLAG_REHEARSE, FLAG_UNSAMPLED, FLAG_AGAINST_MODEL};
    const rival *who = result->who;
    text line = {0};
    text_add_word(&line, now->machine.guest ? "tools/emulate" : now->argv[0]);
    const char *plain = result->work->problem.model ? "chain" : "gemm";
    text_add_word(&line, now->doing->reruns_as_others ? plain : now->doing->name);
    add_problem(&line, &result->work->problem);
    add_flag(&line, FLAG_LAYER, llm_layer_name(result->at.layer));
    add_flag(&line, FLAG_PROVIDER, who->provider->name);
    if (who->provider->foreign && build_is_source(who->provider->name) &&
        now->asked.word[FLAG_CFLAGS]) {
        text flags = {0}; /* joined, since they may begin with -- */
        text_add(&flags, "--cflags=%s", now->asked.word[FLAG_CFLAGS]);
        text_add_word(&line, text_of(&flags));
        text_free(&flags);
    }
    if (who->provider->has_variants) {
        add_flag(&line, FLAG_KERNEL, who->kernel ? who->kernel : "default");
    }
    for (size_t i = 0; i < who->param_count; i++) {
        add_flag(&line, FLAG_SET, param_label(who->params[i]).text);
    }
    if (now->doing->flags & FLAG_BIT(FLAG_CACHE)) {
        add_flag(&line, FLAG_CACHE, cache_name(result->at));
    }
    add_number(&line, FLAG_THREADS, (unsigned)result->work->threads);
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (now->asked.word[kept[i]]) {
            add_flag(&line, kept[i], now->asked.word[kept[i]]);
        }
    }
    add_number(&line, FLAG_SEED, now->run.seed);
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        if (now->asked.word[switches[i]]) {
            text_add_word(&line, flag_info_of(switches[i])->name);
        }
    }
    return line;
}

/* A named variant brings its own unit. */
static amx_isa unit_of(const session *now, const rival *who) {
    const amx_kernel_info *variant = who->kernel ? amx_kernel_find(who->kernel) : NULL;
    return variant && now->run.isa != AMX_ISA_MODEL ? variant->isa : amx_engine_isa(now->engine);
}

static void set_rival(record *out, const session *now, const outcome *result) {
    const rival *who = result->who;
    text name = {0}, params = {0};
    text_add(&name, "%s", who->provider->name);
    if (who->copy > 1) {
        text_add(&name, "#%d", who->copy);
    }
    if (who->kernel) {
        text_add(&name, " %s", who->kernel);
    }
    for (size_t i = 0; i < who->param_count; i++) {
        text_item(&params, " ", "%s", param_label(who->params[i]).text);
    }
    record_set_text(out, "provider", who->provider->name);
    record_set_text(out, "label", text_of(&name));
    record_set_text(out, "kernel", who->kernel ? who->kernel : result->kernel);
    record_set_text(out, "params", text_of(&params));
    record_set_text(out, "sparsity", llm_sparsity_name(result->work->problem.format));
    record_set_text(out, "impl", result->impl);
    record_set_text(out, "isa", amx_isa_name(unit_of(now, who)));
    text_free(&name);
    text_free(&params);
}

static void set_figures(record *out, const outcome *result) {
    const score figures = outcome_score(result);
    record_set_number(out, "seconds", result->seconds.median);
    record_set_number(out, "seconds_low", result->seconds.low);
    record_set_number(out, "seconds_high", result->seconds.high);
    record_set_size(out, "samples", result->samples);
    record_set_number(out, "setup_seconds", result->setup_seconds);
    record_set_number(out, "peak_gflops", figures.peak / 1e9);
    record_set_text(out, "peak_instruction",
                    *figures.instruction.text ? figures.instruction.text : NULL);
    record_set_number(out, "mfu", figures.mfu);
    record_set_number(out, "nominal_gflops", figures.nominal_peak / 1e9);
    record_set_flag(out, "nominal_assumed", figures.nominal_assumed);
    record_set_number(out, "mfu_nominal", figures.mfu_nominal);
    record_set_number(out, "clock_ghz", figures.clock_ghz);
    record_set_number(out, "bandwidth_gbs", result->roofs.bandwidth / 1e9);
    record_set_number(out, "bandwidth_util", figures.bandwidth_share);
    record_set_flag(out, "contended", figures.contended);
    record_set_flag(out, "noisy", figures.noisy);
    record_set_flag(out, "region_bound", figures.region_bound);
}

record *case_record(const session *now, const outcome *result) {
    record *out = record_new("result");
    record_set_problem(out, &result->work->problem);
    if (result->work->listed_as) {
        record_set_text(out, "listed_as", result->work->listed_as);
    }
    record_set_text(out, "layer", llm_layer_name(result->at.layer));
    set_rival(out, now, result);
    record_set_count(out, "threads", (unsigned)result->work->threads);
    record_set_text(out, "cache", cache_name(result->at));
    return out;
}

record *result_record(const session *now, const outcome *timed) {
    const outcome whole = outcome_repeated(timed), *result = &whole;
    record *out = case_record(now, result);
    record_set_text(out, "source", now->emulated ? "emulated" : "measured");
    record_set_text(out, "status", case_status_name(result->status));
    record_set_text(out, "note", result->note);
    record_set_count(out, "flops", result->count.flops);
    record_set_count(out, "bytes", result->count.bytes);
    record_set_text(out, "fits_in",
                    team_level_for(&now->machine.crew, (double)result->operand_bytes));
    /* A case that has not run has no figures, which is what is shown unless the run is timed. */
    const outcome blank = outcome_new(result->work, result->at, result->who);
    set_figures(out, session_is_timed(now) ? result : &blank);
    record_set_flag(out, "missed_amx", result->missed_amx);
    record_set_number(out, "error", result->error);
    record_set_number(out, "tolerance", result->tolerance);
    if (now->run.against_model) {
        record_set_number(out, "model_difference", result->model_difference);
    }
    record_set_count(out, "seed", now->run.seed);
    profiling_set_result(out, now, result);
    text repro = repro_command(now, result);
    record_set_text(out, "repro", text_of(&repro));
    text_free(&repro);
    return out;
}

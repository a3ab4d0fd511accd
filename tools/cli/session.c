#include "tools/cli/session.h"

#include "tools/cli/profiling.h"
#include "tools/cli/providers.h"
#include "tools/cli/records.h"
#include "tools/html/html.h"
#include "tools/isolate/isolate.h"
#include "tools/machine/stopwatch.h"
#include "tools/machine/threads.h"
#include "tools/plugin/plugins.h"
#include "tools/tune/load.h"

#include <math.h>
#include <omp.h>

#define DEFAULT_SECONDS 0.2
enum { DEFAULT_SEED = 1 };

static bool open_engine(session *now, amx_isa isa, fault *why) {
    const char *missing = amx_isa_missing(isa);
    if (missing) {
        text choices = {0};
        for (amx_isa other = 0; amx_isa_name(other); other++) {
            text_items_once(&choices, ", ", amx_isa_missing(other) ? "" : amx_isa_name(other));
        }
        fault_set(why, "--isa %s: %s; choose from %s", amx_isa_name(isa), missing,
                  text_of(&choices));
        text_free(&choices);
        return false;
    }
    const amx_engine_options options = {.isa = isa, .threads = 1};
    return amx_engine_create(&options, &now->engine) == AMX_OK ||
           refuse(why, "%s", amx_last_error());
}

bool session_open(session *now, const command *doing, char *const *argv, char *const *flags,
                  fault *why) {
    *now = (session){.doing = doing, .argv = argv, .layout = doing->layout};
    now->asked.takes_files = doing->takes_files;
    const request *asked = &now->asked;
    if (!request_parse(&now->asked, doing->name, doing->flags, flags, why)) {
        return false;
    }
    if (doing->with_machine && asked->word[FLAG_TARGET]) {
        request_free(&now->asked);
        return session_open(now, doing->with_machine, argv, flags, why);
    }
    amx_isa isa =
        doing->predicts ? AMX_ISA_MODEL : (amx_isa)request_value(asked, FLAG_ISA, AMX_ISA_AUTO);
    if (!amx_isa_missing(isa) && !plugins_open(&now->asked, doing->name, &isa, why)) {
        return false;
    }
    const placement_request where = {asked->word[FLAG_CPUS], asked->word[FLAG_SMT],
                                     asked->word[FLAG_MEM]};
    const bool huge = request_value(asked, FLAG_PAGES, PAGES_HUGE) == PAGES_HUGE;
    if (!open_engine(now, isa, why) ||
        ((doing->flags & FLAG_BIT(FLAG_CPUS)) && !host_open(&now->machine, &where, huge, why))) {
        return false;
    }
    now->emulated = !doing->predicts && (isa == AMX_ISA_MODEL || now->machine.guest);
    now->run = (runner){
        .machine = &now->machine,
        .engine = now->engine,
        .isa = isa,
        .mode = asked->word[FLAG_REHEARSE] ? RUN_REHEARSED
                : now->emulated            ? RUN_CHECKED
                                           : RUN_TIMED,
        .seconds = asked->word[FLAG_TIME] ? asked->seconds : DEFAULT_SECONDS,
        .seed = (uint64_t)request_value(asked, FLAG_SEED, DEFAULT_SEED),
        .now = stopwatch_now,
        .hooks.context = now,
    };
    return tuning_load(now, why) && profiling_open(now, why);
}

bool session_close(session *now, fault *why) {
    progress_hide(&now->bar);
    const bool paged =
        !now->kept.count || html_file_write(now->asked.word[FLAG_HTML], &now->kept, why);
    record_list_free(&now->kept);
    const bool written = (!now->out || output_close(now->out, why)) && paged;
    runner_close(&now->run);
    counters_close(now->run.counters);
    host_close(&now->machine);
    amx_engine_destroy(now->engine);
    amx_tuning_destroy(now->run.tuning);
    request_free(&now->asked);
    return written;
}

static int most_threads(const session *now) {
    const numbers *threads = &now->asked.list[FLAG_THREADS];
    long long most = 1;
    for (size_t i = 0; i < threads->count; i++) {
        most = threads->values[i] > most ? threads->values[i] : most;
    }
    return (int)most;
}

bool session_default_threads(session *now, fault *why) {
    request_default(&now->asked, FLAG_THREADS,
                    label_of("%d", now->machine.where.default_threads).text);
    return most_threads(now) <= omp_get_thread_limit() ||
           refuse(why, "--threads: OMP_THREAD_LIMIT forbids %d; choose from 1 to %d",
                  most_threads(now), omp_get_thread_limit());
}

bool session_open_output(session *now, fault *why) {
    const output_format *format =
        output_format_at((size_t)request_value(&now->asked, FLAG_OUTPUT, 0));
    const char *path = now->asked.word[FLAG_OUT], *page_path = now->asked.word[FLAG_HTML];
    if (page_path && !html_file_check(page_path, why)) {
        return false;
    }
    now->out = output_open(format, now->layout, stdout, path, why);
    if (now->out && page_path) {
        output_keep(now->out, &now->kept);
        return html_file_differs(page_path, path, why);
    }
    return now->out != NULL;
}

bool session_is_timed(const session *now) {
    return now->run.mode == RUN_TIMED || (now->run.mode == RUN_PROFILED && !now->emulated);
}

void session_warn(const session *now, record *context) {
    if (*record_text(context, "warnings")) {
        say("note: %s", record_text(context, "warnings"));
    }
    if ((now->doing->flags & FLAG_BIT(FLAG_COUNTERS)) && *record_text(context, "counters_reason")) {
        say("note: %s", record_text(context, "counters_reason"));
    }
}

bool session_begin(session *now, fault *why) {
    if (session_is_timed(now)) {
        threads_restart_bound(&now->machine.where, most_threads(now), now->argv);
    }
    if (!session_open_output(now, why)) {
        return false;
    }
    runner_use_threads(&now->run, most_threads(now));
    record *context = context_record(now);
    session_warn(now, context);
    output_put(now->out, context);
    return true;
}

bool session_has_memory(const session *now, const grid *all, int cases, fault *why) {
    const memory_allowance memory = now->machine.memory;
    for (const job *work = all->jobs; work < all->jobs + all->count; work++) {
        const double bytes = cases * runner_bytes(&now->run, work);
        if (bytes > memory.bytes) {
            return refuse(why, "%s needs %s of memory, and %s leaves %s; use smaller sizes",
                          job_label(work).text, label_bytes(bytes).text, memory.limit,
                          label_bytes(memory.bytes).text);
        }
    }
    return true;
}

static void warn_if_slow(const session *now, const grid *all) {
    double flops = 0;
    for (const job *work = all->jobs; work < all->jobs + all->count; work++) {
        const llm_layer layer = work->problem.task == LLM_GEMM ? LLM_OP : LLM_TASK;
        flops += (double)llm_count(&work->problem, layer).flops *
                 (double)(work->stage_count * work->rival_count);
    }
    if (now->emulated && flops > (now->machine.guest ? 1e10 : 1e11)) {
        say("note: emulating %.0f GFLOP takes long; try smaller sizes, or --model tiny --tokens 32",
            flops / 1e9);
    }
}

static void report(void *context, const outcome *results, size_t count) {
    session *now = context;
    progress_hide(&now->bar);
    for (size_t i = 0; i < count; i++) {
        now->any_bad |= results[i].status >= CASE_WRONG;
        output_put(now->out, result_record(now, &results[i]));
    }
}

void session_show_progress(void *context, double done, const char *step) {
    progress_show(&((session *)context)->bar, done, step, stopwatch_now());
}

static bool proceed(void *context, const job *next) {
    (void)next;
    return output_wanted(((session *)context)->out);
}

static bool proceed_by_section(void *context, const job *next) {
    session *now = context;
    const llm_problem *a = &now->latest, *b = &next->problem;
    if (a->model != b->model || a->phase != b->phase || a->format != b->format) {
        progress_hide(&now->bar);
        output_end_section(now->out);
    }
    now->latest = *b;
    return proceed(context, next);
}

static bool needs_child(const session *now, const grid *all) {
    bool foreign = false;
    for (const job *work = all->jobs; work < all->jobs + all->count; work++) {
        for (size_t i = 0; i < work->rival_count; i++) {
            foreign |= work->rivals[i].provider->foreign;
        }
    }
    /* A profiler watches one process. */
    const bool watched = now->asked.word[FLAG_IN_PROCESS] || now->run.mode == RUN_PROFILED;
    return now->asked.word[FLAG_TIMEOUT] || (foreign && !watched);
}

static void start_bar(session *now, const grid *all) {
    warn_if_slow(now, all);
    if (!now->machine.guest) {
        now->bar = progress_start(stderr, stopwatch_now());
    }
}

static bool take_context(void *context, record *described, fault *why) {
    session *now = context;
    (void)why;
    session_warn(now, described);
    output_put(now->out, described);
    return true;
}

static void take_row(void *context, size_t index, size_t who, record *row) {
    session *now = context;
    (void)index, (void)who;
    progress_hide(&now->bar);
    now->any_bad |= result_is_bad(row);
    output_put(now->out, row);
}

bool session_run(session *now, const grid *all, bool sections, fault *why) {
    if (isolate_is_child()) {
        return isolate_serve(now, all);
    }
    if (!request_excludes(&now->asked, FLAG_IN_PROCESS, FLAG_BIT(FLAG_TIMEOUT), why) ||
        !profiling_accepts(now, all, why) || !session_has_memory(now, all, 1, why)) {
        return false;
    }
    now->run.hooks.report = report;
    now->run.hooks.progress = session_show_progress;
    now->run.hooks.proceed = sections ? proceed_by_section : proceed;
    const bool apart = needs_child(now, all);
    if (!(apart ? session_open_output(now, why) : session_begin(now, why))) {
        return false;
    }
    start_bar(now, all);
    if (apart) {
        const isolation how = {.argv = now->argv,
                               .begin = take_context,
                               .proceed = now->run.hooks.proceed,
                               .take = take_row,
                               .context = now};
        return isolate_run(now, all, &how, why);
    }
    runner_run(&now->run, all->jobs, all->count);
    progress_hide(&now->bar);
    return true;
}

bool session_compare(session *now, const char *kernels, grid *all, job *pattern, fault *why) {
    request *asked = &now->asked;
    /* No peer runs on the tile model. */
    const size_t usual = now->run.isa == AMX_ISA_MODEL ? 1 : asked->word[FLAG_FULL] ? SIZE_MAX : 2;
    const bool chosen = asked->list[FLAG_PROVIDER].count > 0;
    for (size_t i = 0; !chosen && i < usual && provider_at(i); i++) {
        numbers_add(&asked->list[FLAG_PROVIDER], (long long)i);
    }
    request_default(asked, FLAG_KERNEL, kernels);
    return (now->doing->predicts || session_default_threads(now, why)) &&
           grid_resolve_kernels(asked, now->run.isa, amx_engine_isa(now->engine), why) &&
           grid_rivals(all, asked, pattern, why);
}

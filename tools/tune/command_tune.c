#include "tools/cli/commands.h"
#include "tools/cli/records.h"
#include "tools/machine/stopwatch.h"
#include "tools/report/views.h"
#include "tools/tune/course.h"
#include "tools/tune/save.h"
#include "tools/tune/shapes.h"

#include <math.h>
#include <stdlib.h>

#define DEFAULT_FILE "amx-mfu.tuning"

static const rival defaults = {.provider = &llm_native_provider, .copy = 1};

typedef struct {
    session *now;
    const char **kernels;
    search_space space;
    tuning_writer writer; /* with no path in a rehearsal */
    record *done;         /* true for each key */
    size_t saved, shapes;
    double log_gains;
} tuner;

static bool find_jobs(session *now, grid *all, fault *why) {
    request *asked = &now->asked;
    const flag_set of_shapes = flags_with_companions(FLAGS_OF_SHAPES);
    const bool plain = request_gave_any(asked, of_shapes);
    if (plain && request_gave_any(asked, FLAGS_OF_TASKS)) {
        return refuse(why, "tune takes either plain shapes or a model's tasks, not both");
    }
    if (asked->list[FLAG_CACHE].count > 1) {
        return refuse(why, "--cache: a shape has one entry, so tune takes either hot or cold");
    }
    request_default(asked, FLAG_PROVIDER, llm_native_provider.name);
    request_default(asked, FLAG_KERNEL, "all");
    request_default(asked, FLAG_LAYER, plain ? "op" : "op,task");
    if (plain) {
        return gemm_jobs(now, all, why);
    }
    request_default(asked, FLAG_TASK, "all");
    request_default(asked, FLAG_PHASE, "all");
    return chain_jobs(now, all, why);
}

/* With `all`, those that no entry can name are passed over. */
static bool find_kernels(tuner *t, bool all, fault *why) {
    const numbers *named = &t->now->asked.list[FLAG_KERNEL];
    const amx_isa isa = amx_engine_isa(t->now->engine);
    const amx_isa unit = isa == AMX_ISA_MODEL ? AMX_ISA_AMX : isa;
    t->space.kernels = t->kernels = must_allocate(named->count + 1, sizeof *t->kernels);
    for (size_t i = 0; i < named->count; i++) {
        const char *name = flag_info_of(FLAG_KERNEL)->name_at((size_t)named->values[i]);
        const amx_kernel_info *variant = amx_kernel_find(name);
        if (variant && variant->isa == unit && amx_tuning_takes_kernel(name)) {
            t->kernels[t->space.kernel_count++] = variant->name;
        } else if (variant && variant->isa != unit) {
            return refuse(why, "--kernel: %s is not a variant of %s; add --isa %s", name,
                          amx_isa_name(unit), amx_isa_name(variant->isa));
        } else if (!all && named->values[i] != KERNEL_DEFAULT) {
            return refuse(why, "--kernel: a tuning file cannot name %s", name);
        }
    }
    return true;
}

static bool fits_memory(const session *now, tune_shapes *list, fault *why) {
    for (tune_shape *shape = list->items; shape < list->items + list->count; shape++) {
        shape->work.rivals = &defaults;
        shape->work.rival_count = 1;
        if (!session_has_memory(now, &(grid){.jobs = &shape->work, .count = 1}, 2, why)) {
            return false;
        }
    }
    return list->count || refuse(why, "these tasks have no matmul or attention that can run");
}

static void set_figures(record *out, const course *c, const search_result *found) {
    outcome timed = c->checked;
    timed.seconds = found->defaults.seconds;
    runner_close_window(c->run, &timed, 1);
    if (!session_is_timed(c->run->hooks.context)) {
        timed.seconds.median = NAN;
    }
    const score figures = outcome_score(&timed);
    const summary gain = isnan(timed.seconds.median) ? (summary){NAN, NAN, NAN} : found->best.gain;
    record_set_number(out, "default_seconds", timed.seconds.median);
    record_set_number(out, "default_mfu", figures.mfu);
    record_set_number(out, "default_bandwidth_util", figures.bandwidth_share);
    record_set_number(out, "gain", gain.median);
    record_set_number(out, "gain_low", gain.low);
    record_set_number(out, "gain_high", gain.high);
    record_set_flag(out, "confirmed", found->confirmed && isfinite(gain.median));
    record_set_flag(out, "contended", figures.contended);
}

static record *tuning_record(const session *now, const tune_shape *shape, const course *c,
                             const search_result *found) {
    const llm_problem *problem = &shape->work.problem;
    record *out = record_new("tuning");
    record_set_problem(out, &shape->origin);
    record_set_size(out, "m", problem->m);
    record_set_size(out, "n", problem->n);
    record_set_size(out, "k", problem->k);
    record_set_text(out, "name", shape->origin.model ? shape->name : NULL);
    record_set_text(out, "sparsity", llm_sparsity_name(problem->format));
    record_set_text(out, "layer", llm_layer_name(shape->at.layer));
    record_set_text(out, "cache", shape->at.cold ? "cold" : "hot");
    record_set_count(out, "threads", (unsigned)shape->work.threads);
    record_set_text(out, "isa", amx_isa_name(amx_engine_isa(now->engine)));
    record_set_text(out, "source", now->emulated ? "emulated" : "measured");
    record_set_text(out, "status", case_status_name(c->checked.status));
    record_set_text(out, "note", c->checked.note);
    record_set_text(out, "key", c->key);
    record_set_text(out, "default_impl", c->checked.impl);
    text settings = search_settings(&found->best.who);
    record_set_text(out, "settings", text_of(&settings));
    text_free(&settings);
    record_set_count(out, "candidates", found->candidates);
    set_figures(out, c, found);
    return out;
}

/* A shape whose defaults stand gets an entry too, which overrides an older or a neighbour's. */
static bool save(tuner *t, record *row, fault *why) {
    const double gain = record_number(row, "gain");
    const bool won = record_flag(row, "confirmed");
    if (!t->writer.path || !record_is(row, "status", "ok") ||
        !isfinite(record_number(row, "default_seconds"))) {
        return true;
    }
    const label comment = won ? label_of("%.2fx, %s", gain, record_text(row, "cache"))
                              : label_of("the defaults stand, %s", record_text(row, "cache"));
    if (!tuning_writer_add(&t->writer, record_text(row, "key"),
                           won ? record_text(row, "settings") : "", comment.text, why)) {
        return false;
    }
    t->shapes++;
    t->saved += won;
    t->log_gains += won ? log(gain) : 0;
    return true;
}

static bool tune_shape_of(tuner *t, const tune_shape *shape, fault *why) {
    session *now = t->now;
    runner_use_threads(&now->run, shape->work.threads);
    course c;
    course_open(&c, &now->run, &shape->work);
    bool saved = true;
    /* Two shapes can share an entry: the same, once they are padded or decoded. */
    if (!c.key || !record_flag(t->done, c.key)) {
        runner_open_window(&now->run, &shape->work);
        search_result found = {.defaults.seconds.median = NAN};
        if (c.key) {
            record_set_flag(t->done, c.key, true);
            found = search_run(&c.base, &t->space);
        }
        record *row = tuning_record(now, shape, &c, &found);
        now->any_bad |= c.checked.status >= CASE_WRONG;
        progress_hide(&now->bar);
        saved = save(t, row, why);
        output_put(now->out, row);
    }
    course_close(&c);
    return saved;
}

static void tune_all(tuner *t, const tune_shapes *list) {
    session *now = t->now;
    if (!now->machine.guest) {
        now->bar = progress_start(stderr, stopwatch_now());
    }
    now->run.hooks.progress = session_show_progress;
    for (size_t i = 0; i < list->count && (t->writer.path || output_wanted(now->out)); i++) {
        const tune_shape *shape = &list->items[i];
        const llm_problem *a = &shape->origin, *b = &list->items[i ? i - 1 : 0].origin;
        if (a->model != b->model || a->phase != b->phase || a->format != b->format) {
            output_end_section(now->out);
        }
        now->run.done = (double)i / (double)list->count;
        now->run.step = label_of("%s %s", llm_format_label(a->format), shape->name);
        fault why;
        if (!tune_shape_of(t, shape, &why)) {
            say("%s", why.message);
            now->any_bad = true;
            break;
        }
    }
    output_end_section(now->out);
    if (t->shapes) {
        text use = {0};
        text_add_word(&use, t->writer.path);
        say("%zu of %s gained; the geometric mean of all is %.3fx. Use them with --tuning %s",
            t->saved, label_count((long long)t->shapes, "shape").text,
            exp(t->log_gains / (double)t->shapes), text_of(&use));
        text_free(&use);
    }
}

static bool run(session *now, fault *why) {
    const request *asked = &now->asked;
    if (now->run.mode == RUN_CHECKED) {
        return refuse(why, "tune times its candidates, and nothing emulated is timed; "
                           "--rehearse checks them");
    }
    const bool timed = session_is_timed(now);
    const bool all_kernels =
        !asked->word[FLAG_KERNEL] || numbers_has(&asked->list[FLAG_KERNEL], KERNEL_ALL);
    const char *path = asked->word[FLAG_TUNING] ? asked->word[FLAG_TUNING] : DEFAULT_FILE;
    tuner t = {.now = now,
               .space = {.settings = asked->settings,
                         .setting_count = asked->setting_count,
                         .seconds = timed ? now->run.seconds : 0},
               .writer.file = -1,
               .done = record_new("done")};
    grid all = {0};
    bool ok = find_jobs(now, &all, why) && find_kernels(&t, all_kernels, why);
    tune_shapes list = ok ? tune_shapes_of(&all) : (tune_shapes){0};
    ok = ok && fits_memory(now, &list, why) &&
         (!timed || tuning_writer_open(&t.writer, path, why)) && session_begin(now, why);
    if (ok) {
        tune_all(&t, &list);
    }
    tuning_writer_close(&t.writer);
    record_drop(t.done);
    free(t.kernels);
    free(list.items);
    grid_free(&all);
    return ok;
}

const command command_tune = {
    .name = "tune",
    .summary = "The best variant and blocking for each shape, saved for this CPU",
    .details = "Searches the variants, cache blocks, prefetch distances, thread splits and "
               "attention's blocks, and confirms each winner against the defaults in fresh rounds. "
               "It adds each shape to --tuning (" DEFAULT_FILE ") as it ends. By default: every "
               "shape of llama-3.2-1b, fused and not, in both phases and the main formats, with "
               "cold weights. --kernel and --set give what to try in place of the usual.",
    .examples = "--tuning xeon.tuning\n"
                "--model qwen2.5-7b --format woi4 --phase decode --batch 1,8 --layer task\n"
                "--m 512 --n 8192 --k 2048 --format bf16 --set prefetch=0,4,16,64",
    .flags = FLAGS_OF_TASKS | FLAGS_OF_SHAPES | (FLAGS_OF_CASES & ~FLAG_BIT(FLAG_PROVIDER)) |
             FLAGS_OF_MACHINE | FLAGS_OF_TIMING | FLAGS_OF_LISTING,
    .layout = &view_tuned,
    .writes_tuning = true,
    .run = run,
};

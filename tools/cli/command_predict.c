#include "tools/cli/predicting.h"
#include "tools/predict/helper.h"
#include "tools/report/views.h"

#include <stdlib.h>

#define USUAL_MACHINE "xeon-8580"

static bool scale_one(timing_machine *machine, const char *item, size_t length, fault *why) {
    const size_t name_length = strcspn(item, "=,");
    const label name = label_of("%.*s", (int)name_length, item);
    char *end = NULL;
    const double factor = name_length < length ? strtod(item + name_length + 1, &end) : 0;
    if (end != item + length || !(factor >= 0.01 && factor <= 100)) {
        return refuse(
            why,
            "--scale: cannot use '%.*s'; give NAME=FACTOR, from 0.01 to 100, as in fitted=1.25",
            length < 60 ? (int)length : 60, item);
    }
    bool found = false;
    const timing_parameter *parameter;
    for (size_t i = 0; (parameter = timing_parameter_at(i)); i++) {
        if (strcmp(name.text, parameter->origin == TIMING_FITTED ? "fitted" : parameter->name) ==
                0 ||
            strcmp(name.text, parameter->name) == 0) {
            timing_parameter_scale(machine, parameter, factor);
            found = true;
        }
    }
    return found ||
           refuse(why, "--scale: a machine has no '%.60s'; docs/timing-model.md lists its numbers",
                  name.text);
}

bool predicting_load_machine(const request *asked, timing_machine *machine, fault *why) {
    const char *name = asked->word[FLAG_TARGET];
    timing_fault cause;
    if (!timing_machine_load(name ? name : USUAL_MACHINE, machine, &cause)) {
        return refuse(why, "--machine: %s", cause.message);
    }
    if (asked->word[FLAG_PAGES]) {
        machine->page_kib = request_value(asked, FLAG_PAGES, 0) == PAGES_HUGE ? 2048 : 4;
    }
    for (const char *item = asked->word[FLAG_SCALE]; item;) {
        const size_t length = strcspn(item, ",");
        if (!scale_one(machine, item, length, why)) {
            return false;
        }
        item = item[length] ? item + length + 1 : NULL;
    }
    return timing_machine_check(machine, &cause) || refuse(why, "--scale: %s", cause.message);
}

static bool flags_agree(const request *asked, fault *why) {
    const flag_set of_machine = FLAG_RANGE(FLAG_TARGET, FLAG_SCALE) | FLAG_BIT(FLAG_PAGES);
    const flag_set of_cases = ~(of_machine | FLAGS_OF_OUTPUT);
    const amx_isa isa = (amx_isa)request_value(asked, FLAG_ISA, AMX_ISA_AUTO);
    if (isa != AMX_ISA_AUTO && isa != AMX_ISA_AMX && isa != AMX_ISA_MODEL) {
        return refuse(why, "--isa %s: only AMX is predicted", amx_isa_name(isa));
    }
    bool agree = request_excludes(asked, FLAG_VALIDATE, of_cases, why) &&
                 request_excludes(asked, FLAG_AGAINST, of_cases & ~FLAG_BIT(FLAG_UNSAMPLED), why) &&
                 request_excludes(asked, FLAG_WHAT_IF, FLAG_BIT(FLAG_STALLS), why);
    for (flag size = FLAG_M; size <= FLAG_K; size++) {
        agree = agree && request_excludes(asked, size, FLAGS_OF_TASKS | FLAG_BIT(FLAG_FULL), why);
    }
    return agree && request_excludes(asked, FLAG_SHAPES, FLAGS_OF_TASKS | FLAG_BIT(FLAG_FULL), why);
}

static bool find_jobs(predicting *p, grid *all, fault *why) {
    request *asked = &p->now->asked;
    const bool shapes = request_gave_any(asked, FLAGS_OF_SHAPES);
    if (asked->word[FLAG_WHAT_IF]) {
        request_default(asked, FLAG_LAYER, shapes ? "op" : "task");
        request_default(asked, FLAG_FORMAT, "woi4");
        request_default(asked, FLAG_KERNEL, "default");
    }
    request_default(asked, FLAG_THREADS, label_of("1,%.0f", p->machine.cores).text);
    bool ok = (shapes ? gemm_jobs : chain_jobs)(p->now, all, why);
    for (size_t i = 0; ok && i < all->count; i++) {
        ok = predicting_accepts(p, &all->jobs[i], why);
    }
    return ok;
}

static void report_jobs(predicting *p, const grid *all, predict_helper *helper) {
    for (size_t i = 0; i < all->count; i++) {
        const job *work = &all->jobs[i];
        const size_t cases = work->stage_count * work->rival_count;
        for (size_t at = 0; at < cases; at++) {
            const double done = ((double)i + (double)at / (double)cases) / (double)all->count;
            if (!predicting_proceed(p, i && !at ? work - 1 : NULL, work, done)) {
                return;
            }
            const predicted_case found = helper_forecast(helper, &p->cases, &p->options, work, at);
            output_put(p->now->out, predicted_record(p, &found));
        }
    }
}

static bool predict_jobs(predicting *p, const grid *all, fault *why) {
    if (!predicting_begin(p, &view_results, why)) {
        return false;
    }
    predict_helper helper = helper_start(&p->cases, &p->options, all->jobs, all->count);
    report_jobs(p, all, &helper);
    helper_stop(&helper);
    return true;
}

bool predict_run(session *now, predictor *predict, fault *why) {
    const request *asked = &now->asked;
    predicting p = {.now = now, .cases = {.predict = predict}};
    p.options = (predict_options){&p.machine, asked->word[FLAG_UNSAMPLED], asked->timeout};
    grid all = {0};
    bool ok = flags_agree(asked, why) && predicting_load_machine(asked, &p.machine, why);
    if (ok && asked->word[FLAG_VALIDATE]) {
        ok = predict_validation(&p, why);
    } else if (ok && asked->word[FLAG_AGAINST]) {
        ok = predict_against(&p, why);
    } else if (ok) {
        ok = find_jobs(&p, &all, why) &&
             (asked->word[FLAG_WHAT_IF] ? predict_what_ifs : predict_jobs)(&p, &all, why);
    }
    forecaster_close(&p.cases);
    grid_free(&all);
    return ok;
}

static bool run(session *now, fault *why) { return predict_run(now, predict_from_source, why); }

const command command_predict = {
    .name = "predict",
    .summary = "What MFU would be on a given Xeon, or on changed hardware",
    .details = "Runs the library's AMX source through a timing model, on any CPU. With --m, --n or "
               "--k it takes the flags and defaults of gemm, and otherwise those of chain; --time "
               "and --seed change nothing. By default: " USUAL_MACHINE ", on one core and on all. "
               "The other built-in machines are xeon-8480, xeon-w7-3565x and xeon-6962p. --what-if "
               "defaults to woi4, which every switch can touch, at the task layer.",
    .examples = "--machine xeon-8580\n"
                "--task mlp --format bf16 --threads 1 --stalls\n"
                "--m 512 --n 2048 --k 2048 --layer op --threads 1\n"
                "--what-if exp2,more-tiles --format bf16\n"
                "--machine my-xeon.json --against results.jsonl\n"
                "--validate",
    .flags = FLAGS_OF_PREDICT | FLAG_BIT(FLAG_TIMEOUT),
    .layout = &view_results,
    .predicts = true,
    .run = run,
};

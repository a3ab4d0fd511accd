#include "tools/cli/explaining.h"
#include "tools/cli/predicting.h"
#include "tools/cli/profiling.h"
#include "tools/cli/providers.h"
#include "tools/machine/stopwatch.h"
#include "tools/report/views.h"

#define DEFAULT_SECONDS 0.4
/* A case has up to this many prepared at once, each taken to be as large as its largest. */
enum { PREPARED_TOGETHER = 5, MOST_PROVIDERS = 16 };

static bool find_jobs(session *now, grid *all, fault *why) {
    request *asked = &now->asked;
    request_default(asked, FLAG_TASK, "block");
    request_default(asked, FLAG_FORMAT, "bf16");
    request_default(asked, FLAG_LAYER, "task");
    return chain_jobs(now, all, why);
}

static void explain_jobs(explaining *e, const grid *all) {
    size_t done = 0;
    for (const job *work = all->jobs; work < all->jobs + all->count; work++) {
        for (size_t i = 0; i < work->stage_count * work->rival_count; i++, done++) {
            if (!output_wanted(e->now->out)) {
                return;
            }
            e->done = (double)done / (double)all->cases;
            e->share = 1 / (double)all->cases;
            explain_case(e, work, work->stages[i / work->rival_count].cold,
                         &work->rivals[i % work->rival_count]);
        }
    }
}

static bool measure_jobs(session *now, const grid *all, fault *why) {
    if (now->run.mode == RUN_CHECKED) {
        return refuse(why, "explain times its experiments, and nothing emulated is timed; "
                           "give --machine xeon-8580 to predict them");
    }
    profiling_use_counters(now);
    if (!session_has_memory(now, all, PREPARED_TOGETHER, why) || !session_begin(now, why)) {
        return false;
    }
    const llm_provider *others[MOST_PROVIDERS + 1] = {0};
    for (size_t i = 0; i < MOST_PROVIDERS && provider_at(i); i++) {
        others[i] = provider_at(i);
    }
    measuring_bench on = bench_measuring(&now->run);
    explaining e = {.now = now, .on = &on.base, .others = others};
    now->run.seconds = now->asked.word[FLAG_TIME] ? now->run.seconds : DEFAULT_SECONDS;
    if (!now->machine.guest) {
        now->bar = progress_start(stderr, stopwatch_now());
    }
    now->run.hooks.progress = session_show_progress;
    explain_jobs(&e, all);
    return true;
}

static bool measure(session *now, fault *why) {
    grid all = {0};
    const bool ok = find_jobs(now, &all, why) && measure_jobs(now, &all, why);
    grid_free(&all);
    return ok;
}

static void show_predicting(void *context, double done) {
    session *now = context;
    session_show_progress(now, now->run.done + done * now->run.share, now->run.step.text);
}

static bool predict(session *now, fault *why) {
    predicting p = {.now = now};
    p.options.machine = &p.machine;
    grid all = {0};
    bool ok = predicting_load_machine(&now->asked, &p.machine, why);
    if (ok) {
        request_default(&now->asked, FLAG_THREADS, label_of("%.0f", p.machine.cores).text);
    }
    ok = ok && find_jobs(now, &all, why);
    for (size_t i = 0; ok && i < all.count; i++) {
        ok = predicting_accepts(&p, &all.jobs[i], why);
    }
    if (ok && (ok = predicting_begin(&p, &view_explained, why))) {
        predicting_bench on = bench_predicting(&p.options);
        on.progress = show_predicting;
        on.context = now;
        const llm_provider *const none = NULL;
        explain_jobs(&(explaining){.now = now, .on = &on.base, .others = &none, .model = &p}, &all);
    }
    grid_free(&all);
    return ok;
}

#define FLAGS_OF_EXPLAIN                                                                           \
    (FLAGS_OF_TASKS | (FLAGS_OF_CASES & ~FLAG_BIT(FLAG_LAYER)) | FLAGS_OF_OUTPUT |                 \
     FLAG_BIT(FLAG_TARGET) | FLAG_BIT(FLAG_CACHE) | FLAG_BIT(FLAG_THREADS) |                       \
     FLAG_BIT(FLAG_CAUSES_ONLY))

static const command predicted = {
    .name = "explain",
    .flags = FLAGS_OF_EXPLAIN | FLAG_BIT(FLAG_PAGES) | FLAG_BIT(FLAG_TIME),
    .layout = &view_explained,
    .predicts = true,
    .run = predict,
};

const command command_explain = {
    .name = "explain",
    .summary = "Where the MFU went, and what would win it back",
    .details = "Splits the distance from the peak to a task's MFU into causes, by experiments that "
               "add one cost at a time. It names the roof that limits the task, and times changes "
               "that might help. For a block it adds the whole model's time by op type. By "
               "default: llama-3.2-1b's block in bf16, for native and onednn, and 0.4 seconds an "
               "experiment. With --machine the experiments are predicted, for native on all cores.",
    .examples = "\n"
                "--task sdpa --tokens 2048 --provider onednn\n"
                "--task mlp --format woi4 --provider native --set fuse_gate_up=0\n"
                "--machine xeon-8580 --task proj_q",
    .flags = FLAGS_OF_EXPLAIN | FLAGS_OF_MACHINE | FLAGS_OF_TIMING | FLAG_BIT(FLAG_COUNTERS),
    .layout = &view_explained,
    .with_machine = &predicted,
    .run = measure,
};

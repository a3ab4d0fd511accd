/* At each size, every model's block and its token mixer alone are timed in shared rounds. */
#include "tools/cli/commands.h"
#include "tools/cli/profiling.h"
#include "tools/cli/providers.h"
#include "tools/cli/records.h"
#include "tools/explain/bench.h"
#include "tools/machine/stopwatch.h"
#include "tools/measure/contest.h"
#include "tools/report/views.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_MODELS = 8, SCANS = KERNEL_FIRST_VARIANT - KERNEL_FIRST_SCAN };

typedef struct {
    trial trials[MOST_MODELS * SCANS * 2]; /* a mixer, then its block, and so on */
    size_t count;
} lineup;

static void add_pair(lineup *all, job work, stage at, const char *variant) {
    const llm_task tasks[] = {variant ? LLM_SSM_SCAN : LLM_SDPA, LLM_BLOCK};
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        trial *t = &all->trials[all->count++];
        *t = (trial){.work = work, .at = at, .with_steps = true};
        t->who = (rival){.provider = provider_at(0), .kernel = variant, .copy = 1};
        t->work.problem.task = tasks[i];
        t->work.stages = &t->at;
        t->work.rivals = &t->who;
    }
}

/* `size` has the format, the sizes and the threads. The slowest variant comes first. */
static void line_up(const request *asked, job size, lineup *all) {
    const numbers *models = &asked->list[FLAG_MODEL], *kernels = &asked->list[FLAG_KERNEL];
    const stage at = {LLM_TASK, request_value(asked, FLAG_CACHE, CACHE_COLD) == CACHE_COLD};
    all->count = 0;
    for (size_t i = 0; i < models->count; i++) {
        size.problem.model = llm_model_at((size_t)models->values[i]);
        if (size.problem.model->heads) {
            add_pair(all, size, at, NULL);
        }
        for (size_t variant = SCANS; !size.problem.model->heads && variant-- > 0;) {
            if (numbers_has(kernels, KERNEL_FIRST_SCAN + (long long)variant) ||
                numbers_has(kernels, KERNEL_ALL) ||
                (variant == AMX_SCAN_SIMD && numbers_has(kernels, KERNEL_DEFAULT))) {
                add_pair(all, size, at, amx_scan_variant_name((amx_scan_variant)variant));
            }
        }
    }
}

static double model_seconds(const trial *t) {
    return (double)t->work.problem.model->layers * t->result.seconds.median;
}

static double mixer_share(const trial *block) {
    double all = 0;
    for (llm_step step = 0; step < LLM_STEP_KINDS; step++) {
        all += block->steps[step];
    }
    return (block->steps[LLM_STEP_SCAN] + block->steps[LLM_STEP_SDPA]) / all;
}

static record *trial_record(const session *now, const trial *t) {
    const llm_problem *problem = &t->work.problem;
    const double timed = session_is_timed(now) ? 1 : NAN;
    amx_scan_variant variant = AMX_SCAN_SIMD;
    amx_scan_variant_find(t->who.kernel, &variant);
    /* A tensor is written once and read once. */
    const uint64_t moved = t->result.count.bytes + 2 * llm_ssm_directions(&problem->model->ssm) *
                                                       llm_scan_tensor_bytes(problem, variant);
    const double intensity = (double)t->result.count.flops / (double)moved;

    session as_chain = *now; /* for the row's repro */
    as_chain.doing = &command_chain;
    record *out = result_record(&as_chain, &t->result);
    record_set_count(out, "layers", problem->model->layers);
    record_set_number(out, "model_seconds", timed * model_seconds(t));
    record_set_number(out, "mixer_share",
                      problem->task == LLM_BLOCK ? timed * mixer_share(t) : NAN);
    record_set_count(out, "moved_bytes", moved);
    record_set_number(out, "intensity", intensity);
    record_set_number(
        out, "roof_gflops",
        fmin(record_number(out, "peak_gflops"), intensity * record_number(out, "bandwidth_gbs")));
    return out;
}

static record *gap_record(const trial *mamba, const trial *transformer) {
    const summary ours = mamba->result.seconds, theirs = transformer->result.seconds;
    const double ratio = model_seconds(mamba) / model_seconds(transformer);
    record *out = record_new("gap");
    record_set_problem(out, &mamba->work.problem);
    record_set_text(out, "sparsity", llm_sparsity_name(mamba->work.problem.format));
    record_set_text(out, "kernel", mamba->who.kernel);
    record_set_text(out, "against", transformer->work.problem.model->name);
    record_set_count(out, "threads", (unsigned)mamba->work.threads);
    record_set_text(out, "source", "measured");
    record_set_number(out, "ratio", ratio);
    record_set_number(out, "ratio_low",
                      ratio * ours.low / ours.median * theirs.median / theirs.high);
    record_set_number(out, "ratio_high",
                      ratio * ours.high / ours.median * theirs.median / theirs.low);
    record_set_number(out, "ratio_without_scan", ratio * (1 - mixer_share(mamba)));
    return out;
}

static void report(session *now, const lineup *all) {
    const trial *end = all->trials + all->count;
    progress_hide(&now->bar);
    for (const trial *t = all->trials; t < end; t++) {
        now->any_bad |= t->result.status >= CASE_WRONG;
        output_put(now->out, trial_record(now, t));
    }
    for (const trial *other = all->trials + 1; session_is_timed(now) && other < end; other += 2) {
        for (const trial *t = all->trials + 1; !other->who.kernel && t < end; t += 2) {
            if (t->who.kernel && isfinite(model_seconds(t) / model_seconds(other))) {
                output_put(now->out, gap_record(t, other));
            }
        }
    }
}

static bool check_request(const session *now, fault *why) {
    const request *asked = &now->asked;
    const numbers *models = &asked->list[FLAG_MODEL], *kernels = &asked->list[FLAG_KERNEL];
    if (now->run.mode == RUN_CHECKED) {
        return refuse(why, "scan compares times, and nothing emulated is timed; "
                           "`chain --model vim-tiny` checks the results");
    }
    if (models->count > MOST_MODELS || asked->list[FLAG_CACHE].count > 1) {
        return refuse(why, "scan takes up to %d models, and one value of --cache", MOST_MODELS);
    }
    for (size_t i = 0; i < kernels->count; i++) {
        if (kernels->values[i] >= KERNEL_FIRST_VARIANT) {
            return refuse(why, "--kernel: scan takes naive, two-stage, fused, simd or all");
        }
    }
    for (size_t i = 0; i < models->count; i++) {
        const llm_problem block = {.model = llm_model_at((size_t)models->values[i]),
                                   .task = LLM_BLOCK};
        if (llm_is_sum(&block, LLM_TASK) ||
            llm_task_layers(block.model, block.model->heads ? LLM_SDPA : LLM_SSM_SCAN) !=
                block.model->layers) {
            return refuse(why,
                          "--model: %s is neither a plain Mamba nor a plain transformer; "
                          "use chain",
                          block.model->name);
        }
    }
    return true;
}

/* One job for each format, thread count and size: the first model's block. */
static bool find_sizes(session *now, grid *sizes, fault *why) {
    request *asked = &now->asked;
    if (!asked->word[FLAG_MODEL]) {
        request_default(asked, FLAG_TOKENS, asked->word[FLAG_REHEARSE] ? "4" : "196,784,3136");
    }
    request_default(asked, FLAG_MODEL, "vim-tiny,vit-tiny");
    request_default(asked, FLAG_TASK, "block");
    request_default(asked, FLAG_PHASE, "prefill");
    request_default(asked, FLAG_FORMAT, "bf16");
    request_default(asked, FLAG_KERNEL, "all");
    request first = *asked;
    first.list[FLAG_MODEL].count = 1;
    if (!check_request(now, why) || !session_default_threads(now, why)) {
        return false;
    }
    first.list[FLAG_THREADS] = asked->list[FLAG_THREADS];
    return grid_add_tasks(sizes, &first, usual_sizes, (job){.stage_count = 1, .rival_count = 1},
                          why);
}

static bool fits(const session *now, const lineup *all, fault *why) {
    double bytes = 0;
    for (const trial *t = all->trials; t < all->trials + all->count; t++) {
        const char *unsound = llm_problem_fault(&t->work.problem);
        if (unsound) {
            return refuse(why, "%s: %s", job_label(&t->work).text, unsound);
        }
        bytes += contest_rival_bytes(&now->run, &t->work, t->at, &t->who) +
                 (double)llm_data_bytes(&t->work.problem) / (t->who.kernel ? 2 : 1);
    }
    bytes += (double)roofs_bytes(all->trials->work.threads, now->run.mode != RUN_TIMED);
    return bytes <= now->machine.memory.bytes ||
           refuse(why,
                  "%zu tokens need %s of memory, and %s leaves %s; use fewer, or --kernel simd",
                  all->trials->work.problem.tokens, label_bytes(bytes).text,
                  now->machine.memory.limit, label_bytes(now->machine.memory.bytes).text);
}

static void measure(session *now, const grid *sizes, lineup *all) {
    measuring_bench on = bench_measuring(&now->run);
    if (!now->machine.guest) {
        now->bar = progress_start(stderr, stopwatch_now());
    }
    now->run.hooks.progress = session_show_progress;
    now->run.share = 1 / (double)sizes->count;
    for (size_t i = 0; i < sizes->count && output_wanted(now->out); i++) {
        const job *size = &sizes->jobs[i];
        if (i > 0 &&
            (size[-1].problem.format != size->problem.format || size[-1].threads != size->threads ||
             size[-1].problem.batch != size->problem.batch)) {
            output_end_section(now->out);
        }
        now->run.done = (double)i * now->run.share;
        now->run.step = label_of("%zu tokens", size->problem.tokens);
        line_up(&now->asked, *size, all);
        on.base.time(&on.base, all->trials, all->count);
        report(now, all);
        for (size_t t = 0; t < all->count; t++) {
            free(all->trials[t].series);
        }
    }
}

static bool run(session *now, fault *why) {
    grid sizes = {0};
    lineup *all = must_allocate(1, sizeof *all);
    bool ok = find_sizes(now, &sizes, why);
    for (size_t i = 0; ok && i < sizes.count; i++) {
        line_up(&now->asked, sizes.jobs[i], all);
        ok = fits(now, all, why);
    }
    if (ok) {
        profiling_use_counters(now);
    }
    if (ok && (ok = session_begin(now, why))) {
        measure(now, &sizes, all);
    }
    free(all);
    grid_free(&sizes);
    return ok;
}

const command command_scan = {
    .name = "scan",
    .summary = "Mamba's scan, from naive to simd, and Vision Mamba beside ViT",
    .details = "Times each model's block, and its scan or attention alone, in shared rounds, and "
               "places them on the roofline. By default: vim-tiny and vit-tiny at 196, 784 and "
               "3136 patches, in bf16, with every variant of the scan, and with counters where "
               "there are any.",
    .examples = "\n"
                "--tokens '49-12544*4' --kernel simd --threads 1\n"
                "--model mamba-small",
    .flags = FLAG_BIT(FLAG_MODEL) | FLAG_BIT(FLAG_TOKENS) | FLAG_BIT(FLAG_BATCH) |
             FLAG_BIT(FLAG_FORMAT) | FLAG_BIT(FLAG_KERNEL) | FLAG_BIT(FLAG_SEED) |
             FLAGS_OF_MACHINE | FLAGS_OF_TIMING | FLAG_BIT(FLAG_COUNTERS) | FLAGS_OF_LISTING,
    .layout = &view_scan,
    .run = run,
};

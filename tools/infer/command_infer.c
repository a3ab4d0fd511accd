#include "llm_tasks/random.h"
#include "tools/infer/order.h"
#include "tools/measure/contest.h"
#include "tools/report/views.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

/* One model's cases. */
typedef struct {
    const order *asked;
    const checkpoint *source;
    token_list prompt;
    baseline base;
    bool has_base; /* or needs none */
    fault no_base;
    FILE *logits;
} series;

/* The ids of a file, or else `count` random ones. The caller frees them. */
static token_list tokens_for(const series *s, token_list given, size_t count, flag stream) {
    const token_list list = {must_allocate(count, sizeof *list.ids), count};
    const uint64_t key = llm_random(s->source->seed, stream == FLAG_PROMPT);
    for (size_t i = 0; i < count; i++) {
        list.ids[i] =
            given.count ? given.ids[i] : (uint32_t)(llm_random(key, i) % s->source->model->vocab);
    }
    return list;
}

static void show_step(session *now, const char *format, const char *step) {
    now->run.step = label_of("%s: %s", format, step);
    session_show_progress(now, now->run.done, now->run.step.text);
}

static bool take_baseline(series *s) {
    const order *asked = s->asked;
    session *now = asked->now;
    const size_t given = asked->calibration.count, count = given ? given : CALIBRATION_TOKENS;
    token_list calibration = asked->smooths
                                 ? tokens_for(s, asked->calibration, count, FLAG_CALIBRATION)
                                 : (token_list){0};
    const size_t run =
        calibration.count < CALIBRATION_TOKENS ? calibration.count : CALIBRATION_TOKENS;
    const llm_network_desc desc = {.format = llm_format_find("bf16"),
                                   .capacity = run > asked->longest ? run : asked->longest,
                                   .setup = contest_setup(&now->run, now->machine.crew.threads)};
    show_step(now, desc.format->name, "the baseline");
    llm_network *network = checkpoint_load(s->source, desc, (smoothing){0}, &s->no_base);
    const bool ok = network && baseline_take(&s->base, network, s->source->model, s->prompt,
                                             calibration, &s->no_base);
    llm_network_destroy(network);
    tokens_free(&calibration);
    return ok;
}

/* Every prompt length, on one network. */
static void run_prompts(const series *s, trial pattern, double alpha) {
    const order *asked = s->asked;
    session *now = asked->now;
    const numbers *lengths = &now->asked.list[FLAG_TOKENS];
    const llm_network_desc desc = {
        .format = pattern.format,
        .capacity = asked->longest + asked->steps,
        .setup = rival_setup(pattern.who, contest_setup(&now->run, pattern.threads))};
    llm_network *network = NULL;
    fault why = s->no_base;
    bool loadable = s->has_base;
    double load_seconds = NAN;
    for (size_t i = 0; i < lengths->count && output_wanted(now->out); i++) {
        trial t = pattern;
        t.prompt.count = (size_t)lengths->values[i];
        show_step(now, llm_format_label(t.format), "checking");
        const bool right = trial_check(&t, &now->run);
        if (right && loadable && !network) {
            show_step(now, llm_format_label(t.format), "loading");
            const double start = now->run.now();
            network = checkpoint_load(
                s->source, desc, (smoothing){isnan(alpha) ? NULL : s->base.ranges, alpha}, &why);
            load_seconds = now->run.now() - start;
            loadable = network != NULL;
        }
        if (right && network) {
            show_step(now, llm_format_label(t.format), "running");
            trial_run(&t, &now->run, network);
        } else if (right) {
            trial_fail(&t, CASE_FAILED, why.message);
        }
        progress_hide(&now->bar);
        for (llm_phase phase = 0; phase < trial_phases(&t); phase++) {
            t.results[phase].setup_seconds = load_seconds;
            now->any_bad |= t.results[phase].status >= CASE_WRONG;
            output_put(now->out, inference_record(asked, s->source, &t, phase, alpha));
        }
        trial_free(&t);
        now->run.done += now->run.share;
    }
    llm_network_destroy(network);
}

static void run_formats(const series *s, int threads) {
    const order *asked = s->asked;
    trial pattern = {.model = s->source->model,
                     .threads = threads,
                     .prompt = s->prompt,
                     .steps = asked->steps,
                     .scores = asked->scores,
                     .reference = s->base.logits,
                     .logits = s->logits};
    for (size_t i = 0; i < asked->format_count; i++) {
        pattern.format = asked->formats[i];
        for (size_t j = 0; j < order_alphas(asked, pattern.format); j++) {
            for (size_t k = 0; k < asked->pattern.rival_count; k++) {
                pattern.who = &asked->pattern.rivals[k];
                run_prompts(s, pattern, order_alpha(asked, pattern.format, j));
            }
        }
    }
}

static void run_model(const order *asked, const checkpoint *source, FILE *logits) {
    session *now = asked->now;
    const size_t most = source->model->max_positions;
    if (most && asked->longest + asked->steps > most) {
        say("note: %s was made for %zu positions, and this run has %zu", source->model->name, most,
            asked->longest + asked->steps);
    }
    series s = {.asked = asked, .source = source, .logits = logits};
    s.prompt = tokens_for(&s, asked->prompt, asked->longest, FLAG_PROMPT);
    s.has_base = !asked->compares || take_baseline(&s);
    const numbers *threads = &now->asked.list[FLAG_THREADS];
    for (size_t i = 0; i < threads->count && output_wanted(now->out); i++) {
        runner_use_threads(&now->run, (int)threads->values[i]);
        run_formats(&s, (int)threads->values[i]);
    }
    progress_hide(&now->bar);
    output_end_section(now->out);
    baseline_free(&s.base);
    tokens_free(&s.prompt);
}

/* Writes the header of NumPy's format 1.0. It replaces no file but an earlier array. */
static bool open_logits(const order *asked, const char *path, FILE **stream, fault *why) {
    static const char magic[] = "\x93NUMPY";
    enum { HEADER = 118 }; /* so that the numbers start at a multiple of 64 */
    struct stat status;
    FILE *old = stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size
                    ? fopen(path, "r")
                    : NULL;
    if (old) {
        char start[sizeof magic] = "";
        const bool is_array = fread(start, sizeof magic - 1, 1, old) && strcmp(start, magic) == 0;
        fclose(old);
        if (!is_array) {
            return refuse(why, "--logits %s: this file is not a NumPy array, and would be lost",
                          path);
        }
    }
    if (!(*stream = fopen(path, "w"))) {
        return refuse(why, "--logits %s: %s", path, strerror(errno));
    }
    const label header = label_of("{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu)}",
                                  asked->longest + asked->steps, asked->sources->model->vocab);
    fprintf(*stream, "%s%c%c%c%c%-*s\n", magic, 1, 0, HEADER, 0, HEADER - 1, header.text);
    return true;
}

static bool run(session *now, fault *why) {
    const char *path = now->asked.word[FLAG_LOGITS];
    order asked;
    FILE *logits = NULL;
    const bool ok = order_read(&asked, now, why) &&
                    (!path || open_logits(&asked, path, &logits, why)) && session_begin(now, why);
    if (ok && !now->machine.guest) {
        now->bar = progress_start(stderr, now->run.now());
    }
    now->run.hooks.progress = session_show_progress;
    for (size_t i = 0; ok && i < asked.source_count && output_wanted(now->out); i++) {
        now->run.share = 1 / (double)(asked.loads * now->asked.list[FLAG_TOKENS].count);
        run_model(&asked, &asked.sources[i], logits);
    }
    const bool spoiled = logits && ferror(logits);
    if (logits && (fclose(logits) != 0 || spoiled)) {
        say("--logits %s: could not write it all", path);
        now->any_bad = true;
    }
    order_free(&asked);
    return ok;
}

const command command_infer = {
    .name = "infer",
    .summary = "A whole model: tokens a second, MFU, time by op type, and each format's accuracy",
    .details =
        "--model takes a Hugging Face folder of the Llama or Qwen2 family; a built-in name or a "
        "config alone gets random weights. By default: llama-3.2-1b in bf16, a prompt of 512 "
        "random tokens or all those of --prompt, and 32 steps of decode. a8w8 uses "
        "SmoothQuant at alpha 0.5, calibrated on 512 random tokens. Accuracy is "
        "against bf16, at every position of the prompt.",
    .examples =
        "--model SmolLM2-135M --format bf16,a8w8,woi4 --prompt ids.txt --calibration more.txt\n"
        "--model SmolLM2-135M --format a8w8 --alpha off,0.5,0.8 --prompt ids.txt\n"
        "--model llama-3.2-1b --format woi4 --tokens 128,1024 --speed-only\n"
        "--isa model --model tiny --tokens 32 --generate 4",
    .flags = FLAG_BIT(FLAG_MODEL) | FLAG_BIT(FLAG_TOKENS) | FLAG_BIT(FLAG_FORMAT) |
             FLAG_BIT(FLAG_KERNEL) | FLAG_BIT(FLAG_SET) | FLAG_BIT(FLAG_SEED) |
             FLAG_BIT(FLAG_TIME) | FLAGS_OF_MACHINE | FLAGS_OF_LISTING |
             FLAG_RANGE(FLAG_PROMPT, FLAG_LOGITS),
    .layout = &view_inferred,
    .run = run,
};

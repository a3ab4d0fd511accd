#include "tools/cli/commands.h"
#include "tools/cli/records.h"
#include "tools/html/html.h"
#include "tools/import/heaviest.h"
#include "tools/machine/threads.h"
#include "tools/report/views.h"

#include <errno.h>
#include <stdlib.h>

static bool read_log(const request *asked, const char *path, imported_log *log, fault *why) {
    const bool piped = strcmp(path, "-") == 0;
    if (!piped && asked->word[FLAG_HTML] && !html_file_differs(asked->word[FLAG_HTML], path, why)) {
        return false;
    }
    FILE *stream = piped ? stdin : fopen(path, "re");
    if (!stream) {
        return refuse(why, "cannot open %s: %s", path, strerror(errno));
    }
    const importer *only = importer_at((size_t)request_value(asked, FLAG_LOG_FORMAT, -1));
    fault cause;
    const bool ok = log_read(stream, only, log, &cause);
    if (!piped) {
        fclose(stream);
    }
    log->path = piped ? "standard input" : path;
    return ok || refuse(why, "cannot import %s: %s", log->path, cause.message);
}

static bool check_flags(const request *asked, fault *why) {
    static const flag single[] = {FLAG_MODEL, FLAG_TOKENS, FLAG_CONTEXT, FLAG_BATCH, FLAG_THREADS};
    for (size_t i = 0; i < COUNT_OF(single); i++) {
        if (asked->list[single[i]].count > 1) {
            return refuse(why, "%s: import takes one value", flag_info_of(single[i])->name);
        }
    }
    if (!asked->word[FLAG_MODEL] && request_gave_any(asked, FLAG_RANGE(FLAG_TOKENS, FLAG_BATCH))) {
        return refuse(why, "--tokens, --context and --batch need --model");
    }
    const flag_set of_replay = FLAG_BIT(FLAG_HEAVIEST) | FLAG_BIT(FLAG_PROVIDER) | FLAGS_OF_TIMING;
    if (!asked->word[FLAG_REPLAY] && request_gave_any(asked, of_replay)) {
        return refuse(why, "--heaviest, --provider, --cache and --time need --replay");
    }
    return asked->file_count || refuse(why, "import needs a log, or - for standard input");
}

/* With --machine, --threads tells of the log's run, and a replay takes this machine's own. */
static bool prepare_replay(session *now, fault *why) {
    if (now->asked.word[FLAG_TARGET]) {
        now->asked.list[FLAG_THREADS].count = 0;
    }
    if (!session_default_threads(now, why)) {
        return false;
    }
    /* Before standard input is read, which cannot be done twice. */
    threads_restart_bound(&now->machine.where, (int)request_value(&now->asked, FLAG_THREADS, 1),
                          now->argv);
    return true;
}

static void show_logs(session *now, const imported_log *logs, const log_pass *pass,
                      log_peaks *peaks) {
    const size_t count = now->asked.file_count;
    int most_threads = 0;
    for (const imported_log *log = logs; log < logs + count; log++) {
        const int threads =
            log_needs_peak(log, pass, peaks) ? peaks_threads(peaks, log->sum.threads) : 0;
        most_threads = threads > most_threads ? threads : most_threads;
    }
    if (most_threads) {
        peaks_measure(now, most_threads, peaks);
    }
    record *context = context_begin(now, "imported");
    record_set_text(context, "machine", *peaks->machine.text ? peaks->machine.text : NULL);
    output_put(now->out, context);
    for (size_t i = 0; i < count && output_wanted(now->out); i++) {
        log_put_records(now->out, &logs[i], pass, peaks);
        output_end_section(now->out);
        /* CSV has no room for the record that counts them. */
        const long long damaged = (long long)logs[i].lines_that_are[LINE_DAMAGED];
        const long long skipped = damaged + (long long)logs[i].lines_that_are[LINE_FOREIGN];
        if (output_format_at((size_t)request_value(&now->asked, FLAG_OUTPUT, 0)) == &output_csv &&
            skipped) {
            say("note: %s: %s skipped (%lld damaged)", logs[i].path,
                label_count(skipped, "line").text, damaged);
        }
    }
}

static bool run(session *now, fault *why) {
    const request *asked = &now->asked;
    const bool replays = asked->word[FLAG_REPLAY];
    log_peaks peaks;
    if (!check_flags(asked, why) || !peaks_open(now, &peaks, why) ||
        (replays && !prepare_replay(now, why))) {
        return false;
    }
    const log_pass pass = {.model = llm_model_at((size_t)request_value(asked, FLAG_MODEL, -1)),
                           .tokens = (size_t)request_value(asked, FLAG_TOKENS, 0),
                           .context = (size_t)request_value(asked, FLAG_CONTEXT, 0),
                           .batch = (size_t)request_value(asked, FLAG_BATCH, 1)};
    const size_t count = asked->file_count;
    imported_log *logs = must_allocate(count, sizeof *logs);
    heaviest chosen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = read_log(asked, asked->files[i], &logs[i], why);
    }
    ok = ok && (!replays || heaviest_choose(now, logs, count, &pass, &chosen, why)) &&
         session_open_output(now, why);
    if (ok) {
        show_logs(now, logs, &pass, &peaks);
    }
    if (ok && replays && output_wanted(now->out)) {
        heaviest_run(&chosen);
    }
    heaviest_free(&chosen);
    for (size_t i = 0; i < count; i++) {
        tally_free(&logs[i].sum);
    }
    free(logs);
    return ok;
}

const command command_import = {
    .name = "import",
    .summary = "MFU from another program's log: PyTorch, vLLM, OpenVINO or llama.cpp",
    .details = "Reads ONEDNN_VERBOSE output, OpenVINO's per-layer counters and llama-bench's JSON, "
               "from files or from standard input (-), and tells the format by itself. The peak is "
               "that of --machine, or else is measured here. The threads are the log's, unless "
               "--threads is given. Where a log has no shapes, --model supplies them.",
    .examples = "verbose.log\n"
                "verbose.log --machine xeon-8580 --threads 56\n"
                "verbose.log --replay\n"
                "benchmark_average_counters_report.csv --model llama-3.2-1b --tokens 512\n"
                "llama-bench.json --model llama-3.2-1b",
    .flags = FLAG_BIT(FLAG_TARGET) | FLAG_BIT(FLAG_MODEL) | FLAG_RANGE(FLAG_TOKENS, FLAG_BATCH) |
             FLAG_BIT(FLAG_PROVIDER) | FLAG_BIT(FLAG_CACHE) | FLAG_BIT(FLAG_TIME) |
             FLAGS_OF_MACHINE | FLAGS_OF_OUTPUT | FLAG_RANGE(FLAG_LOG_FORMAT, FLAG_HEAVIEST),
    .layout = &view_imported,
    .takes_files = true,
    .run = run,
};

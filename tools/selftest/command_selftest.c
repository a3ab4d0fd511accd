#include "tools/html/html.h"
#include "tools/machine/stopwatch.h"
#include "tools/machine/threads.h"
#include "tools/report/replay.h"
#include "tools/selftest/selftest.h"

#include <sys/stat.h>
#include <unistd.h>

/* The page goes beside the results. Left to itself, each run takes the next free name. */
static void choose_paths(const request *asked, text *results, text *page_path) {
    static const char ending[] = ".jsonl";
    const char *out = asked->word[FLAG_OUT];
    text_add(results, "%s", out ? out : "");
    for (int number = 1; !out && (number == 1 || access(text_of(results), F_OK) == 0); number++) {
        text_free(results);
        text_add(results, "%s/selftest%s%s", host_folder().text,
                 number > 1 ? label_of("-%d", number).text : "", ending);
    }
    const char *dot = strrchr(text_of(results), '.');
    const size_t stem = results->length - (dot && strcmp(dot, ending) == 0 ? strlen(ending) : 0);
    if (asked->word[FLAG_HTML]) {
        text_add(page_path, "%s", asked->word[FLAG_HTML]);
    } else {
        text_add(page_path, "%.*s.html", (int)stem, text_of(results));
    }
}

/* A descriptor, or -1. */
static int open_results(const request *asked, const char *path, const char *page_path, fault *why) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        fault_set(why, "--out: %s exists, and a file to share holds one self-test; name another",
                  path);
        return -1;
    }
    if ((!asked->word[FLAG_OUT] && !result_file_make_folders(path, why)) ||
        !html_file_check(page_path, why)) {
        return -1;
    }
    const int file = result_file_open(path, why);
    if (file >= 0 && !html_file_differs(page_path, path, why)) {
        close(file);
        return -1;
    }
    return file;
}

static void finish(selftest *self, const char *path, const char *page_path) {
    session *now = self->now;
    const output_format *format =
        output_format_at((size_t)request_value(&now->asked, FLAG_OUTPUT, 0));
    fault unpaged, unshown;
    const bool paged = html_file_write(page_path, &self->kept, &unpaged);
    const bool shown = replay(&self->kept, format, stdout, &unshown);
    if (!shown) {
        say("%s", unshown.message);
    }
    if (!paged) {
        say("%s", unpaged.message);
    }
    if (self->error) {
        say("cannot write to %s: %s", path, strerror(self->error));
    } else if (paged) {
        say("to share, with no host or user names: %s and %s", path, page_path);
    }
    now->any_bad |= !paged || !shown || self->error;
}

static bool run(session *now, fault *why) {
    const request *asked = &now->asked;
    if (asked->list[FLAG_THREADS].count > 1) {
        return refuse(why, "--threads: selftest takes one number");
    }
    if (now->run.isa == AMX_ISA_MODEL) {
        return refuse(why, "--isa model: selftest is for a real unit; use check --isa model");
    }
    if (!session_default_threads(now, why)) {
        return false;
    }
    text path = {0}, page_path = {0};
    choose_paths(asked, &path, &page_path);
    selftest self = {.now = now,
                     .small = asked->word[FLAG_REHEARSE] || now->machine.guest,
                     .has_amx = amx_engine_isa(now->engine) == AMX_ISA_AMX,
                     .began = stopwatch_now(),
                     .names = private_names_of(now->argv[0]),
                     .file = open_results(asked, text_of(&path), text_of(&page_path), why)};
    if (self.file >= 0) {
        threads_unbind(now->machine.where.topology);
        selftest_steps(&self);
        finish(&self, text_of(&path), text_of(&page_path));
        close(self.file);
    }
    record_list_free(&self.kept);
    text_free(&self.machine_file);
    text_free(&page_path);
    text_free(&path);
    return self.file >= 0;
}

const command command_selftest = {
    .name = "selftest",
    .summary = "The first run on a Xeon: check, calibrate, measure and predict",
    .details = "Checks every kernel against FP64 and the tile model, calibrates the timing model, "
               "measures the study's chain on one core and on a socket, and sets predicted beside "
               "measured. It takes some minutes, on an idle machine. It writes one result file "
               "and one page, with no host or user names, by default in results/CPU/.",
    .examples = "\n--cpus socket:1 --out xeon.jsonl\n--rehearse",
    .flags = FLAGS_OF_MACHINE | FLAGS_OF_OUTPUT | FLAG_BIT(FLAG_TIME) | FLAG_BIT(FLAG_REHEARSE),
    .run = run,
};

#include "tools/cli/check_watch.h"

#include "tools/cli/records.h"
#include "tools/hazards/hazards.h"
#include "tools/isolate/isolate.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL};

/* A signal handler can reach only what is static, and cannot format. */
static struct {
    char last_words[2048];
    struct sigaction before[COUNT_OF(crashes)];
    record_list hazards;
} watch;

static void on_crash(int number) {
    const char *cause = number == SIGILL ? "amx-mfu: illegal instruction in: "
                                         : "amx-mfu: access out of bounds in: ";
    const bool told = write(STDERR_FILENO, cause, strlen(cause)) > 0 &&
                      write(STDERR_FILENO, watch.last_words, strlen(watch.last_words)) > 0;
    (void)told;
    _exit(EXIT_FAILURE);
}

/* A child leaves them to its parent, which goes on with the other cases. */
static size_t crashes_caught(void) { return isolate_is_child() ? 0 : COUNT_OF(crashes); }

static void before_check(void *context, const outcome *result) {
    const session *now = context;
    text repro = repro_command(now, result);
    snprintf(watch.last_words, sizeof watch.last_words, "%s\n", text_of(&repro));
    text_free(&repro);
    const struct sigaction action = {.sa_handler = on_crash};
    for (size_t i = 0; i < crashes_caught(); i++) {
        sigaction(crashes[i], &action, &watch.before[i]);
    }
    if (now->run.isa == AMX_ISA_MODEL) {
        hazards_start();
    }
}

/* The library's own files are named from the top of the source tree. */
static const char *short_path(const char *file) {
    const char *found = file;
    for (const char *at = file; (at = strstr(at, "/amx/")) != NULL;) {
        found = ++at;
    }
    return found;
}

/* Takes the record. One hazard at one line has one record, with the count of all its sightings. */
static void keep(session *now, record *seen) {
    (void)now;
    for (size_t i = 0; i < watch.hazards.count; i++) {
        record *known = watch.hazards.items[i];
        if (record_same(known, seen, "line") && record_same(known, seen, "hazard") &&
            record_same(known, seen, "file")) {
            text kernels = {0};
            text_add(&kernels, "%s", record_text(known, "kernels"));
            text_items_once(&kernels, ", ", record_text(seen, "kernels"));
            record_set_text(known, "kernels", text_of(&kernels));
            record_set_count(
                known, "count",
                (uint64_t)(record_number(known, "count") + record_number(seen, "count")));
            text_free(&kernels);
            record_drop(seen);
            return;
        }
    }
    record_list_add(&watch.hazards, seen);
}

static record *hazard_record(const session *now, const outcome *result,
                             const hazard_finding *finding) {
    record *out = record_new("hazard");
    text repro = repro_command(now, result);
    record_set_text(out, "hazard", hazard_name(finding->kind));
    record_set_text(out, "severity", finding->is_error ? "error" : "warning");
    record_set_text(out, "file", short_path(finding->site.file));
    record_set_count(out, "line", (unsigned)finding->site.line);
    record_set_text(out, "cause", finding->cause);
    record_set_text(out, "cost", finding->cost);
    record_set_count(out, "count", finding->count);
    const rival *who = result->who;
    record_set_text(out, "kernels",
                    who->kernel              ? who->kernel
                    : who->provider->foreign ? who->provider->name
                                             : "default");
    record_set_text(out, "repro", text_of(&repro));
    text_free(&repro);
    return out;
}

static void after_check(void *context, outcome *result) {
    session *now = context;
    for (size_t i = 0; i < crashes_caught(); i++) {
        sigaction(crashes[i], &watch.before[i], NULL);
    }
    if (now->run.isa != AMX_ISA_MODEL) {
        return;
    }
    hazard_report report = hazards_stop();
    for (size_t i = 0; i < report.count; i++) {
        const hazard_finding *finding = &report.findings[i];
        keep(now, hazard_record(now, result, finding));
        if (finding->is_error) {
            outcome_mark(result, CASE_WRONG,
                         label_of("hazard %s at %s:%d", hazard_name(finding->kind),
                                  short_path(finding->site.file), finding->site.line)
                             .text);
        }
    }
    if (report.incomplete) {
        outcome_mark(result, CASE_FAILED, "out of memory for the hazard checker");
    }
    hazard_report_free(&report);
}

void check_watch_start(session *now) {
    now->run.hooks.before_check = before_check;
    now->run.hooks.after_check = after_check;
    now->findings.put = check_watch_stop;
    now->findings.take = keep;
}

void check_watch_stop(session *now) {
    for (size_t i = 0; now->out && i < watch.hazards.count; i++) {
        output_put(now->out, record_keep(watch.hazards.items[i]));
    }
    record_list_free(&watch.hazards);
}

#include "tools/cli/check_watch.h"

#include "tools/cli/records.h"
#include "tools/hazards/hazards.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    hazard_finding first; /* with the count of all; its file's name went with its report */
    text file, kernels, repro;
} sighting;

static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL};

/* A signal handler can reach only what is static, and cannot format. */
static struct {
    char last_words[2048];
    struct sigaction before[COUNT_OF(crashes)];
    sighting *sightings;
    size_t count;
} watch;

static void on_crash(int number) {
    const char *cause = number == SIGILL ? "amx-mfu: illegal instruction in: "
                                         : "amx-mfu: access out of bounds in: ";
    const bool told = write(STDERR_FILENO, cause, strlen(cause)) > 0 &&
                      write(STDERR_FILENO, watch.last_words, strlen(watch.last_words)) > 0;
    (void)told;
    _exit(EXIT_FAILURE);
}

static void before_check(void *context, const outcome *result) {
    const session *now = context;
    text repro = repro_command(now, result);
    snprintf(watch.last_words, sizeof watch.last_words, "%s\n", text_of(&repro));
    text_free(&repro);
    const struct sigaction action = {.sa_handler = on_crash};
    for (size_t i = 0; i < COUNT_OF(crashes); i++) {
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

static void keep(const session *now, const outcome *result, const hazard_finding *finding) {
    size_t at = 0;
    for (; at < watch.count; at++) {
        const hazard_finding *known = &watch.sightings[at].first;
        if (known->kind == finding->kind && known->site.line == finding->site.line &&
            strcmp(text_of(&watch.sightings[at].file), finding->site.file) == 0) {
            watch.sightings[at].first.count += finding->count;
            break;
        }
    }
    if (at == watch.count) {
        watch.sightings = must_grow(watch.sightings, watch.count, sizeof(sighting));
        watch.sightings[watch.count++] =
            (sighting){.first = *finding, .repro = repro_command(now, result)};
        text_add(&watch.sightings[at].file, "%s", finding->site.file);
    }
    const char *kernel = result->who->kernel;
    text_items_once(&watch.sightings[at].kernels, ", ", kernel ? kernel : "default");
}

static void after_check(void *context, outcome *result) {
    const session *now = context;
    for (size_t i = 0; i < COUNT_OF(crashes); i++) {
        sigaction(crashes[i], &watch.before[i], NULL);
    }
    if (now->run.isa != AMX_ISA_MODEL) {
        return;
    }
    hazard_report report = hazards_stop();
    for (size_t i = 0; i < report.count; i++) {
        const hazard_finding *finding = &report.findings[i];
        keep(now, result, finding);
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
}

static record *hazard_record(const sighting *seen) {
    const hazard_finding *finding = &seen->first;
    record *out = record_new("hazard");
    record_set_text(out, "hazard", hazard_name(finding->kind));
    record_set_text(out, "severity", finding->is_error ? "error" : "warning");
    record_set_text(out, "file", short_path(text_of(&seen->file)));
    record_set_count(out, "line", (unsigned)finding->site.line);
    record_set_text(out, "cause", finding->cause);
    record_set_text(out, "cost", finding->cost);
    record_set_count(out, "count", finding->count);
    record_set_text(out, "kernels", text_of(&seen->kernels));
    record_set_text(out, "repro", text_of(&seen->repro));
    return out;
}

void check_watch_stop(session *now) {
    for (size_t i = 0; i < watch.count; i++) {
        if (now->out) {
            output_put(now->out, hazard_record(&watch.sightings[i]));
        }
        text_free(&watch.sightings[i].file);
        text_free(&watch.sightings[i].kernels);
        text_free(&watch.sightings[i].repro);
    }
    free(watch.sightings);
    watch.sightings = NULL;
    watch.count = 0;
}

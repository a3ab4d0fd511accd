/* The child's side. */
#include "tools/cli/records.h"
#include "tools/isolate/child.h"
#include "tools/isolate/isolate.h"
#include "tools/machine/stopwatch.h"
#include "tools/machine/threads.h"

#include <fcntl.h>
#include <json-c/json.h>
#include <stdlib.h>

/* The parent wakes for each message, and may take a core from the timed rounds. */
#define SECONDS_BETWEEN_MESSAGES 0.2

typedef struct {
    session *now;
    run_hooks theirs;    /* the command's */
    const job *whole;    /* the order's first job */
    const rival *rivals; /* those that were ordered */
    size_t *places;      /* of each of them in `whole` */
    double spoke_at;
} server;

bool isolate_is_child(void) { return child_channel() >= 0; }

uint64_t isolate_hash(uint64_t hash, const char *words) {
    /* FNV-1a, with the end of the words as one more byte. */
    hash = hash ? hash : 0xcbf29ce484222325U;
    do {
        hash = (hash ^ (unsigned char)*words) * 0x100000001b3U;
    } while (*words++);
    return hash;
}

label isolate_fingerprint(const grid *all) {
    uint64_t hash = 0;
    for (const job *work = all->jobs; work < all->jobs + all->count; work++) {
        hash = isolate_hash(hash, job_label(work).text);
        hash = isolate_hash(
            hash, label_of("%d %zu %zu", work->threads, work->stage_count, work->rival_count).text);
    }
    return label_of("%016llx", (unsigned long long)hash);
}

static size_t case_of(const server *self, const outcome *result) {
    size_t row = 0;
    while (self->whole->stages[row].layer != result->at.layer ||
           self->whole->stages[row].cold != result->at.cold) {
        row++;
    }
    return row * self->whole->rival_count + self->places[result->who - self->rivals];
}

static void tell_at(const server *self, const outcome *result) {
    record *message = record_new("at");
    if (result) {
        record_set_count(message, "case", case_of(self, result));
    }
    output_put(self->now->out, message);
}

static void before_check(void *context, const outcome *result) {
    const server *self = context;
    tell_at(self, result);
    if (self->theirs.before_check) {
        self->theirs.before_check(self->theirs.context, result);
    }
}

static void after_check(void *context, outcome *result) {
    const server *self = context;
    if (self->theirs.after_check) {
        self->theirs.after_check(self->theirs.context, result);
    }
    tell_at(self, NULL);
}

static void report(void *context, const outcome *results, size_t count) {
    session *now = ((server *)context)->now;
    if (now->findings.put) {
        now->findings.put(now);
    }
    for (size_t i = 0; i < count; i++) {
        output_put(now->out, result_record(now, &results[i]));
    }
}

static void show_progress(void *context, double done, const char *step) {
    server *self = context;
    if (stopwatch_now() - self->spoke_at >= SECONDS_BETWEEN_MESSAGES) {
        record *message = record_new("progress");
        record_set_number(message, "done", done);
        record_set_text(message, "step", step);
        output_put(self->now->out, message);
        self->spoke_at = stopwatch_now();
    }
}

/* The ordered cases are some rivals at some stages, in jobs that have the same of both. */
static void obey(server *self, const grid *all, record *order) {
    const size_t count = (size_t)record_number(order, "count");
    const job *whole = self->whole = &all->jobs[(size_t)record_number(order, "first")];
    const char *cases = record_text(order, "cases");
    stage *stages = must_allocate(whole->stage_count, sizeof *stages);
    rival *rivals = must_allocate(whole->rival_count, sizeof *rivals);
    self->rivals = rivals;
    self->places = must_allocate(whole->rival_count, sizeof *self->places);
    size_t stage_count = 0, rival_count = 0;
    for (size_t row = 0; row < whole->stage_count; row++, cases += whole->rival_count) {
        if (!memchr(cases, '1', whole->rival_count)) {
            continue;
        }
        for (size_t i = 0; stage_count == 0 && i < whole->rival_count; i++) {
            if (cases[i] == '1') {
                self->places[rival_count] = i;
                rivals[rival_count++] = whole->rivals[i];
            }
        }
        stages[stage_count++] = whole->stages[row];
    }
    job *jobs = must_allocate(count, sizeof *jobs);
    for (size_t i = 0; i < count; i++) {
        jobs[i] = whole[i];
        jobs[i].stages = stages;
        jobs[i].stage_count = stage_count;
        jobs[i].rivals = rivals;
        jobs[i].rival_count = rival_count;
    }
    runner *run = &self->now->run;
    run->done = 0;
    runner_use_threads(run, whole->threads);
    tell_at(self, NULL);
    runner_run(run, jobs, count);
    output_put(self->now->out, record_new("done"));
    free(jobs);
    free(self->places);
    free(rivals);
    free(stages);
}

bool isolate_serve(session *now, const grid *all) {
    const int most_threads = grid_most_threads(all);
    if (session_is_timed(now)) {
        threads_restart_bound(&now->machine.where, most_threads, now->argv);
    }
    child_settle();
    FILE *orders = must(fdopen(child_channel(), "r"));
    FILE *answers = must(fdopen(fcntl(child_channel(), F_DUPFD_CLOEXEC, 0), "w"));
    fault unused;
    now->out = output_open(&output_jsonl, &(view){.row_type = "result"}, answers, NULL, &unused);
    server self = {.now = now, .theirs = now->run.hooks};
    now->run.hooks = (run_hooks){.before_check = before_check,
                                 .after_check = after_check,
                                 .report = report,
                                 .progress = show_progress,
                                 .context = &self};
    record *ready = record_new("ready");
    record_set_text(ready, "grid", isolate_fingerprint(all).text);
    output_put(now->out, ready);

    char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, orders) > 0) {
        record *order = json_tokener_parse(line);
        if (record_is(order, "type", "describe")) {
            runner_use_threads(&now->run, most_threads);
            output_put(now->out, context_record(now));
        } else if (record_is(order, "type", "order")) {
            obey(&self, all, order);
        }
        record_drop(order);
    }
    free(line);
    now->run.hooks = self.theirs;
    output_close(now->out, &unused);
    now->out = NULL;
    fclose(answers);
    fclose(orders);
    return true;
}

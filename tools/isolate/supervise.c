/* The parent's side. When the child dies, the case that it was checking fails, and the job's other
 * cases run again without it. If the culprit is in doubt, each case runs alone. */
#include "tools/cli/records.h"
#include "tools/isolate/child.h"
#include "tools/isolate/isolate.h"
#include "tools/machine/stopwatch.h"
#include "tools/machine/threads.h"

#include <math.h>
#include <stdlib.h>

#define PATIENCE_SECONDS 600.0 /* for the child's own set-up, and the default for a case */
#define NO_CASE SIZE_MAX
enum { MOST_STARTS = 3 };

typedef struct {
    session *now;
    const grid *all;
    const isolation *how;
    double timeout;
    child worker;
    bool ran_foreign; /* in this child, whose memory may therefore be spoilt */
    bool ended;
    double effort_done, effort_ordered, effort;
    roof_reading roofs;

    /* The job under way, and those of its cases that are still to run or have their rows. */
    size_t at, first_case;
    char *open;
    record **rows;
} supervisor;

/* How an order ended, if not well. */
typedef struct {
    case_status status;
    text reason;
    size_t suspect;
} mishap;

double isolate_timeout(const session *now) {
    const request *asked = &now->asked;
    return asked->word[FLAG_TIMEOUT] ? asked->timeout
           : now->machine.guest      ? INFINITY
                                     : PATIENCE_SECONDS + 10 * now->run.seconds;
}

static size_t cases_of(const job *work) { return work->stage_count * work->rival_count; }

static bool has_ended(supervisor *self) {
    return self->ended |= self->how->stop && *self->how->stop;
}

/* Waits for a record until `*left` seconds have passed, and takes the time from it. */
static child_news await(supervisor *self, double *left, record **item) {
    child_news news = CHILD_SILENT;
    while (news == CHILD_SILENT && *left > 0 && !has_ended(self)) {
        const double before = stopwatch_now();
        news = child_receive(&self->worker, item);
        /* Any longer, and both processes were suspended. */
        *left -= fmin(stopwatch_now() - before, 0.5);
    }
    return news;
}

static double patience(const supervisor *self) {
    return self->now->machine.guest ? INFINITY : fmax(self->timeout, PATIENCE_SECONDS);
}

static record *expect(supervisor *self, const char *type, fault *why) {
    record *item = NULL;
    double left = patience(self);
    child_news news;
    while ((news = await(self, &left, &item)) == CHILD_SPOKE) {
        if (record_is(item, "type", type)) {
            return item;
        }
        record_drop(item);
    }
    text how = {0};
    child_end(&self->worker, news == CHILD_GONE ? &how : NULL);
    fault_set(why, "the child process that runs the cases could not start: it %s",
              how.length ? text_of(&how) : "did not answer");
    text_free(&how);
    return NULL;
}

/* With `described`, also asks for the context. */
static bool start_worker(supervisor *self, record **described, fault *why) {
    for (int tries = 0; tries < MOST_STARTS && !has_ended(self); tries++) {
        record *ready = NULL;
        if (!child_start(&self->worker, self->how->argv, why) ||
            !(ready = expect(self, "ready", why))) {
            continue;
        }
        const bool same = record_is(ready, "grid", isolate_fingerprint(self->all).text);
        record_drop(ready);
        if (!same) {
            child_end(&self->worker, NULL);
            return refuse(why, "the cases have changed since the run began: a file that the "
                               "command names, or the CPUs that it may use");
        }
        /* What it has printed so far, this process printed too. */
        self->worker.bar = &self->now->bar;
        self->ran_foreign = false;
        if (described) {
            child_send(&self->worker, record_new("describe"));
        }
        if (!described || (*described = expect(self, "context", why))) {
            return true;
        }
    }
    return false;
}

static bool has_worker(supervisor *self) {
    fault why;
    if (!self->worker.process && !start_worker(self, NULL, &why) && !has_ended(self)) {
        progress_hide(&self->now->bar);
        say("%s", why.message);
        self->now->any_bad = self->ended = true;
    }
    return !has_ended(self);
}

static void fail_case(supervisor *self, size_t index, case_status status, const char *reason) {
    const job *work = &self->all->jobs[self->at];
    outcome result = outcome_new(work, work->stages[index / work->rival_count],
                                 &work->rivals[index % work->rival_count]);
    outcome_mark(&result, status, reason);
    if (self->now->run.counters) {
        result.counted = counters_unread(self->now->run.counters);
    }
    self->rows[index] = result_record(self->now, &result);
    record_set_text(self->rows[index], "fits_in", NULL);
    self->open[index] = '0';
}

static bool is_wanted(const supervisor *self, size_t index) {
    return !self->how->wanted || self->how->wanted[index];
}

static double bytes_of(const supervisor *self, const job *work, size_t index) {
    const job alone = job_case(work, index);
    return runner_bytes(&self->now->run, &alone);
}

static void open_job(supervisor *self) {
    const job *work = &self->all->jobs[self->at];
    const memory_allowance memory = self->now->machine.memory;
    self->open = must_allocate(cases_of(work) + 1, 1);
    self->rows = must_allocate(cases_of(work), sizeof(record *));
    for (size_t i = 0; i < cases_of(work); i++) {
        self->open[i] = is_wanted(self, self->first_case + i) ? '1' : '0';
        const double bytes = self->open[i] == '1' ? bytes_of(self, work, i) : 0;
        if (bytes > memory.bytes) {
            fail_case(self, i, CASE_FAILED,
                      label_of("out of memory: needs %s, and %s leaves %s", label_bytes(bytes).text,
                               memory.limit, label_bytes(memory.bytes).text)
                          .text);
        }
    }
}

/* Hands over the rows that the job has, and opens the next. */
static void close_job(supervisor *self) {
    const job *work = &self->all->jobs[self->at];
    bool asked = false;
    for (size_t i = 0; i < cases_of(work); i++) {
        if (self->rows[i] && !asked) {
            asked = true;
            self->ended |= !self->how->proceed(self->how->context, work);
        }
        if (self->rows[i]) {
            self->how->take(self->how->context, self->first_case + i, i % work->rival_count,
                            self->rows[i]);
        }
    }
    free(self->rows);
    free(self->open);
    self->open = NULL;
    self->first_case += cases_of(work);
    if (++self->at < self->all->count) {
        open_job(self);
    }
}

static size_t count_open(const char *cases) {
    size_t count = 0;
    for (; *cases; cases++) {
        count += *cases == '1';
    }
    return count;
}

/* The seconds that these cases may take together. A sum runs each of its tasks. */
static double allowance(const supervisor *self, const char *cases) {
    const job *work = &self->all->jobs[self->at];
    double seconds = 0;
    for (size_t i = 0; cases[i]; i++) {
        const bool is_sum = job_is_sum(work, work->stages[i / work->rival_count]);
        seconds += cases[i] == '1' ? self->timeout * (is_sum ? LLM_BLOCK : 1) : 0;
    }
    return seconds;
}

/* Gives the row to the first of `cases` that has none. True if that was the last. */
static bool place_row(supervisor *self, const char *cases, record *row) {
    size_t at = 0;
    while (cases[at] && (cases[at] != '1' || self->rows[at])) {
        at++;
    }
    if (!cases[at]) {
        record_drop(row);
        return false;
    }
    self->rows[at] = row;
    self->open[at] = '0';
    return !strchr(cases + at + 1, '1');
}

/* Has the child run these cases of the current job, and of the `count - 1` after it. The last of
 * those jobs stays open, as does the one in which the child dies. */
static mishap order(supervisor *self, const char *cases, size_t count) {
    session *now = self->now;
    const size_t last = self->at + count - 1;
    const job *work = &self->all->jobs[self->at];
    record *item = record_new("order");
    record_set_count(item, "first", self->at);
    record_set_count(item, "count", count);
    record_set_text(item, "cases", cases);
    text_free(&self->worker.said);
    child_send(&self->worker, item);

    mishap result = {.suspect = NO_CASE};
    double job_left = patience(self);
    for (bool begun = false;;) {
        /* No one step may outlast a case's limit, however many cases share the job's. */
        const double limit = begun ? fmin(job_left, self->timeout + 0.5) : job_left;
        double left = limit;
        const child_news news = await(self, &left, &item);
        job_left -= isfinite(limit) ? limit - left : 0;
        if (news != CHILD_SPOKE) {
            result.status = news == CHILD_GONE ? CASE_FAILED : CASE_TIMEOUT;
            child_end(&self->worker, news == CHILD_GONE ? &result.reason : NULL);
            if (news != CHILD_GONE) {
                text_add(&result.reason, "no result after %g s (--timeout)", self->timeout);
                /* The time that ran out may have been spent by the job's other cases. */
                result.suspect = limit < self->timeout ? NO_CASE : result.suspect;
            }
            return result;
        }
        if (record_is(item, "type", "result")) {
            if (place_row(self, cases, item) && self->at < last) {
                close_job(self);
                job_left = allowance(self, cases);
            }
            continue;
        }
        const bool done = record_is(item, "type", "done");
        if (record_is(item, "type", "at")) {
            const double index = record_number(item, "case");
            result.suspect = index >= 0 && index < (double)cases_of(work) ? (size_t)index : NO_CASE;
            self->ran_foreign |= result.suspect != NO_CASE &&
                                 work->rivals[result.suspect % work->rival_count].provider->foreign;
            job_left = begun ? job_left : allowance(self, cases);
            begun = true;
        } else if (record_is(item, "type", "progress")) {
            const double effort =
                self->effort_done + record_number(item, "done") * self->effort_ordered;
            session_show_progress(now, effort / self->effort, record_text(item, "step"));
        } else if (!done && now->findings.take) {
            now->findings.take(now, record_keep(item));
        }
        record_drop(item);
        if (done) {
            return result;
        }
    }
}

static void run_each_alone(supervisor *self, const char *cases, const mishap *together) {
    char *one = must_allocate(strlen(cases) + 1, 1);
    memset(one, '0', strlen(cases));
    for (size_t i = 0; cases[i]; i++) {
        if (cases[i] != '1' || self->rows[i]) {
            continue;
        }
        if (self->ran_foreign) {
            child_end(&self->worker, NULL);
        }
        if (!has_worker(self)) {
            break;
        }
        one[i] = '1';
        mishap alone = order(self, one, 1);
        one[i] = '0';
        if (self->rows[i]) {
            text note = {0};
            text_add(&note, "%s", record_text(self->rows[i], "note"));
            text_item(&note, "; ", "ran alone, as the run that it shared ended: %s",
                      text_of(&together->reason));
            record_set_text(self->rows[i], "note", text_of(&note));
            text_free(&note);
        } else if (!has_ended(self)) {
            fail_case(self, i, alone.status ? alone.status : CASE_FAILED, text_of(&alone.reason));
        }
        text_free(&alone.reason);
    }
    free(one);
}

/* The open cases of the first stage that has any, and of each stage that has the same. */
static char *next_cases(const supervisor *self) {
    const job *work = &self->all->jobs[self->at];
    const size_t width = work->rival_count;
    const char *first = self->open + (size_t)(strchr(self->open, '1') - self->open) / width * width;
    char *cases = must(strdup(self->open));
    for (char *row = cases; *row; row += width) {
        if (memcmp(row, first, width) != 0) {
            memset(row, '0', width);
        }
    }
    return cases;
}

/* How many jobs go in one order: a block must follow its tasks, or they are measured again. */
static size_t count_together(const supervisor *self, const char *cases) {
    const job *jobs = &self->all->jobs[self->at];
    const size_t each = cases_of(jobs);
    size_t count = 1;
    for (bool whole = !strchr(cases, '0'); whole && self->at + count < self->all->count;
         count += whole) {
        whole = job_follows(&jobs[count - 1], &jobs[count]);
        for (size_t i = 0; whole && i < each; i++) {
            whole = is_wanted(self, self->first_case + count * each + i) &&
                    bytes_of(self, &jobs[count], i) <= self->now->machine.memory.bytes;
        }
    }
    return count;
}

static double effort_of(const supervisor *self, const job *work, size_t index) {
    const job alone = job_case(work, index);
    return runner_effort(&self->now->run, &self->roofs, &alone);
}

static void run_some(supervisor *self) {
    char *cases = next_cases(self);
    const job *work = &self->all->jobs[self->at];
    const size_t count = count_together(self, cases);
    self->effort_ordered = 0;
    for (size_t i = 0; i < count * cases_of(work); i++) {
        const size_t index = i % cases_of(work);
        self->effort_ordered +=
            cases[index] == '1' ? effort_of(self, &work[i / cases_of(work)], index) : 0;
    }
    const bool was_spoilt = self->ran_foreign;
    mishap result = order(self, cases, count);
    if (result.status == CASE_OK) {
        self->effort_done += self->effort_ordered;
    } else if (!has_ended(self)) {
        const bool known = result.suspect != NO_CASE && !self->rows[result.suspect];
        const bool foreign =
            known && work->rivals[result.suspect % work->rival_count].provider->foreign;
        if (known && (foreign || !self->ran_foreign)) {
            fail_case(self, result.suspect, result.status, text_of(&result.reason));
        } else if (count_open(cases) == 1 && count_open(self->open) && !was_spoilt &&
                   !self->rows[strchr(cases, '1') - cases]) {
            fail_case(self, (size_t)(strchr(cases, '1') - cases), result.status,
                      text_of(&result.reason));
        } else {
            run_each_alone(self, cases, &result);
        }
    }
    text_free(&result.reason);
    free(cases);
}

bool isolate_run(session *now, const grid *all, const isolation *how, fault *why) {
    supervisor self = {.now = now, .all = all, .how = how, .timeout = isolate_timeout(now)};
    threads_unbind(now->machine.where.topology);
    record *described = NULL;
    if (!start_worker(&self, &described, why)) {
        return has_ended(&self);
    }
    self.roofs = context_roofs(described);
    if (!how->begin(how->context, described, why)) {
        child_dismiss(&self.worker);
        return false;
    }
    size_t index = 0;
    for (const job *work = all->jobs; work < all->jobs + all->count; work++) {
        for (size_t i = 0; i < cases_of(work); i++) {
            self.effort += is_wanted(&self, index++) ? effort_of(&self, work, i) : 0;
        }
    }
    if (all->count) {
        open_job(&self);
    }
    while (self.open && !has_ended(&self)) {
        if (!strchr(self.open, '1')) {
            close_job(&self);
        } else if (!how->proceed(how->context, &all->jobs[self.at])) {
            self.ended = true;
        } else if (has_worker(&self)) {
            run_some(&self);
        }
    }
    for (size_t i = 0; self.open && self.open[i]; i++) {
        if (self.rows[i]) {
            how->take(how->context, self.first_case + i, i % all->jobs[self.at].rival_count,
                      self.rows[i]);
        }
    }
    if (self.open) {
        free(self.open);
        free(self.rows);
        child_end(&self.worker, NULL);
    }
    child_dismiss(&self.worker);
    progress_hide(&now->bar);
    return true;
}

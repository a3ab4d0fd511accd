#include "tools/machine/counters.h"

#include "tools/measure/stats.h"

#include <errno.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ALL_EVENTS = STANDARD_EVENTS + MOST_EXTRA_EVENTS,
    MOST_IN_GROUP = 8,
    EXTRAS_IN_GROUP = 4, /* many events can use only four of the counters */
    EMPTY_SAMPLES = 9,
};

/* Failures that are not an errno. */
enum { COUNTERS_BUSY = -1, CALL_FAILED = -2 };

struct counters {
    counter_system system;
    const counter_list *extra;
    counter_event events[ALL_EVENTS];
    label missing;
    char note[sizeof((counter_reading){0}).note]; /* of every reading */
};

static int open_event(const counter_system *system, const counter_event *event, pid_t thread,
                      int leader) {
    /* GNU's runtime replaces threads when a library varies the team's size. The new ones inherit
     * the first thread's events. */
    struct perf_event_attr attributes = {
        .type = event->type,
        .size = sizeof attributes,
        .config = event->config,
        .config1 = event->config1,
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = leader < 0,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return system->open(&attributes, thread, leader);
}

static label why_no_counters(const counter_system *system, int error) {
    const bool denied = error == EACCES || error == EPERM;
    if (system->seccomp && (error == EPERM || error == ENOSYS)) {
        return label_of("a seccomp filter blocks perf_event_open (in Docker: --cap-add PERFMON)");
    }
    if (denied && system->paranoid > 2) {
        return label_of("kernel.perf_event_paranoid is %.0f, and must be 2 or less",
                        system->paranoid);
    }
    if (denied) {
        return label_of("a security policy forbids perf_event_open");
    }
    if (error == ENOSYS) {
        return label_of("this kernel has no perf_event");
    }
    if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP) {
        return label_of("%s", system->cpu.virtual_machine
                                  ? "this virtual machine has no PMU"
                                  : "the kernel has no driver for this CPU's PMU");
    }
    return label_of("perf_event_open failed: %s", strerror(error));
}

/* Returns 0, or the errno of opening the event on this thread. */
static int probe(const counter_system *system, const counter_event *event) {
    const int file = open_event(system, event, 0, -1);
    if (file < 0) {
        return errno;
    }
    system->close(file);
    return 0;
}

static void add_note(char *note, const char *item) {
    text all = {0};
    text_add(&all, "%s", note);
    text_items_once(&all, "; ", item);
    snprintf(note, sizeof((counter_reading){0}).note, "%s", text_of(&all));
    text_free(&all);
}

counters *counters_open(const counter_system *system, const counter_list *extra) {
    counters *set = must_allocate(1, sizeof *set);
    set->system = system ? *system : counter_system_real();
    set->extra = extra;
    system = &set->system;
    for (standard_event i = 0; i < STANDARD_EVENTS; i++) {
        set->events[i] = counter_event_standard(&system->cpu, i);
    }
    for (size_t i = 0; extra && i < extra->count; i++) {
        set->events[STANDARD_EVENTS + i] = extra->events[i];
    }
    const int error = probe(system, &set->events[EVENT_CYCLES]);
    if (error) {
        set->missing = label_of("no hardware counters: %s", why_no_counters(system, error).text);
        add_note(set->note, set->missing.text);
    }
    for (counter_event *event = set->events; event < set->events + ALL_EVENTS; event++) {
        if (error && (event->type != PERF_TYPE_SOFTWARE || probe(system, event))) {
            *event = (counter_event){0};
        } else if (event->xeon && !counter_cpu_is_xeon(&system->cpu)) {
            add_note(set->note, label_of("%s is not an event of this CPU", event->name).text);
            *event = (counter_event){0};
        }
    }
    return set;
}

void counters_close(counters *set) { free(set); }

const char *counters_missing(const counters *set) {
    return *set->missing.text ? set->missing.text : NULL;
}

counter_reading counters_unread(const counters *set) {
    counter_reading reading = {
        .extra = set->extra, .running_ns = NAN, .tsc_ghz = set->system.tsc_ghz};
    for (size_t i = 0; i < ALL_EVENTS; i++) {
        reading.counts[i] = NAN;
    }
    add_note(reading.note, set->note);
    return reading;
}

void counters_add(counter_reading *sum, const counter_reading *part) {
    for (size_t i = 0; i < ALL_EVENTS; i++) {
        sum->counts[i] += part->counts[i];
    }
    sum->running_ns += part->running_ns;
    add_note(sum->note, part->note);
}

/* What a read of a group gives. Threads write their own, a cache line apart. */
typedef struct {
    uint64_t count, enabled_ns, running_ns, values[MOST_IN_GROUP];
    uint64_t padding[8];
} snapshot;

/* One run of counters_count, and the group of events that it has open. */
typedef struct {
    const counters *set;
    const counted_work *work;
    counter_reading reading;
    bool stayed_zero[ALL_EVENTS], stopped;

    size_t size, threads;
    int *files; /* [thread][size] */
    snapshot *first, *last;
} tally;

/* Returns 0 or an errno. Call close_group either way. */
static int open_group(tally *run, const size_t *members, size_t size) {
    pid_t *ids = must_allocate((size_t)omp_get_max_threads(), sizeof *ids);
#pragma omp parallel
    {
        ids[omp_get_thread_num()] = (pid_t)syscall(SYS_gettid);
#pragma omp master
        run->threads = (size_t)omp_get_num_threads();
    }
    const counter_system *system = &run->set->system;
    run->size = size;
    run->files = must_allocate(run->threads * size, sizeof *run->files);
    run->first = must_allocate(2 * run->threads, sizeof *run->first);
    run->last = run->first + run->threads;
    int error = 0;
    for (size_t thread = 0; thread < run->threads; thread++) {
        int *files = run->files + thread * size;
        for (size_t i = 0; i < size; i++) {
            const counter_event *event = &run->set->events[members[i]];
            files[i] = error ? -1 : open_event(system, event, ids[thread], i ? files[0] : -1);
            error = !error && files[i] < 0 ? errno : error;
        }
        error = !error && system->enable(files[0]) != 0 ? errno : error;
    }
    free(ids);
    return error;
}

static void close_group(tally *run) {
    for (size_t i = run->threads * run->size; i-- > 0;) {
        if (run->files[i] >= 0) {
            run->set->system.close(run->files[i]);
        }
    }
    free(run->files);
    free(run->first);
}

/* Each thread reads its own, all at once: one reader would keep a large team waiting, counted. */
static bool take_snapshots(const tally *run, snapshot *out) {
    const size_t bytes = offsetof(snapshot, values) + run->size * sizeof(uint64_t);
    int failures = 0;
#pragma omp parallel for schedule(static, 1) reduction(+ : failures)
    for (size_t thread = 0; thread < run->threads; thread++) {
        const int leader = run->files[thread * run->size];
        failures += run->set->system.read(leader, &out[thread], bytes) != (ssize_t)bytes;
    }
    return failures == 0;
}

/* Counts `calls` calls. Writes the events, and then the running time, `stride` apart. */
static int take_sample(tally *run, size_t calls, double *out, size_t stride) {
    const counted_work *work = run->work;
    if (calls && work->before) {
        work->before(work->context);
    }
    const bool began = take_snapshots(run, run->first);
    for (size_t call = 0; call < calls; call++) {
        if (!work->call(work->context)) {
            return CALL_FAILED;
        }
    }
    if (!take_snapshots(run, run->last) || !began) {
        return EIO;
    }
    for (size_t thread = 0; thread < run->threads; thread++) {
        const snapshot *first = &run->first[thread], *last = &run->last[thread];
        const double running = (double)(last->running_ns - first->running_ns);
        if (running < 0.999 * (double)(last->enabled_ns - first->enabled_ns)) {
            return COUNTERS_BUSY;
        }
        for (size_t i = 0; i < run->size; i++) {
            out[i * stride] += (double)(last->values[i] - first->values[i]);
        }
        out[run->size * stride] += running;
    }
    return 0;
}

static int take_medians(tally *run, size_t calls, size_t samples, double *medians) {
    double *columns = must_allocate((run->size + 1) * samples, sizeof *columns);
    int error = 0;
    for (size_t i = 0; !error && i < samples; i++) {
        error = take_sample(run, calls, columns + i, samples);
    }
    for (size_t i = 0; i <= run->size; i++) {
        medians[i] = stats_summarize(columns + i * samples, samples).median;
    }
    free(columns);
    return error;
}

/* Counts these events together. What an empty sample counts is the cost of reading them. */
static int count_group(tally *run, const size_t *members, size_t size) {
    const size_t batch = run->work->batch ? run->work->batch : 1;
    const size_t samples = run->work->samples ? run->work->samples : 1;
    double empty[MOST_IN_GROUP + 1] = {0}, full[MOST_IN_GROUP + 1] = {0};
    int error = open_group(run, members, size);
    error = error ? error : take_medians(run, 0, EMPTY_SAMPLES, empty);
    error = error ? error : take_medians(run, batch, samples, full);
    for (size_t i = 0; !error && i < size; i++) {
        run->reading.counts[members[i]] = fmax(full[i] - empty[i], 0) / (double)batch;
        run->stayed_zero[members[i]] = full[i] == 0;
    }
    if (!error && members[0] == EVENT_CYCLES) {
        run->reading.running_ns = fmax(full[size] - empty[size], 0) / (double)batch;
    }
    close_group(run);
    return error;
}

static const char *why_not_counted(int error) {
    if (error == COUNTERS_BUSY) {
        return "no counter was free for the whole call";
    }
    const bool unknown = error == ENOENT || error == EINVAL || error == EOPNOTSUPP;
    return unknown ? "not supported here" : strerror(error);
}

/* Counts events first to end, in as large groups as the PMU takes, up to `most`. */
static void count_range(tally *run, size_t first, size_t end, size_t most) {
    size_t members[ALL_EVENTS], count = 0;
    for (size_t i = first; i < end; i++) {
        if (*run->set->events[i].name) {
            members[count++] = i;
        }
    }
    for (size_t done = 0, size = most; done < count && !run->stopped;) {
        size = size < count - done ? size : count - done;
        const int error = count_group(run, members + done, size);
        run->stopped = error == CALL_FAILED;
        if (error && size > 1) {
            size--;
            continue;
        }
        if (error && !run->stopped) {
            const char *name = run->set->events[members[done]].name;
            add_note(run->reading.note, label_of("%s: %s", name, why_not_counted(error)).text);
        }
        done += size;
        size = most;
    }
}

/* A hypervisor may accept events and never count them. Any code at all makes these ones move. */
static void drop_withheld(tally *run) {
    const bool *zero = run->stayed_zero;
    if (!zero[EVENT_CYCLES] && !zero[EVENT_INSTRUCTIONS] && !zero[EVENT_REFERENCE_CYCLES] &&
        !zero[EVENT_SLOTS] && !zero[EVENT_RETIRING_SLOTS] && !zero[EVENT_BACKEND_SLOTS]) {
        return;
    }
    add_note(run->reading.note, "events that stayed at zero are left out: the PMU withholds some");
    for (size_t i = 0; i < ALL_EVENTS; i++) {
        if (zero[i] && run->set->events[i].type != PERF_TYPE_SOFTWARE) {
            run->reading.counts[i] = NAN;
        }
    }
}

counter_reading counters_count(const counters *set, const counted_work *work) {
    tally run = {.set = set, .work = work, .reading = counters_unread(set)};
    count_range(&run, EVENT_CYCLES, EVENT_SLOTS, MOST_IN_GROUP);
    count_range(&run, EVENT_SLOTS, STANDARD_EVENTS, MOST_IN_GROUP);
    count_range(&run, STANDARD_EVENTS, ALL_EVENTS, EXTRAS_IN_GROUP);
    drop_withheld(&run);
    return run.stopped ? counters_unread(set) : run.reading;
}

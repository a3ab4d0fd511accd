#include "tests/tools/fake_pmu.h"

#include <errno.h>
#include <string.h>

enum { MOST_FILES = 256, MOST_MEMBERS = 16, UNIT_NS = 400 };

/* The encodings are written out again, from Intel's lists. */
static const struct {
    uint32_t type;
    uint64_t config, each_unit;
} rates[] = {
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 1000},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 1500},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, 640}, /* a fifth is in the kernel */
    {PERF_TYPE_HW_CACHE, 0x10000, 70},                       /* L1-dcache-load-misses */
    {PERF_TYPE_HW_CACHE, 0x10002, 3},                        /* LLC-load-misses */
    {PERF_TYPE_RAW, 0x02b7, 600},                            /* EXE.AMX_BUSY */
    {PERF_TYPE_RAW, 0x0151, 90},                             /* L1D.REPLACEMENT */
    {PERF_TYPE_RAW, 0x1f25, 20},                             /* L2_LINES_IN.ALL */
    {PERF_TYPE_RAW, 0x412e, 5},                              /* LONGEST_LAT_CACHE.MISS */
    {PERF_TYPE_RAW, 0x01a4, 6000},                           /* TOPDOWN.SLOTS_P */
    {PERF_TYPE_RAW, 0x02c2, 1800},                           /* UOPS_RETIRED.SLOTS */
    {PERF_TYPE_RAW, 0x02a4, 3300},                           /* TOPDOWN.BACKEND_BOUND_SLOTS */
    {PERF_TYPE_RAW, 0x10a4, 2400},                           /* TOPDOWN.MEMORY_BOUND_SLOTS */
    {PERF_TYPE_RAW, 0x019c, 660},                            /* IDQ_BUBBLES.CORE */
    {PERF_TYPE_RAW, 0x10ad, 60},                             /* INT_MISC.UOP_DROPPING */
};

typedef struct {
    bool open, enabled;
    pid_t thread;
    int general;
    uint64_t units, count, each_unit[MOST_MEMBERS];
} group;

fake_pmu_state fake_pmu;
static group groups[MOST_FILES];

static uint64_t rate_of(const struct perf_event_attr *event) {
    for (size_t i = 0; i < sizeof rates / sizeof *rates; i++) {
        if (rates[i].type == event->type && rates[i].config == event->config) {
            return event->type == PERF_TYPE_RAW && fake_pmu.withholds ? 0 : rates[i].each_unit;
        }
    }
    return event->config;
}

static int fail(int error) {
    errno = error;
    return -1;
}

static int open_event(struct perf_event_attr *event, pid_t thread, int leader) {
    const int general = event->type != PERF_TYPE_HARDWARE;
    if (fake_pmu.error || !event->exclude_kernel) {
        return fail(fake_pmu.error ? fake_pmu.error : EACCES);
    }
    if ((event->type == PERF_TYPE_RAW && event->config == fake_pmu.rejected) ||
        (leader >= 0 && (groups[leader].general + general > fake_pmu.general ||
                         groups[leader].thread != thread))) {
        return fail(EINVAL);
    }
    int file = 0, others = 0;
    while (groups[file].open) {
        file++;
    }
    for (const group *at = groups; at < groups + MOST_FILES; at++) {
        others += at->open && at->enabled && at->thread != thread;
    }
    fake_pmu.threads_seen = others >= fake_pmu.threads_seen ? others + 1 : fake_pmu.threads_seen;
    groups[file] = (group){.open = true, .thread = thread};
    group *all = &groups[leader < 0 ? file : leader];
    all->general += general;
    all->each_unit[all->count++] = rate_of(event);
    fake_pmu.open_files++;
    return file;
}

static int enable_group(int leader) {
    groups[leader].enabled = true;
    return 0;
}

static ssize_t read_group(int leader, void *values, size_t bytes) {
    group *all = &groups[leader];
    all->units += all->enabled;
    const uint64_t ran = all->general + fake_pmu.taken <= fake_pmu.general ? all->units : 0;
    uint64_t words[3 + MOST_MEMBERS] = {all->count, all->units * UNIT_NS, ran * UNIT_NS};
    for (size_t i = 0; i < all->count; i++) {
        words[3 + i] = ran * all->each_unit[i];
    }
    const size_t size = (3 + all->count) * sizeof *words;
    if (bytes < size) {
        return fail(ENOSPC);
    }
    memcpy(values, words, size);
    return (ssize_t)size;
}

static int close_event(int file) {
    fake_pmu.open_files -= groups[file].open;
    groups[file] = (group){0};
    return 0;
}

counter_system fake_pmu_start(void) {
    memset(groups, 0, sizeof groups);
    fake_pmu = (fake_pmu_state){.general = 8};
    return (counter_system){.open = open_event,
                            .enable = enable_group,
                            .read = read_group,
                            .close = close_event,
                            .cpu = {.vendor = "GenuineIntel", .family = 6, .model = 0x8f},
                            .tsc_ghz = 2,
                            .paranoid = 2};
}

void fake_pmu_work(uint64_t units) {
    for (group *all = groups; all < groups + MOST_FILES; all++) {
        all->units += all->enabled ? units : 0;
    }
}

#include "tools/machine/counters_system.h"

#include "tools/machine/nominal.h"
#include "tools/machine/sysfile.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool allow_more_files(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max) {
        return false;
    }
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

/* Each event of each thread is a file, and a large team needs more than the usual 1024. */
static int open_event(struct perf_event_attr *event, pid_t thread, int leader) {
    long file;
    do {
        file = syscall(SYS_perf_event_open, event, thread, -1, leader, PERF_FLAG_FD_CLOEXEC);
    } while (file < 0 && errno == EMFILE && allow_more_files());
    return (int)file;
}

static int enable_group(int leader) { return ioctl(leader, PERF_EVENT_IOC_ENABLE, 0); }

/* The kernel refuses with ECHILD while a thread that inherited the group is half gone. */
static ssize_t read_group(int leader, void *values, size_t bytes) {
    enum { MOST_TRIES = 1000 };
    ssize_t got = read(leader, values, bytes);
    for (int tries = 0; got < 0 && errno == ECHILD && tries < MOST_TRIES; tries++) {
        sched_yield();
        got = read(leader, values, bytes);
    }
    return got;
}

counter_system counter_system_real(void) {
    return (counter_system){
        .open = open_event,
        .enable = enable_group,
        .read = read_group,
        .close = close,
        .cpu = *amx_cpu_detect(),
        .tsc_ghz = nominal_tsc_ghz(),
        .paranoid = sysfile_number("/proc/sys/kernel", "perf_event_paranoid", ""),
        .seccomp = sysfile_number("/proc/self", "status", "Seccomp:") > 0,
    };
}

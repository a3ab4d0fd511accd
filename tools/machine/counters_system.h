/* What counting needs from the kernel and the CPU. Tests bring their own. */
#pragma once

#include <amx/cpu.h>
#include <linux/perf_event.h>
#include <sys/types.h>

typedef struct {
    /* As the system calls: -1 and errno on failure. `read` is called from every thread. */
    int (*open)(struct perf_event_attr *event, pid_t thread, int leader);
    int (*enable)(int leader);
    ssize_t (*read)(int leader, void *values, size_t bytes);
    int (*close)(int event);

    amx_cpu cpu;
    double tsc_ghz;  /* the rate of reference cycles */
    double paranoid; /* kernel.perf_event_paranoid; NaN if there is none */
    bool seccomp;    /* a filter is on this process */
} counter_system;

counter_system counter_system_real(void);

/* How much processor time and memory this process may use. `root` is the folder that holds proc/
 * and sys/: "" for the running system. */
#pragma once

/* In CPUs: the tightest cgroup quota, v1 or v2, from the process's group up. Infinite if none. */
double allowance_cpus(const char *root);

typedef struct {
    double bytes;      /* that can still be allocated; infinite if unknown */
    const char *limit; /* what sets that figure */
} memory_allowance;

memory_allowance allowance_memory(const char *root);

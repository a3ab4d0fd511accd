/* The OpenMP runtime: its mask and its pinned team. */
#pragma once

#include "tools/machine/placement.h"

/* The CPUs that the process was given. The caller frees them. */
hwloc_cpuset_t threads_allowed_cpus(hwloc_topology_t topology);

/* Gives this thread all those CPUs again, for a child process to inherit. */
void threads_unbind(hwloc_topology_t topology);

/* Has the runtime itself bind its threads to the placement, by starting the program again with
 * OMP_PLACES set. Returns only if that is needless, done already or impossible.
 *
 * GNU's runtime ends threads when a region asks for fewer, and later makes new ones. Those would
 * inherit the main thread's one CPU. Call this before any parallel region or output. */
void threads_restart_bound(const placement *where, int most_threads, char *const *argv);

/* Makes OpenMP's default team this large, and pins it. Gives the CPUs on which the threads may now
 * run, and returns whether each has just the one that it was meant to. */
bool threads_start(const placement *where, int threads, hwloc_cpuset_t obtained);

/* Adds the file names of the OpenMP runtimes in this process, and returns their number. */
int threads_runtimes(text *names);

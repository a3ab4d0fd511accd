/* The machine that this process runs on, and its place there. */
#pragma once

#include "tools/machine/allowance.h"
#include "tools/machine/pages.h"

typedef struct {
    placement where;
    memory_allowance memory;
    bool guest; /* of an emulator, whose clock means nothing */

    /* Set by host_use_threads. */
    team crew;
    page_source pages;
    hwloc_cpuset_t obtained; /* the CPUs on which the threads can really run */
    bool pinned;
} host;

bool host_is_guest(void);

/* Where results go by default: "results/intel-xeon-platinum-8580". */
label host_folder(void);

/* Starts no thread. Call host_close whether or not it succeeds. */
bool host_open(host *machine, const placement_request *request, bool huge_pages, fault *why);
void host_close(host *machine);

/* Starts and pins a team of this size, unless that is the current one. */
void host_use_threads(host *machine, int threads);

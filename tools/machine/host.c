#include "tools/machine/host.h"

#include "tools/machine/sysfile.h"
#include "tools/machine/threads.h"

#include <amx/cpu.h>
#include <ctype.h>
#include <errno.h>
#include <omp.h>
#include <stdlib.h>

bool host_is_guest(void) {
    const char *flag = getenv("AMX_MFU_EMULATED");
    if (flag && *flag && strcmp(flag, "0") != 0) {
        return true;
    }
    /* Some real hypervisors use firmware of that name too, but they show in CPUID. */
    return !amx_cpu_detect()->virtual_machine &&
           strstr(sysfile_line("/sys/class/dmi/id", "bios_vendor").text, "Bochs");
}

label host_folder(void) {
    text name = {0};
    bool gap = false;
    for (const char *at = amx_cpu_detect()->brand; *at; at++) {
        if (*at == '(' && strchr(at, ')')) {
            at = strchr(at, ')');
        }
        if (isalnum((unsigned char)*at)) {
            text_add(&name, "%s%c", gap && name.length ? "-" : "", tolower((unsigned char)*at));
        }
        gap = !isalnum((unsigned char)*at);
    }
    const label folder = label_of("results/%s%s", host_is_guest() ? "emulated-" : "",
                                  name.length ? text_of(&name) : "unknown-cpu");
    text_free(&name);
    return folder;
}

bool host_open(host *machine, const placement_request *request, bool huge_pages, fault *why) {
    *machine = (host){.guest = host_is_guest(), .obtained = must(hwloc_bitmap_alloc())};
    hwloc_topology_t topology;
    must(hwloc_topology_init(&topology) == 0 ? topology : NULL);
    machine->where.topology = topology;
    machine->pages = (page_source){.topology = topology, .huge = huge_pages};
    if (hwloc_topology_load(topology) != 0) {
        return refuse(why, "cannot read the machine's topology: %s", strerror(errno));
    }
    hwloc_cpuset_t allowed = threads_allowed_cpus(topology);
    const bool ok =
        placement_choose(topology, allowed, allowance_cpus(""), request, &machine->where, why);
    hwloc_bitmap_free(allowed);
    if (machine->where.default_threads > omp_get_thread_limit()) {
        machine->where.default_threads = omp_get_thread_limit();
    }
    machine->memory = allowance_memory("");
    return ok;
}

void host_close(host *machine) {
    team_free(&machine->crew);
    hwloc_bitmap_free(machine->obtained);
    placement_free(&machine->where);
    if (machine->where.topology) {
        hwloc_topology_destroy(machine->where.topology);
    }
    *machine = (host){0};
}

void host_use_threads(host *machine, int threads) {
    if (machine->crew.threads != threads) {
        team_free(&machine->crew);
        machine->crew = team_of(&machine->where, threads);
        machine->pages.nodes = machine->crew.nodes;
        machine->pinned = threads_start(&machine->where, threads, machine->obtained);
    }
}

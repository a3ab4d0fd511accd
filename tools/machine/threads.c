#include "tools/machine/threads.h"

#include <limits.h>
#include <link.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

hwloc_cpuset_t threads_allowed_cpus(hwloc_topology_t topology) {
    hwloc_cpuset_t allowed = must(hwloc_bitmap_alloc());
    if (hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) != 0) {
        hwloc_bitmap_copy(allowed, hwloc_topology_get_allowed_cpuset(topology));
    }
    /* With OMP_PROC_BIND, the runtime has narrowed this thread's mask before main. Its places
     * still tell what the mask was. */
    const int places = omp_get_proc_bind() == omp_proc_bind_false ? 0 : omp_get_num_places();
    for (int place = 0; place < places; place++) {
        const int count = omp_get_place_num_procs(place);
        int *cpus = must_allocate((size_t)count, sizeof *cpus);
        omp_get_place_proc_ids(place, cpus);
        for (int i = 0; i < count; i++) {
            hwloc_bitmap_set(allowed, (unsigned)cpus[i]);
        }
        free(cpus);
    }
    return allowed;
}

void threads_unbind(hwloc_topology_t topology) {
    hwloc_cpuset_t allowed = threads_allowed_cpus(topology);
    hwloc_set_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_free(allowed);
}

void threads_restart_bound(const placement *where, int most_threads, char *const *argv) {
    static const char done[] = "AMX_MFU_BOUND";
    char program[PATH_MAX] = "";
    /* A team of two never shrinks: a region of one leaves it alone. Without AT_BASE the loader was
     * run by hand, and /proc/self/exe is not this program. */
    if (most_threads <= 2 || getenv(done) || !hwloc_topology_is_thissystem(where->topology) ||
        !getauxval(AT_BASE) || readlink("/proc/self/exe", program, sizeof program - 1) <= 0) {
        return;
    }
    text places = {0};
    hwloc_cpuset_t all = must(hwloc_bitmap_alloc());
    for (int i = 0; i < where->count || i < most_threads; i++) {
        const unsigned cpu = where->order[i % where->count]->os_index;
        text_item(&places, ",", "{%u}", cpu);
        hwloc_bitmap_set(all, cpu);
    }
    /* The runtime drops any place that is outside the mask it starts with. */
    if (hwloc_set_cpubind(where->topology, all, HWLOC_CPUBIND_THREAD) == 0) {
        setenv(done, "1", 1);
        setenv("OMP_PLACES", text_of(&places), 1);
        setenv("OMP_PROC_BIND", "close", 1);
        unsetenv("GOMP_CPU_AFFINITY");
        unsetenv("KMP_AFFINITY");
        execv(program, argv);
    }
    hwloc_bitmap_free(all);
    text_free(&places);
}

bool threads_start(const placement *where, int threads, hwloc_cpuset_t obtained) {
    omp_set_dynamic(0);
    omp_set_max_active_levels(1);
    omp_set_num_threads(threads);
    hwloc_bitmap_zero(obtained);
    int pinned = 0;
#pragma omp parallel
    {
        hwloc_const_cpuset_t wanted = where->order[omp_get_thread_num() % where->count]->cpuset;
        hwloc_cpuset_t mine = must(hwloc_bitmap_alloc());
        hwloc_set_cpubind(where->topology, wanted, HWLOC_CPUBIND_THREAD);
        hwloc_get_cpubind(where->topology, mine, HWLOC_CPUBIND_THREAD);
#pragma omp critical
        {
            hwloc_bitmap_or(obtained, obtained, mine);
            pinned += hwloc_bitmap_isequal(mine, wanted);
        }
        hwloc_bitmap_free(mine);
    }
    return pinned == threads;
}

typedef struct {
    text *names;
    int count;
} runtime_list;

static int note_runtime(struct dl_phdr_info *library, size_t size, void *context) {
    static const char *const stems[] = {"libgomp", "libomp", "libiomp5"};
    (void)size;
    runtime_list *list = context;
    /* The name may be a link to another maker's runtime. */
    char *path = strstr(library->dlpi_name, "omp") ? realpath(library->dlpi_name, NULL) : NULL;
    const char *slash = path ? strrchr(path, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(stems); i++) {
        const size_t length = strlen(stems[i]);
        if (strncmp(slash + 1, stems[i], length) == 0 && strchr(".-", slash[1 + length]) &&
            !strstr(slash, "-name.")) {
            text_item(list->names, ", ", "%s", slash + 1);
            list->count++;
        }
    }
    free(path);
    return 0;
}

int threads_runtimes(text *names) {
    runtime_list list = {.names = names};
    dl_iterate_phdr(note_runtime, &list);
    return list.count;
}

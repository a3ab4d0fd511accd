#include "tools/peers/openvino_threads.h"

#include "tools/machine/stopwatch.h"
#include "tools/machine/sysfile.h"

#include <dirent.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* LLVM's runtime spins for 0.2 s by default, and GNU's for a few milliseconds. */
#define LONGEST_SPIN_SECONDS 0.5

static cpu_set_t allowed;

void openvino_threads_note_allowed(void) {
    sched_getaffinity(0, sizeof allowed, &allowed);
    /* With OMP_PROC_BIND, the runtime has narrowed this thread's mask before main. */
    const int places = omp_get_proc_bind() == omp_proc_bind_false ? 0 : omp_get_num_places();
    for (int place = 0; place < places; place++) {
        const int count = omp_get_place_num_procs(place);
        int *cpus = must_allocate((size_t)count, sizeof *cpus);
        omp_get_place_proc_ids(place, cpus);
        for (int i = 0; i < count; i++) {
            CPU_SET((size_t)cpus[i], &allowed);
        }
        free(cpus);
    }
}

openvino_team openvino_team_find(void) {
    openvino_team team = {.count = omp_get_max_threads()};
    team.members = must_allocate((size_t)team.count, sizeof *team.members);
#pragma omp parallel
    {
        cpu_set_t mine;
        CPU_ZERO(&mine);
        sched_getaffinity(0, sizeof mine, &mine);
        cpu_set_t *set = omp_get_thread_num() == 0 ? &team.own : &team.others;
        team.members[omp_get_thread_num()] = (pid_t)syscall(SYS_gettid);
#pragma omp critical
        CPU_OR(set, set, &mine);
    }
    return team;
}

void openvino_team_free(openvino_team *team) { free(team->members); }

void openvino_team_widen(void) { sched_setaffinity(0, sizeof allowed, &allowed); }

void openvino_team_narrow(const openvino_team *team) {
    sched_setaffinity(0, sizeof team->own, &team->own);
}

static bool is_member(const openvino_team *team, pid_t thread) {
    for (int i = 0; i < team->count; i++) {
        if (team->members[i] == thread) {
            return true;
        }
    }
    return false;
}

static bool is_running(pid_t thread) {
    const label status = sysfile_line(label_of("/proc/self/task/%d", thread).text, "stat");
    const char *name_end = strrchr(status.text, ')');
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

bool openvino_team_hand_over(const openvino_team *team, bool wait) {
    DIR *threads = team->count > 1 ? opendir("/proc/self/task") : NULL;
    if (!threads) {
        return team->count == 1;
    }
    for (const struct dirent *entry; (entry = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && !is_member(team, thread)) {
            sched_setaffinity(thread, sizeof team->others, &team->others);
        }
    }
    closedir(threads);
    const double deadline = stopwatch_now() + LONGEST_SPIN_SECONDS;
    for (int i = 1; wait && i < team->count; i++) {
        while (is_running(team->members[i])) {
            if (stopwatch_now() > deadline) {
                return false;
            }
        }
    }
    return true;
}

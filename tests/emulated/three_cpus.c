/* Preloaded, this makes OpenVINO count three cores in a guest that has one: it fuses Q, K and V
 * only for three or more. */
#include <sched.h>
#include <stdio.h>
#include <string.h>

enum { CPUS = 3 };

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset) {
    (void)pid;
    CPU_ZERO_S(cpusetsize, cpuset);
    for (size_t cpu = 0; cpu < CPUS; cpu++) {
        CPU_SET_S(cpu, cpusetsize, cpuset);
    }
    return 0;
}

int sched_setaffinity(pid_t pid, size_t cpusetsize, const cpu_set_t *cpuset) {
    (void)pid, (void)cpusetsize, (void)cpuset;
    return 0;
}

/* C++ streams open files with this. Without the first file, OpenVINO reads the second. */
FILE *fopen(const char *filename, const char *modes) {
    if (strcmp(filename, "/sys/devices/system/cpu/possible") == 0) {
        return NULL;
    }
    if (strcmp(filename, "/proc/cpuinfo") != 0) {
        return fopen64(filename, modes);
    }
    FILE *file = tmpfile();
    for (int cpu = 0; file && cpu < CPUS; cpu++) {
        fprintf(file, "processor : %d\nphysical id : 0\ncpu cores : %d\n", cpu, CPUS);
    }
    return file && fseek(file, 0, SEEK_SET) == 0 ? file : NULL;
}

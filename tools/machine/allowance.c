#include "tools/machine/allowance.h"

#include "tools/machine/sysfile.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* A limit that one cgroup's folder sets; NaN if none. */
typedef double (*limit_reader)(const char *folder);

static FILE *open_own(const char *root, const char *name) {
    text path = {0};
    text_add(&path, "%s/proc/self/%s", root, name);
    FILE *file = fopen(text_of(&path), "re");
    text_free(&path);
    return file;
}

static bool lists(const char *list, const char *word) {
    return strstr(label_of(",%s,", list).text, label_of(",%s,", word).text) != NULL;
}

/* The process's group under a v1 controller, or with "" under v2. Empty if it has none. */
static text own_group(const char *root, const char *controller) {
    text group = {0};
    FILE *file = open_own(root, "cgroup");
    if (!file) {
        return group;
    }
    char line[4096];
    while (!group.length && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && lists(controllers, controller)) {
            text_add(&group, "%s", strsep(&rest, "\n"));
        }
    }
    fclose(file);
    return group;
}

/* The tightest limit from the group up to the mount point. A container's mount shows only the
 * part of the hierarchy from `shown` down. */
static double tightest_in_mount(const char *root, const char *mount, const char *shown,
                                const char *group, limit_reader read) {
    const size_t hidden = strcmp(shown, "/") == 0 ? 0 : strlen(shown);
    text folder = {0};
    text_add(&folder, "%s%s", root, mount);
    const size_t top = folder.length;
    if (strncmp(group, shown, hidden) == 0 && !strstr(group, "/..")) {
        text_add(&folder, "%s", group + hidden);
    }
    double least = read(folder.data);
    for (char *slash; (slash = strrchr(folder.data + top, '/'));) {
        *slash = '\0';
        least = fmin(least, read(folder.data));
    }
    text_free(&folder);
    return least;
}

static double tightest(const char *root, const char *controller, limit_reader read) {
    double least = INFINITY;
    text group = own_group(root, controller);
    FILE *file = group.length ? open_own(root, "mountinfo") : NULL;
    char line[4096], shown[1024], mount[1024], type[32], options[100];
    while (file && fgets(line, sizeof line, file)) {
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", shown, mount) != 2 ||
            sscanf(tail, " - %31s %*s %99s", type, options) != 2) {
            continue;
        }
        if (*controller ? strcmp(type, "cgroup") == 0 && lists(options, controller)
                        : strcmp(type, "cgroup2") == 0) {
            least = fmin(least, tightest_in_mount(root, mount, shown, text_of(&group), read));
        }
    }
    if (file) {
        fclose(file);
    }
    text_free(&group);
    return least;
}

static double share(double quota, double period) {
    return quota > 0 && period > 0 ? quota / period : NAN;
}

static double cpus_v1(const char *folder) {
    return share(sysfile_number(folder, "cpu.cfs_quota_us", ""),
                 sysfile_number(folder, "cpu.cfs_period_us", ""));
}

static double cpus_v2(const char *folder) {
    const label line = sysfile_line(folder, "cpu.max");
    char *period;
    const double quota = strtod(line.text, &period);
    return share(quota, strtod(period, NULL));
}

double allowance_cpus(const char *root) {
    return fmin(tightest(root, "cpu", cpus_v1), tightest(root, "", cpus_v2));
}

/* Cached files count as used, but the kernel gives them up on demand. */
static double memory_left(const char *folder, const char *limit, const char *usage,
                          const char *prefix) {
    double used = fmax(sysfile_number(folder, usage, ""), 0);
    static const char *const caches[] = {"inactive_file", "active_file"};
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        const label key = label_of("%s%s ", prefix, caches[i]);
        used -= fmax(sysfile_number(folder, "memory.stat", key.text), 0);
    }
    return sysfile_number(folder, limit, "") - fmax(used, 0);
}

static double memory_v1(const char *folder) {
    return memory_left(folder, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
}

static double memory_v2(const char *folder) {
    return memory_left(folder, "memory.max", "memory.current", "");
}

static double resource_left(const char *root, int resource, const char *key) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
        return INFINITY;
    }
    return (double)limit.rlim_cur - 1024 * fmax(sysfile_number(root, "proc/self/status", key), 0);
}

memory_allowance allowance_memory(const char *root) {
    const memory_allowance limits[] = {
        {1024 * sysfile_number(root, "proc/meminfo", "MemAvailable:"), "free memory"},
        {tightest(root, "memory", memory_v1), "the cgroup's limit"},
        {tightest(root, "", memory_v2), "the cgroup's limit"},
        {resource_left(root, RLIMIT_AS, "VmSize:"), "ulimit -v"},
        {resource_left(root, RLIMIT_DATA, "VmData:"), "ulimit -d"},
    };
    memory_allowance least = {INFINITY, "no limit"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (limits[i].bytes < least.bytes) {
            least = (memory_allowance){fmax(limits[i].bytes, 0), limits[i].limit};
        }
    }
    return least;
}

/* Any bytes, as a process's groups, its mounts and their limits, give an allowance that can be
 * used. Each reader skips the lines of the others, so one text stands for every file. */
#include "tests/fuzz/fuzz.h"
#include "tools/machine/allowance.h"
#include "tools/report/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const fuzz_pieces[] = {
    "3 2\n0::/job/step\n",
    "3 2\n4:cpu,memory:/job\n",
    "\n2 1 0:2 / /g rw shared:9 - cgroup2 cgroup2 rw\n",
    "\n3 1 0:3 /job /g ro - cgroup cgroup rw,cpu,memory\n",
    "active_file 7\n",
    "MemAvailable:",
    "max ",
    "-1",
    "1e308",
    " - ",
    "/",
    NULL,
};
size_t fuzz_accepted;

/* Folders end in a slash. */
static const char *const tree[] = {"proc/",
                                   "proc/meminfo",
                                   "proc/self/",
                                   "proc/self/cgroup",
                                   "proc/self/mountinfo",
                                   "g/",
                                   "g/cpu.cfs_quota_us",
                                   "g/cpu.cfs_period_us",
                                   "g/memory.limit_in_bytes",
                                   "g/memory.stat",
                                   "g/job/",
                                   "g/job/cpu.max",
                                   "g/job/memory.max",
                                   "g/job/memory.stat"};
static char root[] = "/tmp/amx-mfu-XXXXXX";

static void remove_tree(void) {
    for (size_t i = COUNT_OF(tree); i-- > 0;) {
        remove(label_of("%s/%s", root, tree[i]).text);
    }
    remove(root);
}

/* Returns the one file in memory to which all of them link. */
static int make_tree(void) {
    const int file = memfd_create("input", MFD_CLOEXEC);
    require(file >= 0 && mkdtemp(root) && atexit(remove_tree) == 0);
    for (size_t i = 0; i < COUNT_OF(tree); i++) {
        const label path = label_of("%s/%s", root, tree[i]);
        require(path.text[strlen(path.text) - 1] == '/'
                    ? mkdir(path.text, 0700) == 0
                    : symlink(label_of("/proc/self/fd/%d", file).text, path.text) == 0);
    }
    return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static int file = -1;
    if (file < 0) {
        file = make_tree();
    }
    require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
    const double cpus = allowance_cpus(root);
    const memory_allowance memory = allowance_memory(root);
    require(cpus >= 0 && memory.bytes >= 0 && memory.limit[0] != '\0');
    fuzz_accepted += isfinite(cpus);
    return 0;
}

/* Limits, read from a made-up /proc and /sys. */
#include "tests/tools/check.h"
#include "tools/machine/allowance.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static label root;

static int make_root(void **unused) {
    (void)unused;
    root = label_of("/tmp/amx-mfu-XXXXXX");
    return mkdtemp(root.text) ? 0 : -1;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_root(void **unused) {
    (void)unused;
    return nftw(root.text, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *content) {
    label path = label_of("%s/%s", root.text, name);
    for (char *slash = path.text; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path.text, 0700);
        *slash = '/';
    }
    FILE *file = must(fopen(path.text, "w"));
    fputs(content, file);
    fclose(file);
}

static void put_v2_group(void) {
    put("proc/self/cgroup", "0::/job/step\n");
    put("proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
                               "2 1 0:2 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n");
}

TEST(no_files_mean_no_limit) {
    assert_true(isinf(allowance_cpus(root.text)));
    assert_true(allowance_memory(root.text).bytes > 0);
}

TEST(takes_the_tightest_v2_quota_above_the_group) {
    put_v2_group();
    put("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    assert_true(isinf(allowance_cpus(root.text)));
    put("sys/fs/cgroup/job/cpu.max", "400000 100000\n");
    put("sys/fs/cgroup/other/cpu.max", "100000 100000\n");
    assert_close(allowance_cpus(root.text), 4);
    put("sys/fs/cgroup/job/step/cpu.max", "75000 50000\n");
    assert_close(allowance_cpus(root.text), 1.5);
}

TEST(reads_v1_inside_a_container) {
    put("proc/self/cgroup", "5:cpuset:/\n4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n");
    put("proc/self/mountinfo",
        "2 1 0:2 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "3 1 0:3 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
        "4 1 0:4 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    assert_true(isinf(allowance_cpus(root.text)));
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "250000\n");
    assert_close(allowance_cpus(root.text), 2.5);
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "700\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 200\n");
    assert_close(allowance_memory(root.text).bytes, 500);
}

TEST(names_the_tightest_memory_limit) {
    put_v2_group();
    put("proc/meminfo", "MemTotal: 64 kB\nMemAvailable:       8 kB\n");
    put("sys/fs/cgroup/job/step/memory.max", "max\n");
    assert_close(allowance_memory(root.text).bytes, 8192);
    assert_string_equal(allowance_memory(root.text).limit, "free memory");
    put("sys/fs/cgroup/job/memory.max", "4000\n");
    put("sys/fs/cgroup/job/memory.current", "3000\n");
    put("sys/fs/cgroup/job/memory.stat", "anon 1000\ninactive_file 1500\nactive_file 500\n");
    assert_close(allowance_memory(root.text).bytes, 3000);
    assert_contains(allowance_memory(root.text).limit, "cgroup");
}

#define IN_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_ROOT(no_files_mean_no_limit),
        IN_ROOT(takes_the_tightest_v2_quota_above_the_group),
        IN_ROOT(reads_v1_inside_a_container),
        IN_ROOT(names_the_tightest_memory_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

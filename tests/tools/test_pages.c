/* The allocators, and the threads, on the real machine. */
#include "tests/tools/check.h"
#include "tools/machine/host.h"
#include "tools/machine/threads.h"

#include <omp.h>
#include <sched.h>
#include <unistd.h>

static host machine;

static int open_host(void **unused) {
    (void)unused;
    fault why;
    if (!host_open(&machine, &(placement_request){0}, true, &why)) {
        return -1;
    }
    host_use_threads(&machine, 1);
    return 0;
}

static int close_host(void **unused) {
    (void)unused;
    host_close(&machine);
    return 0;
}

/* The kernel answers a bad address with an error, where a load would raise a signal. */
static bool readable(const char *address) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const bool ok = write(ends[1], address, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return ok;
}

TEST(a_guarded_buffer_ends_at_a_page_that_faults) {
    static const size_t sizes[] = {64, 4096, 4160, 1 << 20};
    const amx_allocator guarded = pages_guarded_allocator();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *memory = must(guarded.allocate(NULL, sizes[i]));
        assert_int_equal((uintptr_t)memory % 64, 0);
        assert_true(isnan(*(float *)memory));
        assert_true(readable(memory + sizes[i] - 1));
        assert_false(readable(memory + sizes[i]));
        guarded.release(NULL, memory, sizes[i]);
        assert_false(readable(memory));
    }
    assert_null(guarded.allocate(NULL, SIZE_MAX));
}

TEST(a_large_buffer_starts_on_a_huge_page) {
    const size_t bytes = (3 << 20) + 5;
    const amx_allocator pages = pages_allocator(&machine.pages);
    char *memory = must(pages.allocate(pages.context, bytes));
    assert_int_equal((uintptr_t)memory % (2 << 20), 0);
    memory[0] = memory[bytes - 1] = 1;
    pages.release(pages.context, memory, bytes);
    assert_false(readable(memory + bytes - 1));
    assert_null(pages.allocate(pages.context, SIZE_MAX - 1));
}

TEST(small_pages_stay_small) {
    page_source small = machine.pages;
    small.huge = false;
    assert_false(pages_probe(&small).huge_share > 0);
}

TEST(each_thread_runs_on_its_own_cpu) {
    enum { THREADS = 3 };
    int cpus[THREADS] = {-1, -1, -1};
    host_use_threads(&machine, THREADS);
#pragma omp parallel
    cpus[omp_get_thread_num()] = sched_getcpu();
    assert_true(machine.pinned);
    assert_true(hwloc_bitmap_isequal(machine.obtained, machine.crew.cpus));
    for (int thread = 0; thread < THREADS; thread++) {
        assert_int_equal(cpus[thread], machine.where.order[thread % machine.where.count]->os_index);
    }
}

TEST(one_openmp_runtime_is_loaded) {
    text names = {0};
    assert_int_equal(threads_runtimes(&names), 1);
    assert_contains(text_of(&names), "omp");
    text_free(&names);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_guarded_buffer_ends_at_a_page_that_faults),
        cmocka_unit_test(a_large_buffer_starts_on_a_huge_page),
        cmocka_unit_test(small_pages_stay_small),
        cmocka_unit_test(each_thread_runs_on_its_own_cpu),
        cmocka_unit_test(one_openmp_runtime_is_loaded),
    };
    return cmocka_run_group_tests(tests, open_host, close_host);
}

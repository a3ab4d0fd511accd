/* Stands in for the OpenMP runtime, so that one emulated CPU can run one thread's share of a large
 * team's work. The program's own definitions come before those of any shared library. */
#include "tools/trace/guest.h"

#include <omp.h>

enum { LARGE_BYTES = 1 << 16 };

static int played, usual_threads = 1;
static bool skipping;
static struct team {
    int thread, threads;
    bool active;
} now = {0, 1, false};

void guest_play_thread(int thread, int threads) {
    played = thread;
    usual_threads = threads;
}

void guest_skip_work(bool skip) { skipping = skip; }

int omp_get_thread_num(void) { return now.thread; }
int omp_get_num_threads(void) { return now.threads; }
int omp_get_max_threads(void) { return usual_threads; }
int omp_in_parallel(void) { return now.active; }
void omp_set_num_threads(int threads) { usual_threads = threads; }

void GOMP_parallel(void (*body)(void *), void *argument, unsigned threads, unsigned flags);
void GOMP_barrier(void);

void GOMP_parallel(void (*body)(void *), void *argument, unsigned threads, unsigned flags) {
    (void)flags;
    if (skipping) {
        return;
    }
    const struct team outer = now;
    const int size = outer.active ? 1 : threads ? (int)threads : usual_threads;
    now = (struct team){size > 1 ? played : 0, size, outer.active || size > 1};
    if (size > 1) {
        guest_note(NOTE_FORK, NULL, 0);
    }
    if (now.thread < size) {
        body(argument);
    }
    if (size > 1) {
        guest_note(NOTE_JOIN, NULL, 0);
    }
    now = outer;
}

void GOMP_barrier(void) {
    if (now.threads > 1) {
        guest_note(NOTE_BARRIER, NULL, 0);
    }
}

/* With one thread these open no region, so the linker's --wrap sends their callers here. */
typedef amx_status run_operator(const amx_engine *engine, const amx_team *team, bool worth_threads,
                                void (*body)(void *, const amx_team *), void *argument);
typedef int run_primitive(const void *primitive, void *stream, int count, const void *arguments);
typedef amx_status load_rows(amx_matmul *plan, const amx_input *input, const amx_team *team);
typedef void *fill(void *to, int value, size_t bytes);
run_operator __real_amx_parallel, __wrap_amx_parallel;
run_primitive __real_dnnl_primitive_execute, __wrap_dnnl_primitive_execute;
load_rows __real_amx_matmul_load, __wrap_amx_matmul_load;
fill __real_memset, __wrap_memset;

amx_status __wrap_amx_parallel(const amx_engine *engine, const amx_team *team, bool worth_threads,
                               void (*body)(void *, const amx_team *), void *argument) {
    return skipping ? AMX_OK : __real_amx_parallel(engine, team, worth_threads, body, argument);
}

/* This one has to run: a plan remembers that it has. */
amx_status __wrap_amx_matmul_load(amx_matmul *plan, const amx_input *input, const amx_team *team) {
    const bool was_skipping = skipping;
    skipping = false;
    const amx_status status = __real_amx_matmul_load(plan, input, team);
    skipping = was_skipping;
    return status;
}

int __wrap_dnnl_primitive_execute(const void *primitive, void *stream, int count,
                                  const void *arguments) {
    return skipping ? 0 : __real_dnnl_primitive_execute(primitive, stream, count, arguments);
}

void *__wrap_memset(void *to, int value, size_t bytes) {
    const bool needless = skipping && value == 0 && bytes >= LARGE_BYTES && guest_is_lent(to);
    return needless ? to : __real_memset(to, value, bytes);
}

#include "tools/measure/bandwidth.h"

#include "tools/machine/stopwatch.h"
#include "tools/measure/flush.h"
#include "tools/report/text.h"

#include <amx/cpu.h>
#include <math.h>
#include <omp.h>

enum { LINE = 64, LINES_AHEAD = 64 };

static const read_loop loops[] = {
    {1, 0}, {2, 0}, {4, 0}, {8, 0}, {1, 1}, {4, 1}, {1, 2}, {2, 2}, {4, 2}, {8, 2},
};

const read_loop *read_loop_at(size_t index) {
    return index < COUNT_OF(loops) ? &loops[index] : NULL;
}

/* The compiler splits this into the widest vectors of each function's target. */
typedef uint64_t cache_line __attribute__((vector_size(LINE), may_alias));

static inline __attribute__((always_inline)) uint64_t
read_lines(const read_loop *loop, const cache_line *lines, size_t count) {
    const size_t streams = loop->streams, ahead = LINES_AHEAD / streams + LINES_AHEAD / 4;
    /* An odd length keeps the streams out of one another's cache sets. */
    const size_t length = count < streams ? 0 : (count / streams - 1) | 1;
    const size_t steps = length * streams <= count ? length : 0;
    const int prefetch = loop->prefetch;
    cache_line sum = {0};
    for (size_t step = 0; step < steps; step++) {
        const size_t next = step + ahead < steps ? ahead : 0;
        for (size_t at = step; at < steps * streams; at += steps) {
            if (prefetch == 1) {
                __builtin_prefetch(lines + at + next, 0, 3);
            } else if (prefetch == 2) {
                __builtin_prefetch(lines + at + next, 0, 2);
            }
            sum ^= lines[at];
        }
    }
    for (size_t at = steps * streams; at < count; at++) {
        sum ^= lines[at];
    }
    return sum[0] ^ sum[1] ^ sum[2] ^ sum[3] ^ sum[4] ^ sum[5] ^ sum[6] ^ sum[7];
}

__attribute__((target("avx512f"))) static uint64_t read_avx512(const read_loop *loop,
                                                               const void *data, size_t count) {
    return read_lines(loop, data, count);
}

__attribute__((target("avx2"))) static uint64_t read_avx2(const read_loop *loop, const void *data,
                                                          size_t count) {
    return read_lines(loop, data, count);
}

uint64_t read_loop_run(const read_loop *loop, const void *data, size_t bytes) {
    const uint32_t features = amx_cpu_detect()->features;
    if (features & AMX_FEATURE_AVX512) {
        return read_avx512(loop, data, bytes / LINE);
    }
    return features & AMX_FEATURE_AVX2 ? read_avx2(loop, data, bytes / LINE)
                                       : read_lines(loop, data, bytes / LINE);
}

double bandwidth_sample(const read_loop *loop, amx_region buffer) {
    flush_regions(&buffer, 1);
    double start = INFINITY, end = 0, bytes = 0;
#pragma omp parallel reduction(min : start) reduction(max : end) reduction(+ : bytes)
    {
        const size_t share = buffer.bytes / LINE / (size_t)omp_get_num_threads() * LINE;
        const char *mine = (const char *)buffer.data + share * (size_t)omp_get_thread_num();
#pragma omp barrier
        start = stopwatch_now();
        const uint64_t sum = read_loop_run(loop, mine, share);
        __asm__ volatile("" : : "r"(sum) : "memory");
        end = stopwatch_now();
        bytes = (double)share;
    }
    return bytes / (end - start);
}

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

#define INLINE static inline __attribute__((always_inline))

typedef uint64_t zmm __attribute__((vector_size(64), may_alias));
typedef uint64_t ymm __attribute__((vector_size(32), may_alias));
typedef uint64_t xmm __attribute__((vector_size(16), may_alias));

/* A loop uses just one of these. GCC would keep a vector wider than its target on the stack. */
typedef struct {
    zmm wide;
    ymm middle;
    xmm narrow;
} sums;

INLINE void read_line(const zmm *line, size_t width, sums *sum) {
    if (width == sizeof(zmm)) {
        sum->wide ^= *line;
    } else if (width == sizeof(ymm)) {
        const ymm *halves = (const ymm *)line;
        sum->middle ^= halves[0] ^ halves[1];
    } else {
        const xmm *quarters = (const xmm *)line;
        sum->narrow ^= quarters[0] ^ quarters[1] ^ quarters[2] ^ quarters[3];
    }
}

INLINE uint64_t read_lines(const read_loop *loop, const zmm *lines, size_t count, size_t width) {
    const size_t streams = loop->streams, ahead = LINES_AHEAD / streams + LINES_AHEAD / 4;
    /* An odd length keeps the streams out of one another's cache sets. */
    const size_t steps = count < streams ? 0 : count / streams - (count / streams + 1) % 2;
    const int prefetch = loop->prefetch;
    sums sum = {0};
    for (size_t step = 0; step < steps; step++) {
        const size_t next = step + ahead < steps ? ahead : 0;
        for (size_t at = step; at < steps * streams; at += steps) {
            if (prefetch == 1) {
                __builtin_prefetch(lines + at + next, 0, 3);
            } else if (prefetch == 2) {
                __builtin_prefetch(lines + at + next, 0, 2);
            }
            read_line(lines + at, width, &sum);
        }
    }
    for (size_t at = steps * streams; at < count; at++) {
        read_line(lines + at, width, &sum);
    }
    uint64_t result = 0;
    for (size_t i = 0; i < width / sizeof result; i++) {
        result ^= width == sizeof(zmm)   ? sum.wide[i]
                  : width == sizeof(ymm) ? sum.middle[i]
                                         : sum.narrow[i];
    }
    return result;
}

__attribute__((target("avx512f"))) static uint64_t read_avx512(const read_loop *loop,
                                                               const void *data, size_t count) {
    return read_lines(loop, data, count, sizeof(zmm));
}

__attribute__((target("avx2"))) static uint64_t read_avx2(const read_loop *loop, const void *data,
                                                          size_t count) {
    return read_lines(loop, data, count, sizeof(ymm));
}

uint64_t read_loop_run(const read_loop *loop, uint32_t features, const void *data, size_t bytes) {
    if (features & AMX_FEATURE_AVX512) {
        return read_avx512(loop, data, bytes / LINE);
    }
    return features & AMX_FEATURE_AVX2 ? read_avx2(loop, data, bytes / LINE)
                                       : read_lines(loop, data, bytes / LINE, sizeof(xmm));
}

double bandwidth_sample(const read_loop *loop, amx_region buffer) {
    flush_regions(&buffer, 1);
    return bandwidth_of(loop, buffer);
}

double bandwidth_of(const read_loop *loop, amx_region buffer) {
    const uint32_t features = amx_cpu_detect()->features;
    double start = INFINITY, end = 0, bytes = 0;
#pragma omp parallel reduction(min : start) reduction(max : end) reduction(+ : bytes)
    {
        const size_t share = buffer.bytes / LINE / (size_t)omp_get_num_threads() * LINE;
        const char *mine = (const char *)buffer.data + share * (size_t)omp_get_thread_num();
#pragma omp barrier
        start = stopwatch_now();
        const uint64_t sum = read_loop_run(loop, features, mine, share);
        __asm__ volatile("" : : "r"(sum) : "memory");
        end = stopwatch_now();
        bytes = (double)share;
    }
    return bytes / (end - start);
}

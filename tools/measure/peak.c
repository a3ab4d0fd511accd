#include "tools/measure/peak.h"

#include "tools/machine/stopwatch.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

static double time_loop(const amx_peak_loop *loop, size_t iterations) {
    const double start = stopwatch_now();
    loop->run(iterations);
    return stopwatch_now() - start;
}

size_t peak_iterations(const amx_peak_loop *loop, double seconds) {
    for (size_t iterations = 64;; iterations *= 2) {
        /* The better of two, since a first AMX instruction traps into the kernel. */
        const double took = fmin(time_loop(loop, iterations), time_loop(loop, iterations));
        if (took > seconds / 4) {
            return (size_t)ceil((double)iterations * seconds / took);
        }
    }
}

/* Times a chain of additions that take one cycle each. It is so short that, straight after a
 * burst, the core is still at that burst's clock. The operand is a register, because recent cores
 * fold a chain of constants away. */
static double clock_ghz(void) {
    enum { CHAIN = 100, REPEATS = 1000 };
    uint64_t value = 1;
    const double start = stopwatch_now();
    for (int i = 0; i < REPEATS; i++) {
        __asm__ volatile(".rept %c1\n\taddq %0, %0\n\t.endr" : "+r"(value) : "i"(CHAIN) : "cc");
    }
    return CHAIN * REPEATS / (stopwatch_now() - start) / 1e9;
}

static void merge(peak_burst *whole, const peak_burst *part) {
    *whole = (peak_burst){fmin(whole->start, part->start), fmax(whole->end, part->end),
                          whole->ops + part->ops};
}

static double rate_of(const peak_burst *burst) { return burst->ops / (burst->end - burst->start); }

peak_sample peak_from_bursts(const peak_burst *timings, int bursts, const team *crew) {
    const peak_burst nothing = {INFINITY, 0, 0};
    peak_burst all = nothing;
    double rate = 0, best_core = 0;
    for (int core = 0; core < crew->cores; core++) {
        double best = 0;
        for (int burst = 0; burst < bursts; burst++) {
            peak_burst together = nothing;
            for (int thread = 0; thread < crew->threads; thread++) {
                if (crew->core[thread] == core) {
                    merge(&together, &timings[burst * crew->threads + thread]);
                }
            }
            best = fmax(best, rate_of(&together));
            merge(&all, &together);
        }
        rate += best;
        best_core = fmax(best_core, best);
    }
    return (peak_sample){rate, rate_of(&all) / (best_core * crew->cores), NAN};
}

static size_t threads_on_core(const team *crew, int core) {
    size_t count = 1;
    for (int thread = 0, seen = 0; thread < crew->threads; thread++) {
        count += crew->core[thread] == core && seen++;
    }
    return count;
}

peak_sample peak_take(const amx_peak_loop *loop, size_t iterations, int bursts, const team *crew) {
    peak_burst *timings = must_allocate((size_t)bursts * (size_t)crew->threads, sizeof *timings);
    double clock_sum = 0;
#pragma omp parallel reduction(+ : clock_sum)
    {
        const int thread = omp_get_thread_num();
        const size_t mine = iterations / threads_on_core(crew, crew->core[thread]) + 1;
        double clock = 0;
        for (int burst = 0; burst < bursts; burst++) {
#pragma omp barrier
            const double start = stopwatch_now();
            loop->run(mine);
            timings[burst * crew->threads + thread] =
                (peak_burst){start, stopwatch_now(), (double)mine * loop->ops_per_iteration};
            clock = fmax(clock, clock_ghz());
        }
        clock_sum += clock;
    }
    peak_sample sample = peak_from_bursts(timings, bursts, crew);
    sample.clock_ghz = clock_sum / crew->threads;
    free(timings);
    return sample;
}

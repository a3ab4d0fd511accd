/* Times the loops. Every figure is the median of its samples. */
#include "tools/calibrate/calibrate.h"

#include "tools/calibrate/figures.h"
#include "tools/calibrate/loops.h"
#include "tools/machine/host.h"
#include "tools/machine/stopwatch.h"
#include "tools/measure/bandwidth.h"
#include "tools/measure/flush.h"
#include "tools/measure/stats.h"

#include <amx/cpu.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    LINE = 64,
    TILE = 1024,
    HUGE_PAGE = 2 << 20,
    L1_BYTES = 16 << 10,
    NODE_BYTES = 256, /* so that a neighbouring line's prefetch helps no chase */
    MOST_SAMPLES = 31,
};

typedef struct {
    size_t samples;
    size_t instructions; /* in a sample of a tile loop: long beside its set-up */
    size_t chain;        /* short beside the time that the clock takes to change */
    size_t hops;         /* of a chase whose lines must stay in one core's L2 */
    size_t meetings;
    size_t l2_bytes, l3_bytes, core_bytes; /* read from L2, from L3, and by each core from memory */
    double warm_seconds;
} effort;

static const effort thorough = {MOST_SAMPLES, 1 << 15,  1 << 14, 2048, 200,
                                256 << 10,    16 << 20, 8 << 20, 0.3};
/* Under an emulator, only to show that every loop runs. */
static const effort token = {1, 16, 256, 64, 2, 64 << 10, 256 << 10, 64 << 10, 0};

typedef struct {
    effort size;
    int cores;
    char *operands; /* size.l3_bytes of random numbers */
    void **chain;   /* as many bytes of nodes, in one random cycle */
    char *slices;   /* size.core_bytes for each core */
    tile_loop *loop;
    sheet over;
} bench;

static double median_of(double (*sample)(const bench *), const bench *with) {
    double samples[MOST_SAMPLES];
    sample(with);
    for (size_t i = 0; i < with->size.samples; i++) {
        samples[i] = sample(with);
    }
    return stats_summarize(samples, with->size.samples).median;
}

static sheet dense(char *data, size_t bytes) { return (sheet){data, bytes, LINE, LINE}; }

/* The clock that the work just before has left. */
static double hertz_now(const bench *with) {
    const double start = stopwatch_now();
    loop_chain(with->size.chain);
    return LOOP_CHAIN_CYCLES * (double)with->size.chain / (stopwatch_now() - start);
}

static double sample_cycles(const bench *with) {
    const size_t turns = 1 + with->size.instructions / with->loop(&with->over, 1);
    const double start = stopwatch_now();
    const size_t count = with->loop(&with->over, turns);
    const double seconds = stopwatch_now() - start;
    return seconds * hertz_now(with) / (double)count;
}

static double cycles_of(bench *with, tile_loop *loop, sheet over) {
    with->loop = loop;
    with->over = over;
    return median_of(sample_cycles, with);
}

static double sample_clock_ghz(const bench *with) {
    const sheet over = dense(with->operands, L1_BYTES);
    double sum = 0;
#pragma omp parallel reduction(+ : sum)
    {
        loop_products_and_vectors(&over, with->size.instructions);
        sum = hertz_now(with);
    }
    return sum / with->cores * 1e-9;
}

static void measure_core(bench *with, figures *found) {
    const sheet near = dense(with->operands, L1_BYTES);
    const sheet even = {with->operands, with->size.l2_bytes, TILE, TILE};
    const sheet odd = {with->operands, with->size.l2_bytes, TILE + LINE, TILE};
    for (const double end = stopwatch_now() + with->size.warm_seconds; stopwatch_now() < end;) {
        sample_clock_ghz(with);
    }
    found->clock_ghz = median_of(sample_clock_ghz, with);
    found->product = cycles_of(with, loop_products, near);
    found->configure = cycles_of(with, loop_configure, near);
    found->l1_load = cycles_of(with, loop_loads, near);
    found->l1_stream = cycles_of(with, loop_streaming_loads, near);
    found->l2_load = cycles_of(with, loop_loads, odd);
    found->l2_even_load = cycles_of(with, loop_loads, even);
    found->l1_store = cycles_of(with, loop_stores, near);
    found->l2_store = cycles_of(with, loop_stores, odd);
}

static double read_gbs(char *data, size_t bytes) {
    const sheet over = dense(data, bytes);
    const double start = stopwatch_now();
    const size_t tiles = loop_loads(&over, 1);
    return (double)tiles * TILE / (stopwatch_now() - start) * 1e-9;
}

static double chase_ns(const bench *with, size_t hops) {
    const double start = stopwatch_now();
    loop_chase(with->chain, hops);
    return (stopwatch_now() - start) / (double)hops * 1e9;
}

static void flush(void *data, size_t bytes) { flush_regions(&(amx_region){data, bytes}, 1); }

static amx_region all_slices(const bench *with) {
    return (amx_region){with->slices, with->size.core_bytes * with->cores};
}

static char *own_slice(const bench *with) {
    return with->slices + with->size.core_bytes * omp_get_thread_num();
}

static double sample_l3_ns(const bench *with) {
    return chase_ns(with, with->size.l3_bytes / NODE_BYTES);
}

static double sample_memory_ns(const bench *with) {
    flush(with->chain, with->size.l3_bytes);
    return chase_ns(with, with->size.hops);
}

/* The chase ends well before the other cores have read their slices. */
static double sample_loaded_memory_ns(const bench *with) {
    double taken = 0;
    flush(with->chain, with->size.l3_bytes);
    flush(with->slices, all_slices(with).bytes);
#pragma omp parallel
    {
#pragma omp barrier
        if (omp_get_thread_num() == 0) {
            taken = chase_ns(with, with->size.hops);
        } else {
            read_gbs(own_slice(with), with->size.core_bytes);
        }
    }
    return taken;
}

static double sample_other_core_ns(const bench *with) {
#pragma omp parallel
    if (omp_get_thread_num() == with->cores / 2) {
        void **node = with->chain;
        for (size_t i = 0; i < with->size.hops; i++, node = *node) {
            *(void *volatile *)node = *node;
        }
    }
    return chase_ns(with, with->size.hops);
}

static double sample_l3_core_gbs(const bench *with) {
    return read_gbs(with->operands, with->size.l3_bytes);
}

static double sample_memory_core_gbs(const bench *with) {
    flush(with->operands, with->size.l3_bytes);
    return sample_l3_core_gbs(with);
}

/* A core's share of L3 may be smaller than its L2, so all read one buffer, from different ends. */
static double sample_l3_socket_gbs(const bench *with) {
    const size_t bytes = with->size.l3_bytes, unit = 4 * (size_t)TILE;
    double start = INFINITY, end = 0;
#pragma omp parallel reduction(min : start) reduction(max : end)
    {
        const size_t skip = bytes / unit * omp_get_thread_num() / with->cores * unit;
#pragma omp barrier
        start = stopwatch_now();
        read_gbs(with->operands + skip, bytes - skip);
        read_gbs(with->operands, skip);
        end = stopwatch_now();
    }
    return (double)bytes * with->cores / (end - start) * 1e-9;
}

/* The same loops as give a measured row its bandwidth. */
static double best_memory_socket_gbs(const bench *with) {
    double best = 0;
    for (size_t i = 0; read_loop_at(i) != NULL; i++) {
        best = fmax(best, bandwidth_sample(read_loop_at(i), all_slices(with)));
    }
    return best * 1e-9;
}

static double sample_region_us(const bench *with) {
    const double start = stopwatch_now();
    for (size_t i = 0; i < with->size.meetings; i++) {
#pragma omp parallel
        __asm__ volatile("" : : : "memory");
    }
    return (stopwatch_now() - start) / (double)with->size.meetings * 1e6;
}

static double sample_barrier_us(const bench *with) {
    const double start = stopwatch_now();
#pragma omp parallel
    for (size_t i = 1; i < with->size.meetings; i++) {
#pragma omp barrier
    }
    return (stopwatch_now() - start) / (double)with->size.meetings * 1e6;
}

static void measure_socket(const bench *with, figures *found) {
    found->l3_ns = median_of(sample_l3_ns, with);
    found->memory_ns = median_of(sample_memory_ns, with);
    found->l3_core_gbs = median_of(sample_l3_core_gbs, with);
    found->l3_socket_gbs = median_of(sample_l3_socket_gbs, with);
    found->memory_core_gbs = median_of(sample_memory_core_gbs, with);
    found->memory_socket_gbs = best_memory_socket_gbs(with);
    if (with->cores > 1) {
        found->other_core_ns = median_of(sample_other_core_ns, with);
        found->loaded_memory_ns = median_of(sample_loaded_memory_ns, with);
        found->region_us = median_of(sample_region_us, with);
        found->barrier_us = median_of(sample_barrier_us, with);
    }
}

static uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 32;
}

/* Numbers near 1 with random signs and fractions, since constant data draws less power. */
static void fill(char *data, size_t bytes) {
    uint64_t state = 1;
    for (size_t i = 0; i < bytes / sizeof(uint32_t); i++) {
        ((uint32_t *)data)[i] = 0x3f003f00U | (next_random(&state) & 0x80ff80ffU);
    }
}

/* Each node goes in after a random earlier one, so they stay one cycle. */
static void link_nodes(void **chain, size_t bytes) {
    const size_t apart = NODE_BYTES / sizeof *chain;
    uint64_t state = 1;
    chain[0] = chain;
    for (size_t i = 1; i < bytes / NODE_BYTES; i++) {
        void **earlier = chain + next_random(&state) % i * apart;
        chain[i * apart] = *earlier;
        *earlier = chain + i * apart;
    }
}

static bool measure(bench *with, figures *found, fault *why) {
    const size_t wanted = 2 * with->size.l3_bytes + all_slices(with).bytes;
    const size_t bytes = (wanted + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    char *memory = aligned_alloc(HUGE_PAGE, bytes);
    if (memory == NULL) {
        return refuse(why, "calibration needs %s of memory", label_bytes((double)bytes).text);
    }
    madvise(memory, bytes, MADV_HUGEPAGE);
    with->operands = memory;
    with->chain = (void **)(memory + with->size.l3_bytes);
    with->slices = memory + 2 * with->size.l3_bytes;
    fill(with->operands, with->size.l3_bytes);
    link_nodes(with->chain, with->size.l3_bytes);
#pragma omp parallel
    fill(own_slice(with), with->size.core_bytes);

    measure_core(with, found);
    measure_socket(with, found);
    free(memory);
    return true;
}

static int team_size(void) {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads;
}

bool calibrate_machine(int cores, size_t l3_bytes, timing_machine *out, fault *why) {
    const amx_cpu *cpu = amx_cpu_detect();
    const char *missing = amx_isa_missing(AMX_ISA_AMX);
    if (missing != NULL) {
        return refuse(why, "calibration needs AMX: %s", missing);
    }
    if (team_size() != cores) {
        return refuse(why, "calibration needs %d threads, but OpenMP starts %d", cores,
                      team_size());
    }
    const bool guest = host_is_guest();
    bench with = {.size = guest ? token : thorough, .cores = cores};
    figures found = {.brand = cpu->brand,
                     .cores = cores,
                     .l1_bytes = cpu->l1_bytes,
                     .l2_bytes = cpu->l2_bytes,
                     .l3_bytes = l3_bytes};
    return measure(&with, &found, why) && figures_to_machine(&found, out, why) &&
           (!guest || refuse(why, "an emulator's clock gives no figures of silicon"));
}

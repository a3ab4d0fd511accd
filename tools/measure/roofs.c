#include "tools/measure/roofs.h"

#include "tools/machine/stopwatch.h"
#include "tools/measure/bandwidth.h"
#include "tools/measure/stats.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

/* A burst fits between two interruptions; a sample outlasts a time slice, so a neighbour shows. */
#define BURST_SECONDS 1e-3
enum { BURSTS = 8, MOST_LOOPS = 16 };

typedef struct {
    peak_trial trials[MOST_LOOPS];
    size_t trial_count;
    const peak_trial *fastest;
    double best_rate;
    peak_sample *window;
    size_t window_count;
} unit_state;

struct roofs {
    host *machine;
    bool minimal;
    double nominal_ghz, region_seconds;
    unit_state units[UNIT_KINDS];
    roof_watch watch;

    void *buffer;
    size_t buffer_bytes;
    const read_loop *readers[2]; /* the fastest two */
    double first_bandwidth;
    double *bandwidths;
    size_t bandwidth_count;
};

const char *unit_name(unit_kind kind) { return kind == UNIT_BF16 ? "bf16" : "int8"; }

size_t roofs_bytes(int threads, bool minimal) {
    return minimal ? (size_t)256 << 10 : (size_t)(threads < 8 ? 8 : threads) * (8 << 20);
}

static peak_sample sample_trial(const roofs *limits, const peak_trial *trial) {
    return peak_take(trial->loop, trial->iterations, limits->minimal ? 2 : BURSTS,
                     &limits->machine->crew);
}

static void find_peak(roofs *limits, const amx_engine *engine, unit_kind kind) {
    unit_state *unit = &limits->units[kind];
    const amx_type type = kind == UNIT_BF16 ? AMX_BF16 : AMX_U8;
    const amx_peak_loop *loop;
    while (unit->trial_count < MOST_LOOPS &&
           (loop = amx_peak_loop_at(engine, type, unit->trial_count))) {
        unit->trials[unit->trial_count++] =
            (peak_trial){.loop = loop,
                         .iterations = limits->minimal ? 1 : peak_iterations(loop, BURST_SECONDS),
                         .nominal = nominal_rate_of(amx_cpu_detect(), loop)};
    }
    /* In turns, so that one bad moment cannot crown a slower loop. */
    for (int pass = 0; pass < (limits->minimal ? 1 : 3); pass++) {
        for (size_t i = 0; i < unit->trial_count; i++) {
            peak_trial *trial = &unit->trials[i];
            const peak_sample sample = sample_trial(limits, trial);
            if (sample.rate > trial->best.rate) {
                trial->best = sample;
            }
            if (!unit->fastest || sample.rate > unit->best_rate) {
                unit->fastest = trial;
                unit->best_rate = sample.rate;
            }
        }
    }
}

static double read_with(const roofs *limits, const read_loop *loop) {
    return bandwidth_sample(loop, (amx_region){limits->buffer, limits->buffer_bytes});
}

static double sample_bandwidth(const roofs *limits) {
    return fmax(read_with(limits, limits->readers[0]), read_with(limits, limits->readers[1]));
}

static void find_bandwidth(roofs *limits) {
    const amx_allocator pages = pages_allocator(&limits->machine->pages);
    limits->buffer_bytes = roofs_bytes(limits->machine->crew.threads, limits->minimal);
    limits->buffer = must(pages.allocate(pages.context, limits->buffer_bytes));
    /* Unwritten pages would all be the kernel's one page of zeros. */
    uint64_t *words = limits->buffer;
#pragma omp parallel for
    for (size_t i = 0; i < limits->buffer_bytes / sizeof *words; i++) {
        words[i] = i * 0x9e3779b97f4a7c15U;
    }
    double rates[2] = {-1, -1};
    const read_loop *loop;
    for (size_t i = 0; (loop = read_loop_at(i)); i++) {
        const double rate = fmax(read_with(limits, loop), read_with(limits, loop));
        const size_t slower = rates[0] < rates[1] ? 0 : 1;
        if (rate > rates[slower]) {
            rates[slower] = rate;
            limits->readers[slower] = loop;
        }
    }
    double samples[] = {fmax(rates[0], rates[1]), sample_bandwidth(limits),
                        sample_bandwidth(limits)};
    limits->first_bandwidth = stats_summarize(samples, COUNT_OF(samples)).median;
}

static double region_seconds(bool minimal) {
    double seconds[101];
    const double begun = stopwatch_now();
    size_t count = 0;
    /* Threads that share a CPU can take a time slice each. */
    while (count < (minimal ? 3 : COUNT_OF(seconds)) && (!count || stopwatch_now() - begun < 0.1)) {
        const double start = stopwatch_now();
#pragma omp parallel
        {
            /* Compilers drop a region that is really empty. */
            __asm__ volatile("");
        }
        seconds[count++] = stopwatch_now() - start;
    }
    return stats_summarize(seconds, count).median;
}

roofs *roofs_find(host *machine, const amx_engine *engine, bool minimal) {
    roofs *limits = must_allocate(1, sizeof *limits);
    limits->machine = machine;
    limits->minimal = minimal;
    limits->nominal_ghz = nominal_clock_of(amx_cpu_detect()).ghz;
    /* This comes first, and brings idle cores up to speed for the peak loops. */
    find_bandwidth(limits);
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        find_peak(limits, engine, kind);
    }
    limits->region_seconds = region_seconds(minimal);
    return limits;
}

void roofs_destroy(roofs *limits) {
    if (!limits) {
        return;
    }
    const amx_allocator pages = pages_allocator(&limits->machine->pages);
    pages.release(pages.context, limits->buffer, limits->buffer_bytes);
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        free(limits->units[kind].window);
    }
    free(limits->bandwidths);
    free(limits);
}

const peak_trial *roofs_trial_at(const roofs *limits, unit_kind kind, size_t index) {
    return index < limits->units[kind].trial_count ? &limits->units[kind].trials[index] : NULL;
}

void roofs_open_window(roofs *limits, roof_watch watch) {
    limits->watch = watch;
    limits->bandwidth_count = 0;
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        limits->units[kind].window_count = 0;
    }
}

void roofs_sample(roofs *limits) {
    if (limits->watch.bandwidth) {
        limits->bandwidths = must_grow(limits->bandwidths, limits->bandwidth_count, sizeof(double));
        limits->bandwidths[limits->bandwidth_count++] = sample_bandwidth(limits);
    }
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        unit_state *unit = &limits->units[kind];
        if (limits->watch.unit[kind] && unit->fastest) {
            const peak_sample sample = sample_trial(limits, unit->fastest);
            unit->window = must_grow(unit->window, unit->window_count, sizeof sample);
            unit->window[unit->window_count++] = sample;
            unit->best_rate = fmax(unit->best_rate, sample.rate);
        }
    }
}

roof_reading roofs_of_one_thread(const roofs *limits, roof_reading of_team) {
    const team one = {.threads = 1, .cores = 1, .core = &(int){0}};
    omp_set_num_threads(1);
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        const peak_trial *fastest = limits->units[kind].fastest;
        if (fastest) {
            const int bursts = limits->minimal ? 2 : 4 * BURSTS;
            /* Alone it is no slower than in the team, so a lower figure is a neighbour's doing. */
            of_team.unit[kind].rate =
                fmax(peak_take(fastest->loop, fastest->iterations, bursts, &one).rate,
                     of_team.unit[kind].rate / limits->machine->crew.cores);
        }
    }
    omp_set_num_threads(limits->machine->crew.threads);
    return of_team;
}

double roofs_cache_bandwidth(const roofs *limits, size_t bytes) {
    const amx_region part = {limits->buffer,
                             bytes < limits->buffer_bytes ? bytes : limits->buffer_bytes};
    double best = 0;
    for (int pass = 0; pass < (limits->minimal ? 2 : 100); pass++) {
        best = fmax(best, bandwidth_of(read_loop_at(0), part));
    }
    return best;
}

unit_roof roof_from_samples(const peak_trial *trial, const peak_sample *samples, size_t count,
                            int cores, double nominal_ghz, double best_rate) {
    const double per_ghz = 1e9 * trial->nominal.ops_per_cycle * cores;
    unit_roof roof = {.instruction = trial->loop->instruction,
                      .nominal_rate = per_ghz * nominal_ghz,
                      .nominal_assumed = trial->nominal.assumed};
    double *clocks = must_allocate(count, sizeof *clocks);
    for (size_t i = 0; i < count; i++) {
        roof.rate = fmax(roof.rate, samples[i].rate);
        clocks[i] = samples[i].clock_ghz;
    }
    roof.clock_ghz = stats_summarize(clocks, count).median;
    free(clocks);

    size_t poor = 0;
    for (size_t i = 0; i < count; i++) {
        poor += samples[i].evenness < 0.8 || samples[i].rate < 0.8 * best_rate;
    }
    /* A neighbour on the core's other thread slows every sample alike. Only the table shows it. */
    const bool slow = !roof.nominal_assumed && roof.rate < 0.7 * per_ghz * roof.clock_ghz;
    roof.contended = slow || 2 * poor > count;
    return roof;
}

roof_reading roofs_unknown(void) {
    roof_reading reading = {.bandwidth = NAN, .region_seconds = NAN};
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        reading.unit[kind] = (unit_roof){.rate = NAN, .nominal_rate = NAN, .clock_ghz = NAN};
    }
    return reading;
}

roof_reading roofs_read(const roofs *limits) {
    roof_reading reading = roofs_unknown();
    reading.bandwidth = limits->first_bandwidth;
    reading.region_seconds = limits->region_seconds;
    /* The median, like the times that it is set against: memory is shared, and drifts both ways. */
    if (limits->bandwidth_count) {
        reading.bandwidth = stats_summarize(limits->bandwidths, limits->bandwidth_count).median;
    }
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        const unit_state *unit = &limits->units[kind];
        if (unit->fastest) {
            const bool sampled = unit->window_count > 0;
            reading.unit[kind] =
                roof_from_samples(unit->fastest, sampled ? unit->window : &unit->fastest->best,
                                  sampled ? unit->window_count : 1, limits->machine->crew.cores,
                                  limits->nominal_ghz, unit->best_rate);
        }
    }
    return reading;
}

#include "tools/import/peaks.h"

#include "tools/timing/machine.h"

#include <math.h>

bool peaks_open(const session *now, log_peaks *peaks, fault *why) {
    const placement *where = &now->machine.where;
    team everyone = team_of(where, where->count);
    *peaks = (log_peaks){.unit = amx_engine_isa(now->engine),
                         .cores = everyone.cores,
                         .most_threads = hwloc_get_nbobjs_by_type(where->topology, HWLOC_OBJ_PU),
                         .usual_threads = where->default_threads,
                         .threads = (int)request_value(&now->asked, FLAG_THREADS, 0),
                         .clock_ghz = NAN,
                         .core_rate = {NAN, NAN, NAN, NAN}};
    team_free(&everyone);
    const char *name = now->asked.word[FLAG_TARGET];
    if (!name) {
        return true;
    }
    timing_machine xeon;
    timing_fault failure;
    if (!timing_machine_load(name, &xeon, &failure)) {
        return refuse(why, "--machine: %s", failure.message);
    }
    /* A BF16 product of two tiles; and two 512-bit multiply-adds a cycle. */
    const double tile_ops = 2 * 16 * 16 * 32, f32_ops = 64, hertz = 1e9 * xeon.clock_ghz;
    peaks->machine = label_of("%s", *xeon.name ? xeon.name : name);
    peaks->unit = AMX_ISA_AMX;
    peaks->cores = peaks->usual_threads = (int)xeon.cores;
    peaks->clock_ghz = xeon.clock_ghz;
    peaks->core_rate[COMPUTE_F32] = hertz * f32_ops;
    peaks->core_rate[COMPUTE_BF16] = hertz * tile_ops / xeon.product_cycles;
    peaks->core_rate[COMPUTE_INT8] = 2 * peaks->core_rate[COMPUTE_BF16];
    return true;
}

static void measure_type(const amx_engine *engine, compute_type compute, const team *crew,
                         log_peaks *peaks) {
    enum { PASSES = 3, BURSTS = 8 };
    const amx_type type = compute == COMPUTE_INT8 ? AMX_U8 : AMX_BF16;
    peak_sample best = {.rate = NAN};
    const amx_peak_loop *loop;
    for (size_t i = 0; (loop = amx_peak_loop_at(engine, type, i)); i++) {
        if (compute == COMPUTE_F32 && strstr(loop->instruction, "bf16")) {
            continue;
        }
        const size_t iterations = peak_iterations(loop, 1e-3);
        for (int pass = 0; pass < PASSES; pass++) {
            const peak_sample sample = peak_take(loop, iterations, BURSTS, crew);
            best = sample.rate <= best.rate ? best : sample;
        }
    }
    peaks->core_rate[compute] = best.rate / crew->cores;
    peaks->contended |= best.evenness < 0.8;
    peaks->clock_ghz = compute == COMPUTE_BF16 ? best.clock_ghz : peaks->clock_ghz;
}

void peaks_measure(session *now, int threads, log_peaks *peaks) {
    if (*peaks->machine.text || now->emulated) {
        return;
    }
    host_use_threads(&now->machine, threads < peaks->cores ? threads : peaks->cores);
    measure_type(now->engine, COMPUTE_BF16, &now->machine.crew, peaks);
    measure_type(now->engine, COMPUTE_INT8, &now->machine.crew, peaks);
    /* Tiles have no FP32 product. */
    const amx_engine_options options = {.isa = now->run.isa, .without_features = AMX_FEATURE_AMX};
    amx_engine *vectors;
    if (amx_engine_create(&options, &vectors) == AMX_OK) {
        measure_type(vectors, COMPUTE_F32, &now->machine.crew, peaks);
        amx_engine_destroy(vectors);
    }
}

const char *peaks_misfit(const log_peaks *peaks, const tally *sum) {
    if (*peaks->machine.text) {
        return NULL;
    }
    if (sum->best_unit == LOG_AMX && peaks->unit != AMX_ISA_AMX) {
        return "the log's machine had AMX, and the peak here has not";
    }
    if (sum->best_unit == LOG_AVX512 && peaks->unit > AMX_ISA_AVX512) {
        return "the log's machine had AVX-512, and the peak here has not";
    }
    if (!peaks->threads && sum->threads > peaks->most_threads) {
        return "the log's run had more threads than this machine";
    }
    return NULL;
}

int peaks_threads(const log_peaks *peaks, int logged) {
    return peaks->threads ? peaks->threads : logged ? logged : peaks->usual_threads;
}

int peaks_cores(const log_peaks *peaks, int threads) {
    /* Here, threads beyond the cores are known to share them. */
    const bool shared = !*peaks->machine.text && threads <= peaks->most_threads;
    return shared && threads > peaks->cores ? peaks->cores : threads;
}

text peaks_describe(const log_peaks *peaks, int logged) {
    text words = {0};
    if (*peaks->machine.text) {
        text_add(&words, "%s on paper, at %g GHz", peaks->machine.text, peaks->clock_ghz);
    } else {
        text_add(&words, "this machine's, measured now on %s", amx_isa_name(peaks->unit));
    }
    text_add(&words, ", for %s (%s)",
             label_count(peaks_cores(peaks, peaks_threads(peaks, logged)), "core").text,
             peaks->threads ? "from --threads"
             : logged       ? "from the log"
                            : "one socket: the log does not say, and --threads sets them");
    return words;
}

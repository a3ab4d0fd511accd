#include "tools/calibrate/calibrate.h"
#include "tools/cli/commands.h"
#include "tools/cli/profiling.h"
#include "tools/machine/threads.h"
#include "tools/report/views.h"

#include <stdlib.h>

static record *peak_record(const session *now, unit_kind kind, const peak_trial *trial) {
    const unit_roof roof = roofs_read(now->run.limits).unit[kind];
    const bool chosen = roof.rate == trial->best.rate;
    const double cycles = 1e9 * trial->best.clock_ghz * now->machine.crew.cores;
    record *out = record_new("peak");
    record_set_text(out, "compute", unit_name(kind));
    record_set_text(out, "instruction", trial->loop->instruction);
    record_set_text(out, "isa", amx_isa_name(trial->loop->isa));
    record_set_count(out, "threads", (unsigned)now->machine.crew.threads);
    record_set_number(out, "peak_gflops", trial->best.rate / 1e9);
    record_set_number(out, "clock_ghz", trial->best.clock_ghz);
    record_set_number(out, "ops_per_cycle", trial->best.rate / cycles);
    record_set_number(out, "nominal_ops_per_cycle", trial->nominal.ops_per_cycle);
    record_set_flag(out, "nominal_assumed", trial->nominal.assumed);
    record_set_flag(out, "chosen", chosen);
    record_set_flag(out, "contended", chosen && roof.contended);
    return out;
}

static bool calibrate(session *now, fault *why) {
    const flag_set allowed = FLAG_BIT(FLAG_CALIBRATE) | FLAG_BIT(FLAG_THREADS) |
                             FLAG_BIT(FLAG_CPUS) | FLAG_BIT(FLAG_MEM);
    if (!request_excludes(&now->asked, FLAG_CALIBRATE, ~allowed, why) ||
        !session_default_threads(now, why)) {
        return false;
    }
    const int threads = (int)request_value(&now->asked, FLAG_THREADS, 1);
    const team *crew = &now->machine.crew;
    if (!now->emulated) {
        threads_restart_bound(&now->machine.where, threads, now->argv);
    }
    host_use_threads(&now->machine, threads);
    if (crew->cores < threads || crew->sockets > 1) {
        return refuse(why, "--calibrate needs one thread a core, on one socket; use fewer threads");
    }
    timing_machine found;
    if (!calibrate_machine(threads, (size_t)crew->cache_bytes[CACHE_LEVELS - 1], &found, why)) {
        return false;
    }
    char *json = must(timing_machine_json(&found));
    if (fputs(json, stdout) == EOF || fflush(stdout) != 0) {
        say("cannot write to standard output");
        now->any_bad = true;
    }
    free(json);
    return true;
}

static bool run(session *now, fault *why) {
    if (now->asked.list[FLAG_THREADS].count > 1) {
        return refuse(why, "--threads: machine takes one number");
    }
    if (now->asked.word[FLAG_CALIBRATE]) {
        return calibrate(now, why);
    }
    profiling_use_counters(now);
    if (!session_default_threads(now, why) || !session_begin(now, why)) {
        return false;
    }
    for (unit_kind kind = 0; kind < UNIT_KINDS && now->run.mode == RUN_TIMED; kind++) {
        const peak_trial *trial;
        for (size_t i = 0; (trial = roofs_trial_at(now->run.limits, kind, i)); i++) {
            output_put(now->out, peak_record(now, kind, trial));
        }
    }
    return true;
}

const command command_machine = {
    .name = "machine",
    .summary = "What this CPU can do, and why",
    .details = "Shows the unit, the placement that a run would get, and the measured peaks, memory "
               "bandwidth and cost of a parallel region.",
    .examples = "\n--threads 1 --isa avx2\n-o jsonl\n--calibrate > my-xeon.json",
    .flags =
        FLAGS_OF_MACHINE | FLAGS_OF_OUTPUT | FLAG_BIT(FLAG_REHEARSE) | FLAG_BIT(FLAG_CALIBRATE),
    .layout = &view_machine,
    .run = run,
};

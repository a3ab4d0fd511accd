/* --dry-run: the cases, the memory and the time, from this machine's roofs. */
#include "tools/sweep/sweep.h"

#include <math.h>

/* Besides its cases, a job draws its data, works out a reference and samples the roofs. */
#define SECONDS_A_JOB 0.03
#define DRAWN_BYTES_A_SECOND 1e9
#define SAMPLING_SHARE 0.1

static void show(page *out, record *const *records, size_t count) {
    for (size_t i = 0; i < count; i++) {
        record *plan = records[i];
        const double seconds = record_number(plan, "seconds");
        page_line(out, "Cases", "%s, of which %s are to run", record_text(plan, "cases"),
                  record_text(plan, "to_run"));
        page_line(out, "Memory", "%s for the largest, of %s available",
                  label_bytes(record_number(plan, "memory_bytes")).text,
                  label_bytes(record_number(plan, "available_bytes")).text);
        if (record_number(plan, "too_large") > 0) {
            page_line(out, "", "%s cases do not fit, and will fail",
                      record_text(plan, "too_large"));
        }
        if (isfinite(seconds)) {
            page_line(out, "Time", "about %s, predicted from this machine's peak and bandwidth",
                      (seconds < 120    ? label_count(lround(ceil(seconds)), "second")
                       : seconds < 7200 ? label_count(lround(seconds / 60), "minute")
                                        : label_of("%.1f hours", seconds / 3600))
                          .text);
        } else {
            page_line(out, "Time", "unknown, since nothing is timed");
        }
        page_command(out, "Results", record_text(plan, "file"));
    }
}

static roof_reading for_team(roof_reading roofs, double share) {
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        roofs.unit[kind].rate *= share;
    }
    /* A few cores get much more than their share of the memory. */
    roofs.bandwidth *= sqrt(share);
    return roofs;
}

bool sweep_dry_run(sweep *self, fault *why) {
    static const view layout = {"sweep_plan", show};
    session *now = self->now;
    const int most_threads = grid_most_threads(&self->all);
    const bool timed = now->run.mode == RUN_TIMED;
    if (timed) {
        runner_use_threads(&now->run, most_threads);
    }
    const roof_reading roofs = timed ? roofs_read(now->run.limits) : roofs_unknown();
    size_t index = 0, to_run = 0, too_large = 0;
    double memory = 0, seconds = 0;
    for (const job *work = self->all.jobs; work < self->all.jobs + self->all.count; work++) {
        const roof_reading scaled = for_team(roofs, (double)work->threads / most_threads);
        double effort = 0;
        for (size_t i = 0; i < work->stage_count * work->rival_count; i++) {
            if (ledger_wants(self, index++)) {
                const job alone = job_case(work, i);
                const double bytes = runner_bytes(&now->run, &alone);
                const bool fits = bytes <= now->machine.memory.bytes;
                to_run++;
                too_large += !fits;
                memory = fmax(memory, bytes);
                effort += fits ? runner_effort(&now->run, &scaled, &alone) : 0;
            }
        }
        if (effort > 0) {
            seconds += (1 + SAMPLING_SHARE) * effort + SECONDS_A_JOB +
                       (double)llm_data_bytes(&work->problem) / DRAWN_BYTES_A_SECOND;
        }
    }
    record *plan = record_new(layout.row_type);
    record_set_count(plan, "cases", self->all.cases - ledger_count(self, ENTRY_ELSEWHERE));
    record_set_count(plan, "to_run", to_run);
    record_set_count(plan, "too_large", too_large);
    record_set_count(plan, "memory_bytes", (uint64_t)fmin(memory, 0x1p63));
    record_set_number(plan, "available_bytes", now->machine.memory.bytes);
    record_set_number(plan, "seconds", timed ? seconds : NAN);
    record_set_text(plan, "source", "predicted");
    record_set_text(plan, "file", text_of(&self->path));
    const size_t format = (size_t)request_value(&now->asked, FLAG_OUTPUT, 0);
    now->out = output_open(output_format_at(format), &layout, stdout, NULL, why);
    output_put(now->out, plan);
    return true;
}

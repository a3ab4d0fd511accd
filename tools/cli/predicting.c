#include "tools/cli/predicting.h"

#include "tools/cli/records.h"
#include "tools/machine/stopwatch.h"
#include "tools/validate/validate.h"

#include <math.h>

/* Every instruction is run a few times, even where few are timed: these are some minutes' worth. */
#define MOST_FLOPS 5e13
#define MOST_BYTES 64e9

bool predicting_accepts(const predicting *p, const job *work, fault *why) {
    const llm_work count =
        llm_count(&work->problem, work->problem.task == LLM_GEMM ? LLM_OP : LLM_TASK);
    if (work->threads > p->machine.cores) {
        return refuse(why, "%d threads: %s has %.0f cores; choose from 1 to that", work->threads,
                      p->machine.name, p->machine.cores);
    }
    if ((double)count.flops > MOST_FLOPS || (double)llm_data_bytes(&work->problem) > MOST_BYTES) {
        return refuse(
            why, "%s is past the %.0f TFLOP and %.0f GB that can be predicted; use smaller sizes",
            job_label(work).text, MOST_FLOPS / 1e12, MOST_BYTES / 1e9);
    }
    return true;
}

bool predicting_begin(predicting *p, const view *layout, fault *why) {
    session *now = p->now;
    const timing_machine *machine = &p->machine;
    const validation_error error = validation_shipped();
    now->layout = layout;
    if (!session_open_output(now, why)) {
        return false;
    }
    record *out = context_begin(now, "predicted");
    record_set_text(out, "machine", machine->name);
    record_set_text(out, "cpu", machine->description);
    record_set_text(out, "isa", amx_isa_name(AMX_ISA_AMX));
    record_set_count(out, "cores", (uint64_t)machine->cores);
    record_set_number(out, "clock_ghz", machine->clock_ghz);
    record_set_count(out, "l1_bytes", (uint64_t)(machine->l1_kib * 1024));
    record_set_count(out, "l2_bytes", (uint64_t)(machine->l2_kib * 1024));
    record_set_count(out, "l3_bytes", (uint64_t)(machine->l3_mib * 1024 * 1024));
    record_set_text(
        out, "pages",
        flag_info_of(FLAG_PAGES)->name_at(machine->page_kib > 4 ? PAGES_HUGE : PAGES_SMALL));
    record_set_text(out, "scale", now->asked.word[FLAG_SCALE]);
    record_set_flag(out, "stalls", now->asked.word[FLAG_STALLS]);
    record_set_count(out, "validation_rows", error.rows);
    record_set_number(out, "validation_error", error.median);
    record_set_number(out, "validation_within_15", error.within_15);
    output_put(now->out, out);
    now->bar = progress_start(stderr, stopwatch_now());
    return true;
}

bool predicting_proceed(predicting *p, const job *last, const job *next, double done) {
    const llm_problem *b = &next->problem, *a = last ? &last->problem : b;
    if (a->model != b->model || a->phase != b->phase || a->format != b->format ||
        (last && last->threads != next->threads)) {
        progress_hide(&p->now->bar);
        output_end_section(p->now->out);
    }
    progress_show(&p->now->bar, done,
                  label_of("%s %s", llm_format_label(b->format), llm_task_name(b->task)).text,
                  stopwatch_now());
    return output_wanted(p->now->out);
}

static void set_stalls(record *out, const prediction *figures, double cycles) {
    record_set_number(out, "cycles", cycles);
    record_set_number(out, "simulated", isnan(cycles) ? NAN : figures->simulated);
    record_set_number(out, "busy", figures->time.busy / cycles);
    for (timing_stall stall = 0; stall < TIMING_STALLS; stall++) {
        record_set_number(out, label_of("stall_%s", timing_stall_name(stall)).text,
                          figures->time.stalls[stall] / cycles);
    }
    text sites = {0};
    for (const stall_site *site = figures->sites; site < figures->sites + PREDICTION_SITES;
         site++) {
        if (site->cycles >= 0.0005 * cycles) {
            text_item(&sites, ", ", "%s %.1f%%", site->name.text, 100 * site->cycles / cycles);
        }
    }
    record_set_text(out, "stall_sites", text_of(&sites));
    text_free(&sites);
}

record *predicted_record(predicting *p, const predicted_case *found) {
    const outcome *result = &found->result;
    const int threads = result->work->threads;
    progress_hide(&p->now->bar);
    p->now->any_bad |= result->status >= CASE_WRONG;
    record *out = result_record(p->now, result);
    record_set_text(out, "isa", amx_isa_name(AMX_ISA_AMX));
    record_set_text(out, "source", "predicted");
    record_set_text(out, "fits_in",
                    predict_level_for(&p->machine, threads, (double)result->operand_bytes));
    record_set_flag(out, "noisy", false);
    record_set_text(out, "machine", p->machine.name);
    record_set_text(out, "what_if", NULL);
    record_set_number(out, "validation_error", validation_shipped().median);
    record_set_flag(out, "less_certain", threads > 1);
    set_stalls(out, &found->figures, result->status == CASE_OK ? found->figures.time.cycles : NAN);
    return out;
}

#include "tools/cli/explaining.h"

#include "tools/cli/records.h"

#include <math.h>

static record *result_of(const explaining *e, const trial *t) {
    /* One layer alone is a case of chain, or of predict. */
    const command *doing = e->now->doing;
    e->now->doing = e->model ? &command_predict : &command_chain;
    record *out = e->model ? predicted_record(e->model, &(predicted_case){t->result, t->figures})
                           : result_record(e->now, &t->result);
    e->now->doing = doing;
    return out;
}

static record *record_about(const char *type, record *task) {
    static const char *const fields[] = {
        "model",  "task",   "format",  "phase", "tokens", "context", "batch",   "provider", "label",
        "kernel", "params", "threads", "isa",   "cache",  "source",  "machine", "sparsity"};
    record *out = record_new(type);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        record_copy_field(out, task, fields[i]);
    }
    return out;
}

/* A rehearsal's figures are thrown away. */
static void set_figure(const explaining *e, record *out, const char *key, double value) {
    record_set_number(out, key, e->now->run.mode == RUN_REHEARSED ? NAN : value);
}

/* A prediction has no noise, so its error is the model's, and it gets no interval. */
static void set_summary(const explaining *e, record *out, const char *key, summary value) {
    set_figure(e, out, key, value.median);
    set_figure(e, out, label_of("%s_low", key).text, e->model ? NAN : value.low);
    set_figure(e, out, label_of("%s_high", key).text, e->model ? NAN : value.high);
}

static void put_losses(const explaining *e, const ladder *steps, record *task) {
    loss losses[CAUSES];
    ladder_losses(steps, record_number(task, "load_clock_ghz"), losses);
    for (cause which = 0; which < CAUSES; which++) {
        record *out = record_about("loss", task);
        record_set_text(out, "cause", cause_name(which));
        set_summary(e, out, "points", losses[which].points);
        set_figure(e, out, "seconds", losses[which].seconds.median);
        record_set_text(out, "experiment", losses[which].experiment);
        output_put(e->now->out, out);
    }
    const outcome *result = &steps->task->result;
    task_roof all[ROOFS];
    const roof_kind limit = explain_roofs(e->on, steps->task, losses, all);
    for (roof_kind kind = 0; kind < ROOFS; kind++) {
        record *out = record_about("roof", task);
        record_set_text(out, "roof", all[kind].name);
        set_figure(e, out, "seconds", all[kind].seconds);
        set_figure(e, out, "share", all[kind].seconds / result->seconds.median);
        set_figure(e, out, "rate", all[kind].rate / 1e9);
        record_set_flag(out, "limits", kind == limit && e->now->run.mode != RUN_REHEARSED);
        output_put(e->now->out, out);
    }
}

static void begin_part(const explaining *e, const char *what, double from, double to) {
    runner *run = &e->now->run;
    run->done = e->done + from * e->share;
    run->share = (to - from) * e->share;
    run->step = label_of("%s", what);
}

static void put_remedies(const explaining *e, const trial *whole, record *task, outcome *bad) {
    remedy all[MOST_REMEDIES];
    const size_t count = explain_remedies(e->on, whole, e->others, all, bad);
    for (const remedy *next = all; next < all + count; next++) {
        record *out = record_about("remedy", task);
        record_set_text(out, "remedy", next->words.text);
        set_summary(e, out, "gain", next->gain);
        record_set_flag(out, "applied", next->applied);
        record_set_text(out, "flags", next->flags.text);
        output_put(e->now->out, out);
    }
}

static void put_model(const explaining *e, const trial *block, record *task, outcome *bad) {
    double seconds[LLM_STEP_KINDS], total = 0;
    if (!explain_model(e->on, block, seconds, bad)) {
        return;
    }
    for (llm_step step = 0; step < LLM_STEP_KINDS; step++) {
        total += seconds[step];
    }
    for (llm_step step = 0; step < LLM_STEP_KINDS; step++) {
        if (seconds[step] > 0) {
            record *out = record_about("op_time", task);
            record_set_text(out, "task", NULL);
            record_set_text(out, "op", llm_step_name(step));
            set_figure(e, out, "seconds", seconds[step]);
            set_figure(e, out, "share", seconds[step] / total);
            output_put(e->now->out, out);
        }
    }
}

void explain_case(explaining *e, const job *work, bool cold, const rival *who) {
    session *now = e->now;
    const llm_problem *problem = &work->problem;
    const label name = label_of("%s %s %s", who->provider->name, llm_format_label(problem->format),
                                llm_task_name(problem->task));
    const bool causes_only = now->asked.word[FLAG_CAUSES_ONLY];
    begin_part(e, name.text, 0, causes_only ? 1 : 0.6);
    ladder *steps = ladder_climb(e->on, work, who, cold);
    record *task = result_of(e, steps->task);
    output_put(now->out, result_of(e, steps->kernel));
    output_put(now->out, result_of(e, steps->op));
    output_put(now->out, record_keep(task));

    outcome bad = {0};
    const trial *stopped = ladder_fault(steps);
    if (stopped) {
        outcome_mark(&bad, stopped->result.status, stopped->result.note);
    } else {
        put_losses(e, steps, task);
    }
    if (!stopped && !causes_only) {
        begin_part(e, name.text, 0.6, 0.9);
        put_remedies(e, steps->task, task, &bad);
        begin_part(e, name.text, 0.9, 1);
        if (problem->task == LLM_BLOCK && (e->model || who->provider->probe)) {
            put_model(e, steps->task, task, &bad);
        }
    }
    progress_hide(&now->bar);
    output_end_section(now->out);
    if (bad.status >= CASE_WRONG) {
        now->any_bad = true;
        say("%s: an experiment %s: %s", name.text,
            bad.status == CASE_WRONG ? "was wrong" : "failed", bad.note);
    }
    record_drop(task);
    ladder_free(steps);
}

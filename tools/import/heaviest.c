#include "tools/import/heaviest.h"

#include "tools/cli/commands.h"
#include "tools/cli/records.h"

#include <stdlib.h>

enum { USUAL_SHAPES = 5 };

/* False if the row is no product of a known shape. */
static bool shape_of(const log_row *row, const log_pass *pass, heavy_shape *shape) {
    const log_work *work = &row->work;
    const work_sizes sizes = sizes_of_work(work, pass);
    if (!sizes.m || strcmp(work->op, "convolution") == 0) {
        return false;
    }
    const uint64_t batch = work->batch ? work->batch : 1;
    const uint64_t apart = work->shared_weights ? 1 : batch;
    const llm_format *same = llm_format_find(strcmp(work->format, "f16") ? work->format : "fp16");
    const llm_format *format = same ? same : llm_format_find("bf16");
    text note = {0};
    if (!same) {
        text_add(&note, "bf16 stands in for the log's %s", *work->format ? work->format : "type");
    }
    if (apart > 1) {
        text_item(&note, "; ", "one product of a batch, with its share of the log's time");
    }
    *shape = (heavy_shape){job_shape(format, sizes.m * (batch / apart), sizes.n, sizes.k), row->ms,
                           row_seconds(row).median / (double)apart, label_of("%s", text_of(&note))};
    text_free(&note);
    return !llm_problem_fault(&shape->problem);
}

static void add_shape(heaviest *chosen, const heavy_shape *shape) {
    const llm_problem *a = &shape->problem;
    for (size_t i = 0; i < chosen->count; i++) {
        const llm_problem *b = &chosen->shapes[i].problem;
        if (a->m == b->m && a->n == b->n && a->k == b->k && a->format == b->format) {
            chosen->shapes[i].ms += shape->ms;
            return;
        }
    }
    chosen->shapes = must_grow(chosen->shapes, chosen->count, sizeof *shape);
    chosen->shapes[chosen->count++] = *shape;
}

static int heavier_first(const void *left, const void *right) {
    const double a = ((const heavy_shape *)left)->ms, b = ((const heavy_shape *)right)->ms;
    return (a < b) - (a > b);
}

bool heaviest_choose(session *now, const imported_log *logs, size_t log_count, const log_pass *pass,
                     heaviest *chosen, fault *why) {
    chosen->now = now;
    for (const imported_log *log = logs; log < logs + log_count; log++) {
        heavy_shape shape;
        for (size_t i = 0; i < log->sum.row_count; i++) {
            if (shape_of(&log->sum.rows[i], pass, &shape)) {
                add_shape(chosen, &shape);
            }
        }
    }
    if (!chosen->count) {
        return refuse(why, "--replay: no matmul has a known shape; for OpenVINO's counters, give "
                           "--model and --tokens");
    }
    qsort(chosen->shapes, chosen->count, sizeof *chosen->shapes, heavier_first);
    request *asked = &now->asked;
    const size_t wanted = (size_t)request_value(asked, FLAG_HEAVIEST, USUAL_SHAPES);
    chosen->count = wanted < chosen->count ? wanted : chosen->count;
    request_default(asked, FLAG_LAYER, "op");
    job pattern = {0};
    if (!session_compare(now, "default", &chosen->all, &pattern, why) ||
        !grid_stages(&chosen->all, asked, false, &pattern, why)) {
        return false;
    }
    pattern.threads = (int)request_value(asked, FLAG_THREADS, 1);
    for (size_t i = 0; i < chosen->count; i++) {
        pattern.problem = chosen->shapes[i].problem;
        if (!grid_add(&chosen->all, &pattern, why)) {
            return false;
        }
    }
    return session_has_memory(now, &chosen->all, 1, why);
}

static void report(void *context, const outcome *results, size_t count) {
    heaviest *chosen = context;
    session *now = chosen->now;
    const heavy_shape *shape = &chosen->shapes[chosen->done++];
    const bool fixed_columns =
        output_format_at((size_t)request_value(&now->asked, FLAG_OUTPUT, 0)) == &output_csv;
    for (size_t i = 0; i < count; i++) {
        outcome noted = results[i];
        outcome_add_note(&noted, shape->note.text);
        now->any_bad |= noted.status >= CASE_WRONG;
        record *measured = result_record(now, &noted);
        record_set_number(measured, "log_seconds", shape->log_seconds);
        output_put(now->out, fixed_columns ? log_result_from(measured) : record_keep(measured));
        record_drop(measured);
    }
}

void heaviest_run(heaviest *chosen) {
    session *now = chosen->now;
    runner_use_threads(&now->run, chosen->all.jobs->threads);
    output_put(now->out, context_record(now));
    /* A row's `repro` is that of a plain shape, on this machine. */
    const command *doing = now->doing;
    now->doing = &command_gemm;
    now->asked.word[FLAG_TARGET] = NULL;
    now->run.hooks = (run_hooks){.report = report, .context = chosen};
    runner_run(&now->run, chosen->all.jobs, chosen->all.count);
    now->doing = doing;
}

void heaviest_free(heaviest *chosen) {
    grid_free(&chosen->all);
    free(chosen->shapes);
}

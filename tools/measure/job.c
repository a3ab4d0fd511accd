#include "tools/measure/job.h"

#include <math.h>
#include <stdio.h>

const char *case_status_name(case_status status) {
    static const char *const names[] = {"ok", "unsupported", "wrong", "failed", "timeout"};
    return names[status];
}

llm_problem job_shape(const llm_format *format, size_t m, size_t n, size_t k) {
    return (llm_problem){
        .task = LLM_GEMM, .format = format, .tokens = 1, .batch = 1, .m = m, .n = n, .k = k};
}

label job_label(const job *work) {
    const llm_problem *problem = &work->problem;
    if (!problem->model) {
        return label_of("%s %zu x %zu x %zu", llm_format_label(problem->format), problem->m,
                        problem->n, problem->k);
    }
    return label_of("%s %s %s (tokens %zu, context %zu, batch %zu)", problem->model->name,
                    llm_format_label(problem->format), llm_task_name(problem->task),
                    problem->tokens, problem->context, problem->batch);
}

job job_case(const job *work, size_t index) {
    job alone = *work;
    alone.stages += index / work->rival_count;
    alone.rivals += index % work->rival_count;
    alone.stage_count = alone.rival_count = 1;
    return alone;
}

bool job_follows(const job *work, const job *next) {
    const llm_problem *p = &work->problem, *q = &next->problem;
    return p->task != q->task && p->model == q->model && p->format == q->format &&
           p->phase == q->phase && p->tokens == q->tokens && p->context == q->context &&
           p->batch == q->batch && work->threads == next->threads && work->stages == next->stages &&
           work->rivals == next->rivals;
}

bool job_is_sum(const job *work, stage at) { return llm_is_sum(&work->problem, at.layer); }

bool rival_same(const rival *a, const rival *b) {
    bool same = a->provider == b->provider && a->kernel == b->kernel && a->without == b->without &&
                a->param_count == b->param_count;
    for (size_t i = 0; same && i < a->param_count; i++) {
        same = a->params[i].name == b->params[i].name && a->params[i].value == b->params[i].value;
    }
    return same;
}

llm_setup rival_setup(const rival *who, llm_setup shared) {
    shared.kernel = who->kernel;
    shared.params = who->params;
    shared.param_count = who->param_count;
    return shared;
}

outcome outcome_new(const job *work, stage at, const rival *who) {
    outcome result = {.work = work,
                      .who = who,
                      .at = at,
                      .error = NAN,
                      .tolerance = NAN,
                      .model_difference = NAN,
                      .seconds = {NAN, NAN, NAN},
                      .setup_seconds = NAN,
                      .roofs = roofs_unknown()};
    if (!job_is_sum(work, at)) {
        result.count = llm_count(&work->problem, at.layer);
        result.operand_bytes = result.count.bytes;
        result.calls = 1;
    }
    llm_phrase note;
    if (!job_is_sum(work, at) && llm_unsupported(&work->problem, at.layer, &note)) {
        result.status = CASE_UNSUPPORTED;
    } else {
        note = llm_caveat(&work->problem, at.layer);
    }
    snprintf(result.note, sizeof result.note, "%s", note.text);
    return result;
}

/* Adds to a list in a fixed buffer those of `items` that it lacks. */
static void add_items(char *list, size_t size, const char *separator, const char *items) {
    text all = {0};
    text_add(&all, "%s", list);
    text_items_once(&all, separator, items);
    snprintf(list, size, "%s", text_of(&all));
    text_free(&all);
}

/* Adds the first word of each implementation: the rest, its blocking, differs for every shape. */
static void add_names(char *list, size_t size, const char *impl) {
    static const char plus[] = " + ";
    while (*impl) {
        add_items(list, size, plus, label_of("%.*s", (int)strcspn(impl, " "), impl).text);
        const char *next = strstr(impl, plus);
        impl = next ? next + strlen(plus) : "";
    }
}

void outcome_add_note(outcome *result, const char *note) {
    add_items(result->note, sizeof result->note, "; ", note);
}

void outcome_mark(outcome *result, case_status status, const char *note) {
    if (status > result->status) {
        result->status = status;
    }
    if (result->status != CASE_OK) {
        result->seconds = (summary){NAN, NAN, NAN};
        result->samples = 0;
    }
    outcome_add_note(result, note);
}

outcome outcome_repeated(const outcome *call) {
    const double repeats = llm_repeats(&call->work->problem);
    outcome all = *call;
    all.count = llm_repeated(&call->work->problem, call->count);
    all.seconds.median *= repeats;
    all.seconds.low *= repeats;
    all.seconds.high *= repeats;
    return all;
}

void outcome_add_part(outcome *sum, const outcome *call) {
    const outcome all = outcome_repeated(call), *part = &all;
    if (sum->calls++ == 0) {
        sum->seconds = (summary){0, 0, 0};
        sum->setup_seconds = 0;
        sum->samples = part->samples;
        sum->counted = part->counted;
    } else {
        counters_add(&sum->counted, &part->counted);
    }
    sum->count.flops += part->count.flops;
    sum->count.int8_flops += part->count.int8_flops;
    sum->count.bytes += part->count.bytes;
    sum->seconds.median += part->seconds.median;
    sum->seconds.low += part->seconds.low;
    sum->seconds.high += part->seconds.high;
    sum->setup_seconds += part->setup_seconds;
    sum->samples = part->samples < sum->samples ? part->samples : sum->samples;
    sum->operand_bytes =
        part->operand_bytes > sum->operand_bytes ? part->operand_bytes : sum->operand_bytes;
    sum->error = fmax(sum->error, part->error);
    sum->tolerance = fmax(sum->tolerance, part->tolerance);
    sum->missed_amx |= part->missed_amx;
    add_names(sum->impl, sizeof sum->impl, part->impl);
    add_items(sum->kernel, sizeof sum->kernel, "+", part->kernel);
    text_items_once(&sum->benchdnn.problems, LLM_BENCHDNN_NEXT, text_of(&part->benchdnn.problems));
    sum->benchdnn.isa_cap = part->benchdnn.isa_cap;
    sum->benchdnn.omitted_steps += part->benchdnn.omitted_steps;
    outcome_mark(sum, part->status, part->note);
}

score outcome_score(const outcome *result) {
    const double flops = (double)result->count.flops, seconds = result->seconds.median;
    const double shares[UNIT_KINDS] = {
        [UNIT_BF16] = (double)(result->count.flops - result->count.int8_flops),
        [UNIT_INT8] = (double)result->count.int8_flops,
    };
    score figures = {.clock_ghz = NAN};
    double at_peak = 0, at_nominal = 0, largest = 0;
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        const unit_roof *roof = &result->roofs.unit[kind];
        if (shares[kind] == 0) {
            continue;
        }
        at_peak += shares[kind] / roof->rate;
        at_nominal += shares[kind] / roof->nominal_rate;
        figures.nominal_assumed |= roof->nominal_assumed;
        figures.contended |= roof->contended;
        if (roof->instruction) {
            add_items(figures.instruction.text, sizeof figures.instruction.text, " + ",
                      roof->instruction);
        }
        if (shares[kind] > largest) {
            largest = shares[kind];
            figures.clock_ghz = roof->clock_ghz;
        }
    }
    figures.peak = flops / at_peak;
    figures.nominal_peak = flops / at_nominal;
    figures.mfu = at_peak / seconds;
    figures.mfu_nominal = at_nominal / seconds;
    figures.bandwidth_share = (double)result->count.bytes / seconds / result->roofs.bandwidth;
    /* Work that beats the peak shows that the peak loop was held back. */
    figures.contended |= figures.mfu > 1;
    figures.noisy = stats_noisy(result->seconds);
    figures.region_bound = result->work->threads > 1 &&
                           (double)result->calls * result->roofs.region_seconds > 0.25 * seconds;
    return figures;
}

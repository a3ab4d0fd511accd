#include "tools/tune/shapes.h"

/* The library packs heads, and gate with up, in whole panels of this many columns. */
enum { PANEL_COLUMNS = 32 };

static size_t round_up_to(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

static bool same_shape(const tune_shape *a, const tune_shape *b) {
    const llm_problem *p = &a->work.problem, *q = &b->work.problem;
    return a->work.threads == b->work.threads && a->at.layer == b->at.layer && p->task == q->task &&
           p->m == q->m && p->n == q->n && p->k == q->k && p->model == q->model &&
           p->tokens == q->tokens && p->context == q->context && p->batch == q->batch &&
           (p->format == q->format || p->task != LLM_GEMM);
}

static void add(tune_shapes *list, tune_shape shape) {
    for (size_t i = 0; i < list->count; i++) {
        if (same_shape(&list->items[i], &shape)) {
            return;
        }
    }
    list->items = must_grow(list->items, list->count, sizeof shape);
    list->items[list->count++] = shape;
}

/* As the native provider joins them. One that is taken into another is left with no columns. */
static void fuse(llm_gemm *gemms, size_t count, const llm_model *model) {
    for (size_t i = 0; i < count; i++) {
        llm_gemm *first = &gemms[i];
        if (first->weight == LLM_W_Q || first->weight == LLM_W_K || first->weight == LLM_W_V) {
            first->n = first->n / model->head_dim * round_up_to(model->head_dim, PANEL_COLUMNS);
        }
    }
    for (size_t i = 0; i < count; i++) {
        llm_gemm *first = &gemms[i];
        if (first->weight == LLM_W_Q && i + 2 < count) {
            first->name = "qkv";
            first->n += first[1].n + first[2].n;
            first[1].n = first[2].n = 0;
        } else if (first->weight == LLM_W_GATE && i + 1 < count) {
            first->name = "gate_up";
            first->n = round_up_to(2 * first->n, PANEL_COLUMNS);
            first[1].n = 0;
        }
    }
}

static void add_problem(tune_shapes *list, const llm_problem *problem, int threads, stage at) {
    llm_phrase why;
    if (llm_unsupported(problem, at.layer, &why)) {
        return;
    }
    llm_model model;
    const llm_problem plain = llm_lowered(problem, &model);
    tune_shape shape = {.origin = *problem, .work.threads = threads};
    llm_gemm gemms[LLM_MAX_GEMMS];
    const size_t count = llm_gemms(&plain, gemms);
    if (at.layer == LLM_TASK) {
        fuse(gemms, count, plain.model);
    }
    shape.at = (stage){at.layer == LLM_KERNEL ? LLM_KERNEL : LLM_OP, at.cold};
    for (const llm_gemm *gemm = gemms; gemm < gemms + count; gemm++) {
        shape.name = gemm->name;
        shape.work.problem = job_shape(problem->format, gemm->m, gemm->n, gemm->k);
        if (gemm->n) {
            add(list, shape);
        }
    }
    /* Attention has one entry for all layers, which is chosen with the softmax. */
    if (plain.task == LLM_SDPA) {
        shape.name = llm_task_name(problem->task);
        shape.at.layer = LLM_TASK;
        shape.work.problem = *problem;
        add(list, shape);
    }
}

static void add_stage(tune_shapes *list, const job *work, stage at) {
    const bool is_block = work->problem.task == LLM_BLOCK, is_sum = job_is_sum(work, at);
    if (!is_sum) {
        add_problem(list, &work->problem, work->threads, at);
    }
    llm_problem part = work->problem;
    for (part.task = 0; is_block && part.task < LLM_BLOCK; part.task++) {
        const bool attends = part.task == LLM_SDPA || part.task == LLM_SDPA_WINDOW;
        if ((is_sum || attends) && llm_includes(&work->problem, part.task)) {
            add_problem(list, &part, work->threads, at);
        }
    }
}

tune_shapes tune_shapes_of(const grid *all) {
    tune_shapes list = {0};
    for (const job *work = all->jobs; work < all->jobs + all->count; work++) {
        /* Where layers share an entry, the first to come decides: the nearest to real use. */
        for (size_t i = work->stage_count; i-- > 0;) {
            add_stage(&list, work, work->stages[i]);
        }
    }
    for (tune_shape *shape = list.items; shape < list.items + list.count; shape++) {
        shape->work.stages = &shape->at;
        shape->work.stage_count = 1;
    }
    return list;
}

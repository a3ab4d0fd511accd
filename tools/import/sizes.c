#include "tools/import/sizes.h"

#include <math.h>

static work_sizes unknown(const char *why) { return (work_sizes){.note = why}; }

static llm_problem problem_of(const log_pass *pass, llm_task task) {
    return (llm_problem){.model = pass->model,
                         .task = task,
                         .format = llm_format_find("bf16"),
                         .tokens = pass->tokens,
                         .context = pass->context,
                         .batch = pass->batch};
}

/* 0 if the problem is unsound. */
static uint64_t flops_of(const log_pass *pass, llm_task task) {
    const llm_problem problem = problem_of(pass, task);
    return llm_problem_fault(&problem) ? 0 : llm_count(&problem, LLM_TASK).flops;
}

static double flops_in_layers(const log_pass *pass, llm_task task) {
    return (double)llm_task_layers(pass->model, task) * (double)flops_of(pass, task);
}

/* A token a pass multiplies as much as all the tokens in one pass do, but for the head. */
static work_sizes size_model(const log_work *work, const llm_model *model) {
    const log_pass pass = {model, work->tokens + work->generated, work->context, 1};
    double layers = 0;
    for (llm_task task = 0; task < LLM_BLOCK; task++) {
        layers += flops_in_layers(&pass, task);
    }
    const double attention =
        flops_in_layers(&pass, LLM_SDPA) + flops_in_layers(&pass, LLM_SDPA_WINDOW);
    const double head = flops_in_layers(&pass, LLM_LM_HEAD);
    const double flops = layers + head * (double)(work->generated + (work->tokens > 0));
    if (layers == 0 || flops > 1e19) {
        return unknown("this model's passes cannot be counted");
    }
    /* Embeddings may be stored once or twice, and most experts are idle. */
    const double used = (layers - attention) / (double)pass.tokens / 2 + head / 2;
    const double stated = (double)work->parameters;
    if (stated > 0 &&
        (stated < 0.95 * used || (!model->experts.count && stated > 1.05 * (used + head / 2)))) {
        return unknown("--model has another number of parameters than the log's model");
    }
    return (work_sizes){
        .flops = (uint64_t)flops, .attention_flops = (uint64_t)attention, .from_model = true};
}

#define W(name) (1U << LLM_W_##name)

static work_sizes size_layer(const log_work *work, const log_pass *pass) {
    static const struct {
        const char *role;
        unsigned weights;
    } roles[] = {
        {"q_proj", W(Q)},       {"k_proj", W(K)},
        {"v_proj", W(V)},       {"qkv_proj", W(Q) | W(K) | W(V)},
        {"o_proj", W(O)},       {"gate_proj", W(GATE)},
        {"up_proj", W(UP)},     {"gate_up_proj", W(GATE) | W(UP)},
        {"down_proj", W(DOWN)}, {"mlp", W(GATE) | W(UP) | W(DOWN)},
        {"lm_head", W(HEAD)},
    };
    const llm_kind kind = llm_kind_of(pass->model);
    if (kind != LLM_DENSE && kind != LLM_ENCODER) {
        return unknown("only a dense model's layers can be told by their names");
    }
    if (strcmp(work->name, "sdpa") == 0) {
        return (work_sizes){.flops = flops_of(pass, LLM_SDPA), .from_model = true};
    }
    unsigned weights = 0;
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        weights |= strcmp(work->name, roles[i].role) == 0 ? roles[i].weights : 0;
    }
    if (!weights) {
        return unknown(strstr(work->name, "...")
                           ? "-pc cuts names short, which -report_type does not"
                           : "a layer's name is not that of a part of a decoder, such as q_proj");
    }
    /* As it is exported, a model gives every token's logits. */
    const bool is_head = weights == W(HEAD);
    const log_pass each = {pass->model, 1, 0, pass->batch * pass->tokens};
    const llm_problem problem =
        is_head ? problem_of(&each, LLM_LM_HEAD) : problem_of(pass, LLM_BLOCK);
    if (llm_problem_fault(&problem)) {
        return unknown(llm_problem_fault(&problem));
    }
    work_sizes out = {.from_model = true,
                      .note = is_head && pass->tokens > 1 ? "counts every token's logits" : NULL};
    llm_gemm gemms[LLM_MAX_GEMMS];
    const size_t count = llm_gemms(&problem, gemms);
    for (const llm_gemm *gemm = gemms; gemm < gemms + count; gemm++) {
        if (weights & 1U << gemm->weight) {
            out.flops += 2 * (uint64_t)gemm->m * gemm->n * gemm->k;
            out.m = gemm->m;
            out.n += gemm->n;
            out.k = gemm->k;
        }
    }
    if (weights & W(DOWN) && weights & W(UP)) {
        out.m = out.n = out.k = 0;
    }
    return out;
}

work_sizes sizes_of_work(const log_work *work, const log_pass *pass) {
    if (work_flops(work)) {
        return (work_sizes){.flops = work_flops(work), .m = work->m, .n = work->n, .k = work->k};
    }
    if (work->kind != WORK_MODEL && !*work->name) {
        return unknown("a shape is set at run time, or cannot be read");
    }
    if (!pass->model) {
        return unknown(work->kind == WORK_MODEL
                           ? "the log has no shapes; --model supplies them"
                           : "the log has no shapes; --model and --tokens supply them");
    }
    if (work->kind == WORK_MODEL) {
        return size_model(work, pass->model);
    }
    return pass->tokens ? size_layer(work, pass)
                        : unknown("the log does not say how many tokens ran; give --tokens");
}

#include "tools/cli/commands.h"
#include "tools/cli/records.h"
#include "tools/report/views.h"

static record *model_record(const llm_model *model) {
    record *out = record_new("model");
    record_set_text(out, "model", model->name);
    record_set_text(out, "kind", llm_kind_name(llm_kind_of(model)));
    record_set_count(out, "layers", model->layers);
    record_set_count(out, "hidden", model->hidden);
    record_set_count(out, "heads", model->heads);
    record_set_count(out, "kv_heads", model->kv_heads);
    record_set_count(out, "head_dim", model->head_dim);
    record_set_count(out, "intermediate", model->intermediate);
    record_set_flag(out, "gated", model->gated);
    record_set_count(out, "vocab", model->vocab);
    /* llm_model describes dense models, which have no experts. */
    record_set_count(out, "experts", 0);
    record_set_count(out, "active_experts", 0);
    record_set_count(out, "expert_intermediate", 0);
    return out;
}

static record *task_record(const llm_problem *problem) {
    llm_gemm gemms[LLM_MAX_GEMMS];
    text shapes = {0};
    for (size_t i = 0, count = llm_gemms(problem, gemms); i < count; i++) {
        text_item(&shapes, ", ", "%zux%zux%zu", gemms[i].m, gemms[i].n, gemms[i].k);
    }
    const llm_work work = llm_count(problem, LLM_TASK);
    record *out = record_new("task");
    record_set_problem(out, problem);
    record_set_text(out, "gemms", text_of(&shapes));
    record_set_count(out, "flops", work.flops);
    record_set_count(out, "bytes", work.bytes);
    record_set_text(out, "summary", llm_task_summary(problem->model, problem->task).text);
    text_free(&shapes);
    return out;
}

static bool run(session *now, fault *why) {
    request *asked = &now->asked;
    request_default(asked, FLAG_MODEL, llm_model_at(0)->name);
    request_default(asked, FLAG_TASK, "all");
    request_default(asked, FLAG_PHASE, "prefill");
    request_default(asked, FLAG_FORMAT, "bf16");
    request_default(asked, FLAG_THREADS, "1");

    /* Nothing runs, but each job counts as a case, so that the grid's limit holds. */
    const job pattern = {.stage_count = 1, .rival_count = 1};
    grid all = {0};
    const bool ok =
        grid_add_tasks(&all, asked, usual_sizes, pattern, why) && session_open_output(now, why);
    for (size_t i = 0; ok && i < all.count; i++) {
        const llm_problem *problem = &all.jobs[i].problem;
        if (i == 0 || problem->model != all.jobs[i - 1].problem.model) {
            output_put(now->out, model_record(problem->model));
        }
        output_put(now->out, task_record(problem));
    }
    grid_free(&all);
    return ok;
}

const command command_tasks = {
    .name = "tasks",
    .summary = "A model's tasks, with their shapes, FLOPs and bytes",
    .details = "By default: llama-3.2-1b, prefill of 512 tokens, bf16. Nothing is run. The traffic "
               "is the least that the task layer's stored formats allow.",
    .examples = "\n--model qwen2.5-7b --phase decode --format woi4",
    .flags = FLAGS_OF_TASKS | FLAG_BIT(FLAG_FORMAT) | FLAGS_OF_LISTING,
    .layout = &view_tasks,
    .run = run,
};

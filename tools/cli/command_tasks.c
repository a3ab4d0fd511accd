#include "tools/cli/commands.h"
#include "tools/cli/records.h"
#include "tools/report/views.h"

static record *model_record(const llm_model *model) {
    const bool has_mlp = model->intermediate || model->experts.count;
    const size_t inner = model->ssm.inner ? model->ssm.inner : model->mixer.out;
    record *out = record_new("model");
    record_set_text(out, "model", model->name);
    record_set_text(out, "model_type", model->type);
    record_set_text(out, "kind", llm_kind_name(llm_kind_of(model)));
    record_set_count(out, "layers", model->layers);
    record_set_count(out, "hidden", model->hidden);
    record_set_size(out, "heads", model->heads);
    record_set_size(out, "kv_heads", model->kv_heads);
    record_set_size(out, "head_dim", model->head_dim);
    record_set_size(out, "intermediate", model->heads ? model->intermediate : inner);
    if (has_mlp) {
        record_set_flag(out, "gated", model->gated);
    } else {
        record_set_text(out, "gated", NULL);
    }
    record_set_size(out, "vocab", model->vocab);
    record_set_size(out, "experts", model->experts.count);
    record_set_size(out, "active_experts", model->experts.active);
    record_set_size(out, "expert_intermediate", model->experts.intermediate);
    record_set_size(out, "window", model->window);
    record_set_text(out, "left_out", model->left_out);
    return out;
}

static record *task_record(const llm_problem *problem) {
    llm_gemm gemms[LLM_MAX_GEMMS];
    text shapes = {0};
    for (size_t i = 0, count = llm_gemms(problem, gemms); i < count; i++) {
        text_item(&shapes, ", ", "%zux%zux%zu", gemms[i].m, gemms[i].n, gemms[i].k);
    }
    const llm_work work = llm_repeated(problem, llm_count(problem, LLM_TASK));
    llm_phrase note = llm_caveat(problem, LLM_OP);
    const bool unsupported =
        !llm_is_sum(problem, LLM_TASK) && llm_unsupported(problem, LLM_TASK, &note);
    record *out = record_new("task");
    record_set_problem(out, problem);
    record_set_text(out, "gemms", text_of(&shapes));
    record_set_count(out, "layers", llm_task_layers(problem->model, problem->task));
    record_set_text(out, "status", unsupported ? "unsupported" : "ok");
    record_set_text(out, "note", note.text);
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
    .examples = "\n--model qwen2.5-7b --phase decode --format woi4\n"
                "--model path/to/config.json\n--model path/to/folder --sizes type=llama,kv_heads=8",
    .flags = FLAGS_OF_TASKS | FLAG_BIT(FLAG_FORMAT) | FLAGS_OF_LISTING,
    .layout = &view_tasks,
    .run = run,
};

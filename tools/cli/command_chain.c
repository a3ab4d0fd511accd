#include "tools/cli/commands.h"
#include "tools/report/views.h"

bool chain_jobs(session *now, grid *all, fault *why) {
    static const phase_sizes rehearsal_sizes[2] = {
        [LLM_PREFILL] = {8, 0, 1}, [LLM_DECODE] = {1, 8, 1}};
    request *asked = &now->asked;
    const bool full = asked->word[FLAG_FULL], rehearsal = asked->word[FLAG_REHEARSE];
    request_default(asked, FLAG_MODEL, rehearsal ? "tiny" : llm_model_at(0)->name);
    if (!asked->list[FLAG_TASK].count) {
        for (llm_task task = 0; task <= (full ? LLM_LM_HEAD : LLM_BLOCK); task++) {
            numbers_add(&asked->list[FLAG_TASK], task);
        }
    }
    request_default(asked, FLAG_PHASE, full ? "all" : "prefill");
    request_default(asked, FLAG_LAYER, "all");
    grid_default_formats(asked);

    job pattern = {0};
    return session_compare(now, "default", all, &pattern, why) &&
           grid_stages(all, asked, true, &pattern, why) &&
           grid_add_tasks(all, asked, rehearsal ? rehearsal_sizes : usual_sizes, pattern, why);
}

static bool run(session *now, fault *why) {
    grid all = {0};
    const bool ok = chain_jobs(now, &all, why) && session_run(now, &all, true, why);
    grid_free(&all);
    return ok;
}

const command command_chain = {
    .name = "chain",
    .summary = "MFU of each task at the kernel, op and task layers, for each provider",
    .details = "By default: llama-3.2-1b, prefill of 512 tokens, the main formats, every task but "
               "lm_head, native beside onednn, one thread for each core of one socket, and 0.2 "
               "seconds a case. Decode has a context of 512. The speed-up is the first provider's "
               "over each other one.",
    .examples = "\n"
                "--task mlp --format bf16 --tokens '32-2048*2'\n"
                "--phase decode --layer op --batch 1,8 --threads 1\n"
                "--full --out results.jsonl\n"
                "--isa model --model tiny --tokens 32",
    .flags = FLAGS_OF_TASKS | FLAGS_OF_CASES | FLAGS_OF_MACHINE | FLAGS_OF_TIMING |
             FLAGS_OF_PROFILING | FLAGS_OF_OUTPUT | FLAGS_OF_ISOLATION | FLAG_BIT(FLAG_FULL),
    .layout = &view_results,
    .run = run,
};

#include "tools/cli/check_cases.h"
#include "tools/cli/check_watch.h"
#include "tools/cli/commands.h"
#include "tools/report/views.h"

static bool run(session *now, fault *why) {
    now->run.mode = RUN_CHECKED;
    now->run.guard_pages = true;
    now->run.against_model = now->asked.word[FLAG_AGAINST_MODEL];
    if (now->run.against_model && amx_engine_isa(now->engine) != AMX_ISA_AMX) {
        const char *reason = amx_isa_missing(AMX_ISA_AMX);
        return refuse(why, "--against-model needs AMX: %s", reason ? reason : "--isa rules it out");
    }
    grid all = {0};
    check_watch_start(now);
    const bool ok = check_cases(now, &all, why) && session_run(now, &all, false, why);
    check_watch_stop(now);
    grid_free(&all);
    return ok;
}

const command command_check = {
    .name = "check",
    .summary = "Is every kernel right, and free of tile hazards?",
    .details = "Runs every variant within --isa, in every format, on seeded odd shapes and on the "
               "tiny model's tasks, with one and two threads and buffers that end at guard pages. "
               "Give a size to check only shapes, or a task's flag to check only tasks. With --isa "
               "model, the AMX variants run on any CPU, and hazards are named by source line.",
    .examples = "\n"
                "--isa model\n"
                "--isa model --kernel amx-2x2 --format bf16 --m 1-33 --n 17 --k 31,33\n"
                "--provider onednn --task sdpa --seed 7",
    .flags = FLAGS_OF_TASKS | FLAGS_OF_SHAPES | FLAGS_OF_CASES | FLAGS_OF_MACHINE |
             FLAGS_OF_OUTPUT | FLAGS_OF_ISOLATION | FLAG_BIT(FLAG_AGAINST_MODEL),
    .layout = &view_check,
    .run = run,
};

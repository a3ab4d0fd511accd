#include "tools/cli/commands.h"
#include "tools/report/views.h"

bool gemm_jobs(session *now, grid *all, fault *why) {
    request *asked = &now->asked;
    const bool rehearsal = asked->word[FLAG_REHEARSE];
    request_default(asked, FLAG_M, rehearsal ? "32" : "512");
    request_default(asked, FLAG_N, rehearsal ? "64" : "2048");
    request_default(asked, FLAG_K, rehearsal ? "64" : "2048");
    request_default(asked, FLAG_FORMAT, "bf16,a8w8");
    request_default(asked, FLAG_LAYER, "kernel");

    job pattern = {0};
    return session_compare(now, "all", all, &pattern, why) &&
           grid_stages(all, asked, false, &pattern, why) &&
           grid_add_shapes(all, asked, pattern, why);
}

static bool run(session *now, fault *why) {
    grid all = {0};
    const bool ok = gemm_jobs(now, &all, why) && session_run(now, &all, true, why);
    grid_free(&all);
    return ok;
}

const command command_gemm = {
    .name = "gemm",
    .summary = "MFU of plain shapes: the kernel variants beside oneDNN",
    .details = "By default: 512 x 2048 x 2048, bf16 and a8w8, the kernel layer, and every variant "
               "of the unit. There is no task layer. The speed-up is over the first peer.",
    .examples = "--m 512 --n 2048 --k 2048\n"
                "--m '1,32-512*2' --n 8192 --k 2048 --layer op --kernel default\n"
                "--shapes shapes.csv --kernel default\n"
                "--format bf16 --kernel default --set prefetch=0,8,16 -o csv",
    .flags = FLAGS_OF_SHAPES | FLAGS_OF_CASES | FLAGS_OF_MACHINE | FLAGS_OF_TIMING |
             FLAGS_OF_PROFILING | FLAGS_OF_OUTPUT | FLAGS_OF_ISOLATION,
    .layout = &view_results,
    .run = run,
};

/* amx-mfu-trace: the predict command, fed by traces. tools/emulator/predict.py starts it. */
#include "tools/cli/predicting.h"
#include "tools/trace/from_trace.h"

#include <stdlib.h>

static bool run(session *now, fault *why) {
    const char *timeout = getenv("AMX_MFU_TIMEOUT");
    recorder source = {.command = getenv("AMX_MFU_GUEST"),
                       .folder = getenv("AMX_MFU_TRACES"),
                       .timeout = timeout ? strtod(timeout, NULL) : 0};
    if (!source.command || !source.folder || !(source.timeout > 0)) {
        return refuse(why, "this program is run by tools/emulate predict");
    }
    now->machine.guest = true;
    if (!now->asked.word[FLAG_PROVIDER]) {
        now->asked.word[FLAG_PROVIDER] = now->asked.word[FLAG_FULL] ? "all" : "native,onednn";
        request_default(&now->asked, FLAG_PROVIDER, now->asked.word[FLAG_PROVIDER]);
    }
    predict_traces_from(&source);
    const bool ok = predict_run(now, predict_from_trace, why);
    predict_traces_from(NULL);
    recorder_close(&source);
    return ok;
}

int main(int argc, char **argv) {
    command traced = command_predict;
    traced.details =
        "Under tools/emulate, it records the machine code that each provider runs on "
        "the emulated Xeon, and gives that to the timing model. By default it compares "
        "native with onednn. See docs/tracing.md.";
    traced.examples = "--task proj_q --format bf16 --threads 1\n"
                      "--machine xeon-8480 --m 512 --n 2048 --k 2048 --kernel default --stalls";
    /* The first would need other code, and the second needs no trace. */
    traced.flags &= ~(FLAG_BIT(FLAG_WHAT_IF) | FLAG_BIT(FLAG_VALIDATE) | FLAG_BIT(FLAG_TIMEOUT));
    traced.run = run;
    return cli_run(&traced, argv, argv + (argc > 0));
}

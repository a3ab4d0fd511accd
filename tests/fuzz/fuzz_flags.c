/* Any text, as --shard, --alpha or --scale, gives values within their bounds; or one line that says
 * why not. */
#include "tests/fuzz/fuzz.h"
#include "tools/cli/predicting.h"
#include "tools/cli/providers.h"
#include "tools/infer/order.h"
#include "tools/sweep/sweep.h"

#include <math.h>
#include <string.h>

const char *const fuzz_pieces[] = {
    "0", "1", "1/4", "off", "fitted=", "cores=", "l2_kib=", ".5", "nan", "99999999999999999999",
    ",", "/", "-",   "\n",  NULL};
size_t fuzz_accepted;

/* No providers: oneDNN needs a newer C++ library than the one that libFuzzer brings. */
const llm_provider *provider_at(size_t index) { return (void)index, NULL; }
const char *provider_warning(size_t index) { return (void)index, NULL; }

static bool was_taken(bool taken, const char *name, const fault *why) {
    require(taken ||
            (strncmp(why->message, name, strlen(name)) == 0 && !strpbrk(why->message, "\r\n")));
    fuzz_accepted += taken;
    return taken;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *words = must(strndup((const char *)data, size));
    session now = {.asked.word = {[FLAG_SHARD] = words, [FLAG_SCALE] = words}};
    fault why = {""};

    sweep part = {.now = &now};
    if (was_taken(shard_parse(&part, &why), "--shard: ", &why)) {
        require(part.shard >= 0 && part.shard < part.shards);
    }

    order asked = {0};
    if (was_taken(order_read_alphas(&asked, words, &why), "--alpha: ", &why)) {
        require(asked.alpha_count >= 1 && asked.alpha_count <= MOST_ALPHAS);
        for (size_t i = 0; i < asked.alpha_count; i++) {
            require(isnan(asked.alphas[i]) || (asked.alphas[i] >= 0 && asked.alphas[i] <= 1));
        }
    }

    timing_machine machine;
    if (was_taken(predicting_load_machine(&now.asked, &machine, &why), "--scale: ", &why)) {
        require(machine.cores >= 1 && isfinite(machine.clock_ghz));
    }
    free(words);
    return 0;
}

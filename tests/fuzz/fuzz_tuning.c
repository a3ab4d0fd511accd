/* Any text gives entries with which a plan computes the right product, or one line that says why
 * not. The text comes once as it is, and once under this CPU's name. */
#include "tests/fuzz/fuzz.h"
#include "tools/report/text.h"

#include <amx/amx.h>
#include <stdio.h>

enum { M = 7, N = 40, K = 70 };

const char *const fuzz_pieces[] = {
    "matmul isa=generic threads=1 weights=bf16 n=64 k=70 m=7 : ",
    "\nattention isa=amx threads=2 keys=9 : br=4",
    "amx-tuning 1\n",
    "amx-tuning 2",
    "\ncpu other\n",
    " kernel=generic",
    " kernel=amx-l1",
    " kc=1",
    " mc=3",
    " nc=1048576",
    " split_k=64",
    " fuse_epilogue=0",
    "9",
    "=",
    "#",
    "\r\n",
    "\xff\xfe",
    NULL,
};
size_t fuzz_accepted;

static void multiply(const amx_tuning *tuning) {
    static amx_bf16 ones[N * K], sums[M * N];
    for (size_t i = 0; i < COUNT_OF(ones); i++) {
        ones[i] = amx_bf16_from_float(1);
    }
    memset(sums, 0, sizeof sums);
    amx_engine *engine;
    amx_weights *weights;
    amx_matmul *plan;
    const amx_engine_options options = {.isa = AMX_ISA_GENERIC, .threads = 1, .tuning = tuning};
    const amx_plain_weights plain = {.n = N, .k = K, .values = ones};
    require(amx_engine_create(&options, &engine) == AMX_OK &&
            amx_weights_pack(engine, &plain, &weights) == AMX_OK &&
            amx_matmul_create(engine, weights, M, AMX_BF16, &plan) == AMX_OK &&
            amx_matmul_run(plan, &(amx_input){.data = ones}, weights, &(amx_output){.data = sums},
                           NULL) == AMX_OK);
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        require(amx_bf16_to_float(sums[i]) == K);
    }
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
    amx_engine_destroy(engine);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char head[256];
    const size_t length =
        (size_t)snprintf(head, sizeof head, "amx-tuning 1\ncpu %s\n", amx_tuning_cpu());
    char *file = must_allocate(length + size, 1);
    memcpy(file, head, length);
    if (size) {
        memcpy(file + length, data, size);
    }
    for (size_t skipped = 0; skipped <= length; skipped += length) {
        amx_tuning *tuning;
        if (amx_tuning_parse(file + skipped, length + size - skipped, &tuning) == AMX_OK) {
            const char *note = amx_tuning_note(tuning);
            require(!note || !strpbrk(note, "\x1b\r\n"));
            if (!skipped && size && memchr(data, ':', size)) {
                multiply(tuning);
            }
            fuzz_accepted++;
        } else {
            require(!tuning && *amx_last_error() && !strpbrk(amx_last_error(), "\x1b\r\n"));
        }
        amx_tuning_destroy(tuning);
    }
    free(file);
    return 0;
}

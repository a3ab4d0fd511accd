/* Any bytes give totals that add up, with every line accounted for; or one line that says why not.
 */
#include "tests/fuzz/fuzz.h"
#include "tools/import/log.h"

#include <math.h>
#include <string.h>

const char *const fuzz_pieces[] = {
    "onednn_verbose,v1,primitive,exec,cpu,matmul,ref:any,undef,src:bf16 wei:u4,,,2x3:3x4,0.5",
    "dnnl_verbose,exec,cpu,inner_product,gemm:jit,undef,src_f32,,,mb2ic3oc4,",
    "onednn_verbose,info,cpu,runtime:OpenMP,nthr:",
    "layerName;execStatus;layerType;execType;realTime (ms)\n",
    "a;EXECUTED;MatMul;jit_bf16;1",
    "a EXECUTED layerType: Gemm realTime: 0:00:01 cpu: 1 execType: ",
    "{\"n_prompt\":4,\"avg_ns\":9,\"model_type\":\"a Q4_0\"}",
    "{\"node_type\":\"a\",\"status\":\"EXECUTED\",\"real_time\":",
    "99999999999",
    "}",
    "\n]\n",
    ",",
    "\"",
    "\n",
    "\r",
    "\xff\xfe",
    NULL,
};
size_t fuzz_accepted;

static void check(const imported_log *log) {
    const tally *sum = &log->sum;
    uint64_t lines = 0, calls = 0;
    for (line_verdict verdict = 0; verdict < LINE_VERDICTS; verdict++) {
        require(log->lines_that_are[verdict] <= log->lines);
        lines += log->lines_that_are[verdict];
    }
    for (size_t i = 0; i < sum->op_count; i++) {
        calls += sum->ops[i].calls;
    }
    require(lines == log->lines && calls == sum->calls && isfinite(sum->ms) && sum->ms >= 0);
    for (size_t i = 0; i < sum->row_count; i++) {
        require(row_seconds(&sum->rows[i]).median >= 0 &&
                !strpbrk(sum->rows[i].work.impl, "\x1b\n"));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *stream = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!stream) {
        return 0;
    }
    imported_log log;
    fault why = {""};
    if (log_read(stream, NULL, &log, &why)) {
        check(&log);
        tally_free(&log.sum);
        fuzz_accepted++;
    } else {
        require(why.message[0] != '\0' && strpbrk(why.message, "\r\n") == NULL);
    }
    fclose(stream);
    return 0;
}

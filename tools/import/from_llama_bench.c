/* llama.cpp's llama-bench, with -o json or -o jsonl: one object a test. */
#include "tools/import/importer.h"

#include <math.h>
#include <string.h>

/* A missing count is 0. False if it is anything but a whole number up to `most`. */
static bool read_count(record *test, const char *key, uint64_t most, uint64_t *count) {
    const char *at = record_text(test, key);
    *count = scan_count(&at);
    /* A data frame writes 512 back as 512.0. */
    at += *at == '.' ? 1 + strspn(at + 1, "0") : 0;
    return !*at && *count <= most;
}

/* A model's type ends with that of its weights, as in "llama 1B Q4_K - Medium". ggml multiplies
 * quantised weights by activations that it quantises to 8 bits. */
static void read_weights(const char *type, log_work *work) {
    static const struct {
        const char *mark;
        compute_type compute;
    } kinds[] = {{" BF16", COMPUTE_BF16}, {" F16", COMPUTE_BF16}, {" F32", COMPUTE_F32},
                 {" Q", COMPUTE_INT8},    {" IQ", COMPUTE_INT8},  {" TQ", COMPUTE_INT8},
                 {" MXFP4", COMPUTE_INT8}};
    for (size_t i = 0; i < COUNT_OF(kinds) && !work->compute; i++) {
        const char *at = strstr(type, kinds[i].mark);
        if (at) {
            KEEP(work->format, at + 1, strcspn(at + 1, " "));
            work->compute = kinds[i].compute;
        }
    }
    for (char *at = work->format; *at; at++) {
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    }
}

static bool used_gpu(record *test) {
    static const char *const gpus[] = {"CUDA", "ROCm",   "HIP",  "Metal", "MTL",    "Vulkan",
                                       "SYCL", "OpenCL", "CANN", "MUSA",  "Kompute"};
    /* Older builds have a flag for each, named in lower case. */
    static const char *const flags[] = {"cuda", "metal", "vulkan", "sycl", "opencl", "kompute"};
    bool has_one = false;
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        has_one |= strstr(record_text(test, "backends"), gpus[i]) != NULL;
    }
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        has_one |= record_flag(test, flags[i]);
    }
    return has_one && record_number(test, "n_gpu_layers") != 0;
}

static line_verdict read_test(tally *sum, record *test) {
    log_work work;
    memset(&work, 0, sizeof work);
    uint64_t threads;
    if (!read_count(test, "n_prompt", INT32_MAX, &work.tokens) ||
        !read_count(test, "n_gen", INT32_MAX, &work.generated) ||
        !read_count(test, "n_depth", INT32_MAX, &work.context) ||
        !read_count(test, "n_threads", INT32_MAX, &threads)) {
        return LINE_DAMAGED;
    }
    read_count(test, "model_n_params", UINT64_MAX, &work.parameters);
    const double tokens = (double)(work.tokens + work.generated);
    const double ns = record_number(test, "avg_ns");
    const double ms = isnan(ns) ? 1e3 * tokens / record_number(test, "avg_ts") : ns / 1e6;
    if (!(ms > 0 && ms < 1e11) || tokens == 0) {
        return LINE_DAMAGED;
    }
    work.kind = WORK_MODEL;
    work.unit = used_gpu(test) ? RAN_OFF_CPU : RAN_UNTOLD;
    work.threads = sum->threads = threads_from(threads);
    KEEP(work.op,
         !work.generated ? "prefill"
         : work.tokens   ? "prefill+decode"
                         : "decode",
         SIZE_MAX);
    KEEP(work.name, record_text(test, "model_type"), SIZE_MAX);
    read_weights(work.name, &work);
    /* Tests that differ in these settings must not share a row. */
    const label settings =
        label_of("%.16s b=%s ub=%s fa=%s kv=%s/%s ngl=%s", record_text(test, "backends"),
                 record_text(test, "n_batch"), record_text(test, "n_ubatch"),
                 record_text(test, "flash_attn"), record_text(test, "type_k"),
                 record_text(test, "type_v"), record_text(test, "n_gpu_layers"));
    KEEP(work.impl, settings.text + (*settings.text == ' '), SIZE_MAX);
    KEEP(sum->version, record_text(test, "build_commit"), SIZE_MAX);
    KEEP(sum->cpu, record_text(test, "cpu_info"), SIZE_MAX);
    for (size_t end = strlen(sum->cpu); end && sum->cpu[end - 1] == ' '; end--) {
        sum->cpu[end - 1] = '\0';
    }
    tally_add(sum, &work, ms);
    return LINE_USED;
}

const importer importer_llama_bench = {
    .name = "llama-bench",
    .provider = "llama.cpp",
    .advice = "run llama-bench with -o json or -o jsonl",
    .object = read_test,
    .key = "\"n_prompt\"",
};

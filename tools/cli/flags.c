#include "tools/cli/flags.h"

#include "tools/cli/providers.h"
#include "tools/predict/what_if.h"
#include "tools/report/output.h"

enum { MOST_SIZE = INT32_MAX, MOST_THREADS = 1024 };

static const char *model_at(size_t index) {
    return llm_model_at(index) ? llm_model_at(index)->name : NULL;
}

static const char *task_at(size_t index) {
    return index < LLM_GEMM ? llm_task_name((llm_task)index) : NULL;
}

static const char *phase_at(size_t index) { return llm_phase_name((llm_phase)index); }

static const char *format_at(size_t index) {
    return llm_format_at(index) ? llm_format_at(index)->name : NULL;
}

static const char *layer_at(size_t index) { return llm_layer_name((llm_layer)index); }

static const char *provider_name_at(size_t index) {
    return provider_at(index) ? provider_at(index)->name : NULL;
}

static const char *kernel_at(size_t index) {
    if (index < KERNEL_FIRST_SCAN) {
        return index == KERNEL_DEFAULT ? "default" : "all";
    }
    _Static_assert(KERNEL_FIRST_SCAN + AMX_SCAN_NAIVE + 1 == KERNEL_FIRST_VARIANT, "one for each");
    if (index < KERNEL_FIRST_VARIANT) {
        return amx_scan_variant_name((amx_scan_variant)(index - KERNEL_FIRST_SCAN));
    }
    const amx_kernel_info *variant = amx_kernel_at(index - KERNEL_FIRST_VARIANT);
    return variant ? variant->name : NULL;
}

static const char *cache_at(size_t index) {
    return index == CACHE_HOT ? "hot" : index == CACHE_COLD ? "cold" : NULL;
}

static const char *pages_at(size_t index) {
    return index == PAGES_HUGE ? "thp" : index == PAGES_SMALL ? "4k" : NULL;
}

static const char *isa_at(size_t index) { return amx_isa_name((amx_isa)index); }

static const char *output_at(size_t index) {
    return output_format_at(index) ? output_format_at(index)->name : NULL;
}

static const char *what_if_name_at(size_t index) {
    return what_if_at(index) ? what_if_at(index)->name : NULL;
}

#define NAMES(choices) .kind = TAKES_NAMES, .name_at = (choices)
#define NAME(choices) .kind = TAKES_NAME, .name_at = (choices)
#define NUMBERS(from, to) .kind = TAKES_NUMBERS, .lowest = (from), .highest = (to)

#define DECLARE(...) __VA_ARGS__;
#include "tools/cli/tables.def"

static const flag_info flags[FLAG_COUNT] = {
    [FLAG_TARGET] = {"--machine", "NAME|FILE", "A built-in machine, or a file that describes one",
                     .kind = TAKES_WORD},
    [FLAG_SCALE] = {"--scale", "NAME=FACTOR",
                    "Multiply a number of the machine; `fitted` is all the fitted ones",
                    .kind = TAKES_WORD},
    [FLAG_WHAT_IF] = {"--what-if", "[NAMES]", "Rank changes to the hardware, all by default",
                      NAMES(what_if_name_at), .bare = "all"},
    [FLAG_STALLS] = {"--stalls", "", "Show where the matrix unit waited, and why, for every case",
                     .kind = TAKES_NOTHING},
    [FLAG_UNSAMPLED] = {"--unsampled", "", "Time every instruction of a big case",
                        .kind = TAKES_NOTHING},
    [FLAG_AGAINST] = {"--against", "FILE", "Predict the measured cases in a file of results",
                      .kind = TAKES_WORD},
    [FLAG_VALIDATE] = {"--validate", "[FILE]",
                       "Predict the published points, or those in a CSV file", .kind = TAKES_WORD,
                       .bare = ""},
    [FLAG_CALIBRATE] = {"--calibrate", "",
                        "Measure this Xeon, and print its machine file for predict",
                        .kind = TAKES_NOTHING},
    [FLAG_MODEL] = {"--model", "NAMES", "Models: a config.json, a folder with one, or",
                    NAMES(model_at) MODEL_LEARNS},
    [FLAG_TASK] = {"--task", "NAMES", "Tasks", NAMES(task_at)},
    [FLAG_PHASE] = {"--phase", "NAMES", "Phases", NAMES(phase_at)},
    [FLAG_TOKENS] = {"--tokens", "NUMBERS", "New tokens in prefill; decode always takes one",
                     NUMBERS(1, MOST_SIZE)},
    [FLAG_CONTEXT] = {"--context", "NUMBERS", "Tokens already in the KV cache",
                      NUMBERS(0, MOST_SIZE)},
    [FLAG_BATCH] = {"--batch", "NUMBERS", "Sequences", NUMBERS(1, MOST_SIZE)},
    [FLAG_M] = {"--m", "NUMBERS", "Rows of activations", NUMBERS(1, MOST_SIZE)},
    [FLAG_N] = {"--n", "NUMBERS", "Output channels", NUMBERS(1, MOST_SIZE)},
    [FLAG_K] = {"--k", "NUMBERS", "Depth of each sum", NUMBERS(1, MOST_SIZE)},
    [FLAG_FORMAT] = {"--format", "NAMES", "Formats", NAMES(format_at)},
    [FLAG_LAYER] = {"--layer", "NAMES", "Layers", NAMES(layer_at)},
    [FLAG_PROVIDER] = {"--provider", "NAMES",
                       "Your own kernel (mine.c, mine.cpp, ./mine.so), or a name, which if given "
                       "twice shows the noise",
                       NAMES(provider_name_at) PROVIDER_LEARNS},
    [FLAG_KERNEL] = {"--kernel", "NAMES", "Variants that `amx-mfu kernels` lists, default or all",
                     NAMES(kernel_at)},
    [FLAG_SET] = {"--set", "NAME=NUMBERS", "A kernel parameter that `amx-mfu kernels` lists",
                  .kind = TAKES_SETTING},
    [FLAG_CACHE] = {"--cache", "NAMES", "Weights and KV cache, in place of the layer's own state",
                    NAMES(cache_at)},
    [FLAG_FULL] = {"--full", "", "Add decode, lm_head and every provider", .kind = TAKES_NOTHING},
    [FLAG_THREADS] = {"--threads", "NUMBERS", "Threads", NUMBERS(1, MOST_THREADS)},
    [FLAG_CPUS] = {"--cpus", "WHERE", "A list such as 0-7,16, or socket:N or numa:N",
                   .kind = TAKES_WORD},
    [FLAG_SMT] = {"--smt", "on|off", "Use every hardware thread of a core", .kind = TAKES_WORD},
    [FLAG_MEM] = {"--mem", "WHERE", "local (the threads' nodes), interleave or node:N",
                  .kind = TAKES_WORD},
    [FLAG_PAGES] = {"--pages", "NAME", "Page size", NAME(pages_at)},
    [FLAG_ISA] = {"--isa", "NAME", "A cap on every provider", NAME(isa_at)},
    [FLAG_TIME] = {"--time", "SECONDS", "Measuring time for each case", .kind = TAKES_WORD},
    [FLAG_SEED] = {"--seed", "NUMBER", "Seed of the random data", .kind = TAKES_NUMBER,
                   .highest = INT64_MAX},
    [FLAG_REHEARSE] = {"--rehearse", "", "Run the timing path briefly, and throw its figures away",
                       .kind = TAKES_NOTHING},
    [FLAG_CAUSES_ONLY] = {"--causes-only", "", "Try no changes, and leave out the whole model",
                          .kind = TAKES_NOTHING},
    [FLAG_COUNTERS] = {"--counters", "[EVENTS]",
                       "Read the hardware counters, and these events too: r02b7, page-faults ...",
                       .kind = TAKES_EVENTS, .bare = "default"},
    [FLAG_ITERATIONS] = {"--iterations", "NUMBER",
                         "For a profiler: call one case this often, and run nothing else",
                         .kind = TAKES_NUMBER, .lowest = 1, .highest = MOST_SIZE},
    [FLAG_BENCHDNN] = {"--benchdnn", "", "Show the benchdnn command of each oneDNN row",
                       .kind = TAKES_NOTHING},
    [FLAG_OUTPUT] = {"-o", "NAME", "Form of standard output", NAME(output_at)},
    [FLAG_OUT] = {"--out", "FILE", "Also append the records to a JSON Lines file",
                  .kind = TAKES_WORD},
    [FLAG_HTML] = {"--html", "PAGE", "Write a page of findings and figures, which needs no network",
                   .kind = TAKES_WORD},
    [FLAG_FIGURE] = {"--figure", "NAME",
                     "Write one figure to standard output as SVG; `list` names them",
                     .kind = TAKES_WORD},
#define FLAG(id, ...) [FLAG_##id] = {__VA_ARGS__},
#include "tools/cli/tables.def"
};

const flag_info *flag_info_of(flag which) { return &flags[which]; }

flag_set flags_with_companions(flag_set some) {
    flag_set all = some;
    for (flag which = 0; which < FLAG_COUNT; which++) {
        all |= flags[which].goes_with & some ? FLAG_BIT(which) : 0;
    }
    return all;
}

#include "llm_tasks/probe.h"

static const struct {
    const char *name;
    unsigned work;
} steps[LLM_STEP_KINDS] = {
    [LLM_STEP_MATMUL] = {"matmul", 0},
    [LLM_STEP_SDPA] = {"sdpa", 0},
    [LLM_STEP_SOFTMAX] = {"softmax", LLM_WORK_VECTOR},
    [LLM_STEP_REORDER] = {"reorder", LLM_WORK_LAYOUT},
    [LLM_STEP_ELEMENTWISE] = {"elementwise", LLM_WORK_POST_OPS},
    [LLM_STEP_NORM] = {"norm", LLM_WORK_VECTOR},
    [LLM_STEP_QUANTIZE] = {"quantize", LLM_WORK_VECTOR},
    [LLM_STEP_DEQUANTIZE] = {"dequantize", 0},
    [LLM_STEP_ROPE] = {"rope", LLM_WORK_VECTOR},
    [LLM_STEP_KV_CACHE] = {"kv_cache", LLM_WORK_KV_CACHE},
    [LLM_STEP_CONV] = {"conv", LLM_WORK_VECTOR},
    [LLM_STEP_SCAN] = {"scan", 0},
};

const char *llm_step_name(llm_step step) { return steps[step].name; }
unsigned llm_step_work(llm_step step) { return steps[step].work; }

void llm_lap(llm_laps *laps, llm_step step) {
    if (laps) {
        const double now = laps->now();
        laps->seconds[step] += now - laps->last;
        laps->last = now;
    }
}

/* Any bytes give a model whose tasks can be counted, or one line that says why not. */
#include "llm_tasks/problem.h"
#include "tests/fuzz/fuzz.h"
#include "tools/models/config.h"
#include "tools/models/family.h"

#include <string.h>

const char *const fuzz_pieces[] = {
    "\"hidden_size\":96,",
    "\"num_hidden_layers\":3,",
    "\"num_attention_heads\":4,\"num_key_value_heads\":2,",
    "\"head_dim\":null,",
    "\"intermediate_size\":[8,8],",
    "\"num_experts\":4,\"num_local_experts\":4,\"num_experts_per_tok\":2,",
    "\"sliding_window\":16777216,",
    "\"layer_types\":[\"sliding_attention\",\"linear_attention\"],",
    "\"hybrid_override_pattern\":\"M-*E\",",
    "\"rope_scaling\":{\"rope_type\":\"llama3\",\"factor\":8},",
    "\"text_config\":{\"model_type\":\"qwen3_moe\"},",
    "\"architectures\":[\"MambaForCausalLM\"],",
    "\"kv_lora_rank\":0,",
    "\"patch_size\":1e3,",
    "-1",
    "}",
    "\xff\xfe",
    NULL,
};
size_t fuzz_accepted;

static void read_and_count(const char *bytes, size_t length) {
    llm_model model;
    text notice = {0};
    fault why;
    if (config_parse(bytes, length, "", &model, &notice, &why)) {
        require(model.layers && model.hidden && llm_task_layers(&model, LLM_BLOCK) <= model.layers);
        llm_problem problem = {
            .model = &model, .format = llm_format_at(0), .tokens = 3, .batch = 2};
        for (problem.task = 0; problem.task < LLM_GEMM; problem.task++) {
            if (llm_task_layers(&model, problem.task) && !llm_problem_fault(&problem)) {
                const llm_work work = llm_repeated(&problem, llm_count(&problem, LLM_TASK));
                require(work.flops || problem.task == LLM_MIXER);
            }
        }
        fuzz_accepted++;
    } else {
        require(why.message[0] != '\0' && strpbrk(why.message, "\r\n") == NULL);
    }
    text_free(&notice);
}

/* Bytes seldom name a type, so they are also read as the keys of a nested model of some type. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_and_count((const char *)data, size);
    size_t types = 1, choice = 0;
    while (family_at(types)) {
        types++;
    }
    for (size_t i = 0; i < size; i++) {
        choice = choice * 31 + data[i];
    }
    text wrapped = {0};
    text_add(&wrapped, "{\"text_config\":{%.*s\"model_type\":\"%s\"}}", (int)size,
             (const char *)data, family_at(choice % types)->type);
    read_and_count(wrapped.data, wrapped.length);
    text_free(&wrapped);
    return 0;
}

#include "llm_tasks/model.h"

#include <string.h>

static const llm_model models[] = {
    /* name, kind, layers, hidden, heads, KV heads, head size, intermediate, vocabulary,
     * gated, QKV bias, RoPE theta, norm epsilon */
    {"llama-3.2-1b", "dense", 16, 2048, 32, 8, 64, 8192, 128256, true, false, 5e5, 1e-5},
    {"llama-3.2-3b", "dense", 28, 3072, 24, 8, 128, 8192, 128256, true, false, 5e5, 1e-5},
    {"qwen2.5-7b", "dense", 28, 3584, 28, 4, 128, 18944, 152064, true, true, 1e6, 1e-6},
    {"qwen2.5-14b", "dense", 48, 5120, 40, 8, 128, 13824, 152064, true, true, 1e6, 1e-5},
    /* For tests and the emulator. Its widths leave tails, and heads * head_dim is not hidden. */
    {"tiny", "dense", 2, 96, 4, 2, 32, 176, 200, true, true, 1e4, 1e-5},
};

const llm_model *llm_model_at(size_t index) {
    return index < sizeof models / sizeof *models ? &models[index] : NULL;
}

const llm_model *llm_model_find(const char *name) {
    for (size_t i = 0; llm_model_at(i); i++) {
        if (strcmp(models[i].name, name) == 0) {
            return &models[i];
        }
    }
    return NULL;
}

/* The sizes that a user can give in place of a model's own. */
#pragma once

#include "llm_tasks/model.h"
#include "tools/report/text.h"

typedef enum {
    SIZE_LAYERS,
    SIZE_HIDDEN,
    SIZE_HEADS,
    SIZE_KV_HEADS,
    SIZE_HEAD_DIM,
    SIZE_INTERMEDIATE,
    SIZE_VOCAB,
    SIZE_EXPERTS,
    SIZE_ACTIVE_EXPERTS,
    SIZE_EXPERT_INTERMEDIATE,
    SIZE_GATED,
    SIZE_COUNT,
} model_size;

enum { MOST_MODEL_SIZE = 1 << 24, MOST_LAYERS = 4096 };

typedef struct {
    char type[LLM_MODEL_WORD]; /* "" if it is not given */
    bool given[SIZE_COUNT];
    size_t value[SIZE_COUNT];
} given_sizes;

/* As in the `model` record. */
const char *size_name(model_size which);

/* Where a model's name ends, and its list of `:NAME=VALUE` begins. */
const char *sizes_within(const char *name);
bool sizes_parse(const char *list, given_sizes *out, fault *why);
/* Changes a model that has been read already. */
void sizes_apply(const given_sizes *sizes, llm_model *model);

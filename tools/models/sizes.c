#include "tools/models/sizes.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[SIZE_COUNT] = {
    "layers",       "hidden", "heads",   "kv_heads",       "head_dim",
    "intermediate", "vocab",  "experts", "active_experts", "expert_intermediate",
    "gated"};

const char *size_name(model_size which) { return names[which]; }

const char *sizes_within(const char *name) {
    const char *file = strrchr(name, '/') ? strrchr(name, '/') : name;
    for (const char *at = strchr(file, ':'); at; at = strchr(at + 1, ':')) {
        if (at[1 + strcspn(at + 1, ":=")] == '=') {
            return at;
        }
    }
    return name + strlen(name);
}

static bool read_size(const char *name, const char *value, given_sizes *out, fault *why) {
    model_size which = 0;
    while (which < SIZE_COUNT && strcmp(name, names[which]) != 0) {
        which++;
    }
    if (which == SIZE_COUNT) {
        text choices = {0};
        for (size_t i = 0; i < SIZE_COUNT; i++) {
            text_add(&choices, ", %s", names[i]);
        }
        fault_set(why, "--sizes: unknown name '%s'; choose from type%s", name, text_of(&choices));
        text_free(&choices);
        return false;
    }
    const unsigned long least = which != SIZE_GATED, most = which == SIZE_GATED ? 1
                                                            : which == SIZE_LAYERS
                                                                ? MOST_LAYERS
                                                                : MOST_MODEL_SIZE;
    char *end;
    const unsigned long number = strtoul(value, &end, 10);
    if (!isdigit((unsigned char)*value) || *end || number < least || number > most) {
        return refuse(why, "--sizes: %s needs a number from %lu to %lu, not '%s'", name, least,
                      most, value);
    }
    out->given[which] = true;
    out->value[which] = number;
    return true;
}

bool sizes_parse(const char *list, given_sizes *out, fault *why) {
    *out = (given_sizes){0};
    while (*list++ == ':') {
        const int length = (int)strcspn(list, ":"), split = (int)strcspn(list, ":=");
        const int skipped = split + (split < length);
        const label name = label_of("%.*s", split, list);
        const label value = label_of("%.*s", length - skipped, list + skipped);
        if (strcmp(name.text, "type") == 0) {
            snprintf(out->type, sizeof out->type, "%.*s", LLM_MODEL_WORD - 1, value.text);
        } else if (!read_size(name.text, value.text, out, why)) {
            return false;
        }
        list += length;
    }
    return true;
}

void sizes_apply(const given_sizes *sizes, llm_model *model) {
    llm_experts *experts = &model->experts;
    size_t gated = model->gated;
    size_t *const fields[SIZE_COUNT] = {
        &model->layers,   &model->hidden,         &model->heads, &model->kv_heads,
        &model->head_dim, &model->intermediate,   &model->vocab, &experts->count,
        &experts->active, &experts->intermediate, &gated};
    for (size_t i = 0; i < SIZE_COUNT; i++) {
        *fields[i] = sizes->given[i] ? sizes->value[i] : *fields[i];
    }
    model->gated = gated;
    if (experts->count) {
        experts->layers = model->layers;
        experts->intermediate = experts->intermediate ? experts->intermediate : model->intermediate;
        model->intermediate = 0;
    }
}

#include "core/tuning.h"

#include "kernels/variant.h"

#include <amx/tuning.h>
#include <stdio.h>

typedef struct {
    char text[48];
} team_words;

static team_words team_of(const amx_engine *engine) {
    team_words words;
    snprintf(words.text, sizeof words.text, " isa=%s threads=%d ", amx_isa_name(engine->isa),
             engine->threads);
    return words;
}

/* Of equally near entries, the last. */
static const amx_tuning_entry *nearest(const amx_tuning *tuning, const char *stem, size_t size,
                                       double reach) {
    const amx_tuning_entry *found = NULL;
    for (size_t i = 0; i < tuning->count; i++) {
        const amx_tuning_entry *entry = &tuning->entries[i];
        double apart = (double)max_size(size, entry->size) / (double)min_size(size, entry->size);
        if (apart <= reach && strcmp(entry->stem, stem) == 0) {
            found = entry;
            reach = apart;
        }
    }
    return found;
}

const amx_engine *amx_tune_plan(const amx_engine *engine, const char *op, const char *shape,
                                size_t size, double reach, amx_plan_tuning *tuning) {
    char stem[TUNING_KEY_BYTES];
    snprintf(stem, sizeof stem, "%s%s%s", op, team_of(engine).text, shape);
    snprintf(tuning->key, sizeof tuning->key, "%s%zu", stem, size);
    bool open = engine->tuning != NULL && engine->named == NULL && size > 0 &&
                amx_param_on(engine, PARAM_tuned);
    const amx_tuning_entry *entry = open ? nearest(engine->tuning, stem, size, reach) : NULL;
    if (entry == NULL || (entry->variant != NULL && entry->variant->info.isa != engine->unit)) {
        return engine;
    }
    tuning->engine = *engine;
    tuning->engine.named = entry->variant;
    tuning->used = entry->variant != NULL;
    for (size_t i = 0; i < PARAM_COUNT; i++) {
        if (engine->params[i] < 0 && entry->params[i] >= 0) {
            tuning->engine.params[i] = entry->params[i];
            tuning->used = true;
        }
    }
    return &tuning->engine;
}

size_t amx_engine_tuned_shapes(const amx_engine *engine) {
    const team_words team = team_of(engine);
    size_t count = 0;
    for (size_t i = 0; engine->tuning != NULL && i < engine->tuning->count; i++) {
        count += strstr(engine->tuning->entries[i].stem, team.text) != NULL;
    }
    return count;
}

bool amx_tuning_takes_kernel(const char *name) {
    const amx_variant *variant = amx_variant_find(name);
    return variant != NULL && !(variant->flags & USE_FLAT);
}

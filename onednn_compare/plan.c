#include "onednn_compare/plan.h"

#include <stdio.h>
#include <stdlib.h>

onednn_plan onednn_plan_start(const onednn_context *context, onednn_purpose purpose) {
    return (onednn_plan){.context = context,
                         .purpose = purpose,
                         .stage = ONEDNN_RUN,
                         .arena = {.allocator = context->allocator}};
}

static void release_step(onednn_step *step) {
    if (step->release) {
        step->release(step);
    }
    free(step);
}

void onednn_plan_release(onednn_plan *plan) {
    while (plan->first) {
        onednn_step *step = plan->first;
        plan->first = step->next;
        release_step(step);
    }
    llm_arena_release(&plan->arena);
    free(plan->benchdnn.hot);
    free(plan->benchdnn.cold);
}

bool onednn_plan_run(const onednn_plan *plan, onednn_stage stage) {
    const llm_probe probe = stage == ONEDNN_RUN ? plan->probe : (llm_probe){0};
    for (onednn_step *step = plan->first; step; step = step->next) {
        if (step->stage != stage || (probe.without & llm_step_work(step->op))) {
            continue;
        }
        if (!step->run(plan->context, step)) {
            return false;
        }
        llm_lap(probe.laps, step->op);
    }
    return true;
}

bool onednn_is_live(const onednn_plan *plan) {
    return plan->status == LLM_OK && plan->purpose != ONEDNN_PROBE;
}

void onednn_fail(onednn_plan *plan, llm_status status, const char *cause) {
    if (plan->status == LLM_OK) {
        plan->status = status;
        snprintf(plan->info.note, sizeof plan->info.note, "%s", cause);
    }
}

onednn_plan onednn_temporary(const onednn_plan *parent) {
    onednn_plan temporary = onednn_plan_start(parent->context, parent->purpose);
    temporary.stage = ONEDNN_NOW;
    temporary.status = parent->status;
    return temporary;
}

void onednn_pass_failure(const onednn_plan *temporary, onednn_plan *parent) {
    if (temporary->status != LLM_OK) {
        onednn_fail(parent, temporary->status, temporary->info.note);
    }
}

void onednn_add_step(onednn_plan *plan, onednn_step *step) {
    if (!step) {
        onednn_fail(plan, LLM_FAILED, "out of memory");
        return;
    }
    if (onednn_is_live(plan) && plan->stage != ONEDNN_NOW) {
        step->stage = plan->stage;
        step->next = NULL;
        *(plan->last ? &plan->last->next : &plan->first) = step;
        plan->last = step;
        return;
    }
    if (onednn_is_live(plan) && !step->run(plan->context, step)) {
        onednn_fail(plan, LLM_FAILED, "packing an operand failed");
    }
    release_step(step);
}

void *onednn_buffer(onednn_plan *plan, size_t bytes) {
    if (!onednn_is_live(plan)) {
        return NULL;
    }
    void *data = llm_arena_take(&plan->arena, bytes);
    if (!data) {
        onednn_fail(plan, LLM_FAILED, "out of memory");
        return NULL;
    }
    return memset(data, 0, bytes);
}

void onednn_mark_cold(onednn_plan *plan, const void *data, size_t bytes) {
    /* Only the packed keys of a long sdpa kernel, which is hot by default, can fill the list. */
    if (data && plan->info.cold_count < LLM_MAX_COLD_REGIONS) {
        plan->info.cold[plan->info.cold_count++] = (amx_region){data, bytes};
    }
}

void *onednn_cold_buffer(onednn_plan *plan, size_t bytes) {
    void *data = onednn_buffer(plan, bytes);
    onednn_mark_cold(plan, data, bytes);
    return data;
}

void *onednn_shared_buffer(onednn_plan *plan, onednn_shared which, size_t bytes) {
    /* Earlier steps keep the smaller buffer. Doubling bounds what those add up to. */
    size_t held = plan->shared[which].bytes;
    if (bytes > held) {
        plan->shared[which].bytes = bytes > 2 * held ? bytes : 2 * held;
        plan->shared[which].data = onednn_buffer(plan, plan->shared[which].bytes);
    }
    return plan->shared[which].data;
}

amx_matrix onednn_matrix(onednn_plan *plan, amx_type type, size_t rows, size_t columns) {
    void *data = onednn_buffer(plan, rows * columns * amx_type_size(type));
    return (amx_matrix){type, data, rows, columns, columns};
}

static void append_once(char *list, size_t size, const char *separator, const char *text) {
    size_t used = strlen(list), length = strlen(text);
    for (const char *at = strstr(list, text); at; at = strstr(at + 1, text)) {
        if (at[length] == '\0' || at[length] == separator[0]) {
            return;
        }
    }
    snprintf(list + used, size - used, "%s%s", used ? separator : "", text);
}

void onednn_note(onednn_plan *plan, const char *text) {
    if (plan->status == LLM_OK) {
        append_once(plan->info.note, sizeof plan->info.note, "; ", text);
    }
}

void onednn_name_impl(onednn_plan *plan, const char *name) {
    append_once(plan->info.impl, sizeof plan->info.impl, " + ", name);
}

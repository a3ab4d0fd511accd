/* A plan's choices, in the units of the parameters that would set them. */
#include "ops/attention.h"

#include <amx/tuning.h>

typedef struct {
    const char *name;
    bool applies;
    size_t value;
} chosen;

static long value_of(const chosen *all, size_t count, const char *name) {
    for (size_t i = 0; name != NULL && i < count; i++) {
        if (all[i].applies && strcmp(all[i].name, name) == 0) {
            return (long)all[i].value;
        }
    }
    return -1;
}

static long distance_of(const amx_choice *choice, amx_distances ahead, const char *name) {
    const bool l1 = choice->variant->flags & USE_L1, l2 = choice->variant->flags & USE_L2;
    const size_t l1_steps = ahead.l1 / (choice->kernel->height * STEP_BYTES);
    const chosen all[] = {{"prefetch", l1 || l2, l2 ? ahead.l2 / PANEL_STEP_BYTES : l1_steps},
                          {"prefetch_l1", l1 && l2, l1_steps}};
    return value_of(all, sizeof all / sizeof *all, name);
}

long amx_matmul_param(const amx_matmul *plan, const char *name) {
    const size_t depth = plan->blocks.steps * STEP_BYTES / amx_type_size(plan->compute);
    const chosen all[] = {
        {"mc", true, plan->blocks.strips * plan->shape.height},
        {"nc", true, plan->blocks.panels * plan->shape.width * PANEL_WIDTH},
        {"kc", true, depth},
        {"split_m", true, plan->split.m},
        {"split_k", true, plan->split.k},
        {"prefetch", plan->shape.thin, plan->b_ahead / PANEL_STEP_BYTES},
        {"streams", plan->shape.thin, plan->shape.width},
    };
    const long value = value_of(all, sizeof all / sizeof *all, name);
    return value >= 0 ? value : distance_of(&plan->choice, plan->ahead, name);
}

long amx_attention_param(const amx_attention *plan, const char *name) {
    const chosen all[] = {
        {"br", true, plan->block_rows},
        {"bc", true, min_size(plan->block_keys, round_up(plan->shape.capacity, BLOCK_TOKENS))},
        {"split_k", true, plan->engine->params[PARAM_split_k] > 0 ? plan->most_parts : 0},
        {"fuse_softmax", (plan->choice.variant->flags & USE_SIDE) != 0, plan->overlapped},
    };
    const long value = value_of(all, sizeof all / sizeof *all, name);
    return value >= 0 ? value : distance_of(&plan->choice, plan->ahead, name);
}

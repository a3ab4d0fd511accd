/* Picks the fastest of several ways to express some steps. */
#pragma once

#include "onednn_compare/plan.h"

typedef struct {
    /* Adds the steps of one way, or fails the plan as unsupported if that way does not apply. */
    void (*build)(onednn_plan *plan, void *operands, size_t way);
    void *operands;
    size_t ways; /* at most 32, the likeliest first */
    /* All that the answer depends on besides the context. It is remembered under this key. */
    size_t key[10];
} onednn_choice;

/* Builds the chosen way into `plan`, after any other call of `build`. Ways that land on a reference
 * implementation are never timed, and are taken only when there is no other. */
void onednn_choose(onednn_plan *plan, const onednn_choice *choice);

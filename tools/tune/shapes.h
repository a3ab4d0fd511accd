/* The operators that some jobs run, each as a problem of its own. */
#pragma once

#include "tools/cli/grid.h"

typedef struct {
    llm_problem origin; /* the first task that has it */
    const char *name;   /* its weights', or the task's */
    job work;           /* a plain shape or attention, with one stage and no rival */
    stage at;
} tune_shape;

/* Starts as {0}. */
typedef struct {
    tune_shape *items;
    size_t count;
} tune_shapes;

/* The kernel and op layers give each product of a task, and the task layer those that are left
 * once Q, K and V, and gate and up, are fused. None is listed twice. The caller frees `items`. */
tune_shapes tune_shapes_of(const grid *all);

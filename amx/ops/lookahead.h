/* Follows a thread's weights in their order of use, a set distance ahead of its products. */
#pragma once

#include "ops/matmul.h"

typedef struct {
    amx_walk walk;
    const amx_matmul *plan;
    const amx_weights *weights;
    amx_column column; /* that it has reached */
    size_t panels_left;
    amx_region rest;  /* of the present panel */
    amx_region after; /* the next operator's first weights, which follow the last column */
} lookahead;

/* Moves on by `bytes`, and has the job prefetch them. */
static inline void lookahead_take(lookahead *ahead, size_t bytes, amx_job *job) {
    while (bytes > 0) {
        if (ahead->rest.bytes == 0) {
            if (ahead->panels_left == 0 && amx_walk_next(&ahead->walk, &ahead->column)) {
                ahead->panels_left = amx_column_panels(ahead->plan, &ahead->column);
            }
            if (ahead->panels_left > 0) {
                size_t index =
                    amx_column_panels(ahead->plan, &ahead->column) - ahead->panels_left--;
                ahead->rest =
                    amx_column_weights(ahead->plan, ahead->weights, &ahead->column, index);
            } else if (ahead->after.bytes > 0) {
                ahead->rest = ahead->after;
                ahead->after.bytes = 0;
            } else {
                return;
            }
        }
        size_t taken = min_size(bytes, ahead->rest.bytes);
        amx_job_prefetch(job, ahead->rest.data, taken);
        ahead->rest =
            (amx_region){(const char *)ahead->rest.data + taken, ahead->rest.bytes - taken};
        bytes -= taken;
    }
}

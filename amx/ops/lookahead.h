/* Follows a thread's weights in their order of use, a set distance ahead of its products. */
#pragma once

#include "ops/matmul.h"

typedef struct {
    amx_walk walk;
    const amx_weights *weights;
    amx_region rest;  /* of the column that it has reached */
    amx_region after; /* the next operator's first weights, which follow the last column */
} lookahead;

/* Moves on by `bytes`, and has the job prefetch them. */
static inline void lookahead_take(lookahead *ahead, size_t bytes, amx_job *job) {
    while (bytes > 0) {
        if (ahead->rest.bytes == 0) {
            amx_column column;
            if (amx_walk_next(&ahead->walk, &column)) {
                ahead->rest = amx_column_weights(ahead->weights, &column);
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

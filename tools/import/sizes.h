/* The useful FLOPs of a log's rows: from their shapes, or else from a model. */
#pragma once

#include "llm_tasks/problem.h"
#include "tools/import/tally.h"

/* The pass that a log without shapes timed. */
typedef struct {
    const llm_model *model; /* or NULL */
    size_t tokens;          /* 0 if nobody has said */
    size_t context, batch;
} log_pass;

typedef struct {
    uint64_t flops;           /* of one call; 0 if they cannot be told */
    uint64_t attention_flops; /* those of a whole model that have the BF16 peak */
    uint64_t m, n, k;         /* 0 unless it is one product */
    bool from_model;
    const char *note; /* why there are none, or what they assume; or NULL */
} work_sizes;

work_sizes sizes_of_work(const log_work *work, const log_pass *pass);

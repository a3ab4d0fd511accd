/* What a reference holds: shared by the code that makes one and the code that checks against it. */
#pragma once

#include "llm_tasks/exact.h"
#include "llm_tasks/verify.h"

/* What is expected of one of a case's outputs. */
typedef struct {
    const char *name;
    size_t rows;
    bool integer;
    bool rounded; /* the variances leave out one last rounding to BF16 */
    exact_matrix sampled;
    /* Row i is the sum of `span` rows from i * span on, each times its llm_checksum_sign. No rows
     * where all are sampled, or where the output is not linear in its input. */
    exact_matrix checksums;
    size_t span;
    /* A plain GEMM's operands, for finding what a wrong result did to them; else NULL. */
    const llm_activations *activations;
    const amx_plain_weights *weights;
} llm_expected;

struct llm_reference {
    llm_arena arena;
    size_t count;
    llm_expected outputs[LLM_MAX_GEMMS];
};

/* 1 or -1. */
double llm_checksum_sign(size_t row);

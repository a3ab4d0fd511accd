/* A provider of plain FP32 loops, into which the tests plant faults. */
#pragma once

#include "llm_tasks/provider.h"

typedef enum {
    FAULT_NONE,
    FAULT_NO_BIAS,
    FAULT_NO_ROPE,
    FAULT_ROPE_IGNORES_CONTEXT,
    FAULT_NO_RESIDUAL,
    FAULT_NO_NORM,
    FAULT_NO_NORM_WEIGHT,
    FAULT_NO_MASK,
    FAULT_HEAD_GROUPING,
    FAULT_NO_ACTIVATION,
    FAULT_K_TAIL,   /* every matmul misses its last 32 inputs */
    FAULT_BAD_TILE, /* 16 columns of `fault_rows` rows from `fault_row` on are zero */
    FAULT_NAN,      /* one element of `fault_row` */
} plain_fault;

/* Read at each run. */
typedef struct {
    bool rounds; /* every intermediate to BF16, the worst that a right provider may do */
    plain_fault fault;
    size_t fault_row, fault_rows;
} plain_options;

extern plain_options plain;
extern const llm_provider plain_provider;

/* A batch-reduce GEMM's kernel and layouts, and a call of it. */
#pragma once

#include "kernels/variant.h"
#include "ops/row_layout.h"

typedef struct {
    const amx_brgemm *gemm;
    amx_choice choice;
    size_t steps, panels;
    amx_row_layout a; /* with no data */
    amx_panel_layout b;
    size_t b_bytes;

    const amx_brgemm_pair *batch;
    size_t count;
    char *c;
    size_t c_stride; /* in bytes */
    bool accumulate;
} amx_brgemm_call;

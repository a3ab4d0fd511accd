/* One thread's products in a matmul. */
#pragma once

#include "ops/epilogue.h"
#include "ops/lookahead.h"

typedef struct {
    const amx_matmul *plan;
    const amx_weights *weights;
    amx_row_layout rows;
    bool streams_rows; /* past L2, where the hardware prefetches them best */
    amx_panel_layout decoded;
    amx_epilogue epilogue;
    amx_epilogue_fn *finish; /* NULL leaves the sums in `parts` */
    char *scratch, *parts;
    amx_walk walk;
    lookahead ahead;
} amx_worker;

void BACKEND(amx_multiply_columns)(amx_worker *worker);

/* Runs one case's experiments, and reports them as records. */
#pragma once

#include "tools/cli/predicting.h"
#include "tools/explain/explain.h"

typedef struct {
    session *now;
    bench *on;
    const llm_provider *const *others; /* to try in the case's place; ends with NULL */
    predicting *model;                 /* NULL unless the bench predicts */
    double done, share;                /* of the whole run: before this case, and in it */
} explaining;

void explain_case(explaining *e, const job *work, bool cold, const rival *who);

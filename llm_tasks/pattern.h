/* What the wrong elements of a result have in common: a tail, a tile, a misread layout. */
#pragma once

#include "llm_tasks/reference.h"

/* One output, and which elements of its sampled rows are out of tolerance. */
typedef struct {
    const llm_expected *expected;
    const llm_output *output;
    const bool *bad; /* [sampled rows][columns] */
} llm_faults;

/* Writes a phrase, which is empty if no element is bad. */
void llm_name_pattern(const llm_faults *faults, char *phrase, size_t size);

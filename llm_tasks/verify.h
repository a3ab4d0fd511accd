/* Checks a provider's results against FP64 arithmetic that shares no code with any provider. */
#pragma once

#include "llm_tasks/provider.h"

/* The expected results for one layer of a problem: every row of a small one, sampled rows of a
 * large one. Made once, it serves every provider. */
typedef struct llm_reference llm_reference;

/* NULL when memory runs out. */
llm_reference *llm_reference_create(const llm_data *data, llm_layer layer);
void llm_reference_destroy(llm_reference *reference);

typedef struct {
    bool right;
    double error;     /* the worst found, relative to the size of the expected values */
    double tolerance; /* what the format allows, on the same scale; 0 where it must be exact */
    char note[400];   /* if wrong: the first bad element, with both values, and the pattern */
} llm_verdict;

/* Reads and checks the results of a case that has just run. One that is not finite has an infinite
 * error. LLM_FAILED when memory runs out. */
llm_status llm_verify(const llm_reference *reference, const llm_provider *provider, void *prepared,
                      llm_verdict *verdict);

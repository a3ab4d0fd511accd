/* Runs a case again on the tile model, and compares the two results. */
#pragma once

#include "llm_tasks/verify.h"

/* `prepared` has just run with `setup`. Gives the largest difference, relative to the size of the
 * model's values as a case's error is: 0 if all are equal, infinity if one is not finite. False if
 * the model could not run the case, with the cause in the note of `info`. */
bool twin_difference(const llm_provider *provider, void *prepared, const llm_data *data,
                     llm_layer layer, llm_setup setup, const llm_reference *reference,
                     llm_case_info *info, double *difference);

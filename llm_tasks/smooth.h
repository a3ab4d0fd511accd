/* SmoothQuant (Xiao et al., 2023). Input channel j of a matrix is divided by
 *
 *   s[j] = max |X[:, j]| ^ alpha / max |W[:, j]| ^ (1 - alpha)
 *
 * and its weights are multiplied by s[j], so outliers move from the activations into the weights.
 * The division is folded into what makes the channel, and costs nothing at run time. */
#pragma once

#include "llm_tasks/network.h"

/* A model's `ranges` are one array of floats: the largest size seen in each input channel. */
size_t llm_range_count(const llm_model *model);
/* Where those of a matrix start, and how many it has. LLM_W_Q stands for K and V too, and LLM_W_UP
 * for the gate. The head is past the last layer. */
size_t llm_range_at(const llm_model *model, size_t layer, llm_weight weight, size_t *count);

/* largest[i] = max(largest[i], |values[i]|). */
void llm_raise_to_sizes(float *largest, const float *values, size_t count);

/* Leaves the function that the layer computes as it was. False when memory runs out. */
bool llm_smooth(const llm_model *model, size_t layer, const float *ranges, double alpha,
                llm_floats *floats);

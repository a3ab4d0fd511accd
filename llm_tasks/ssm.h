/* What all providers of Mamba's tasks share. A *selection* is what one direction's scan reads for
 * each token: u, delta, B and C. The tasks pass on these rows:
 *
 *   ssm_in     hidden                          ->  x and the gate, of `inner` each
 *   ssm_conv   x                               ->  each direction's selection
 *   ssm_scan   the selections, then the gate   ->  inner
 *   ssm_out    inner, and a residual           ->  hidden */
#pragma once

#include "llm_tasks/problem.h"

/* Of a step of one state: step * A, push * B, and a multiply-add each for h and y. */
enum { LLM_SCAN_FLOPS = 6 };

static inline size_t llm_ssm_directions(const llm_ssm *ssm) { return ssm->bidirectional ? 2 : 1; }
static inline size_t llm_selection_columns(const llm_ssm *ssm) {
    return 2 * (ssm->inner + ssm->state);
}

static inline llm_weight llm_ssm_x_weight(size_t way) {
    return way ? LLM_W_SSM_X_BACK : LLM_W_SSM_X;
}
static inline llm_weight llm_ssm_dt_weight(size_t way) {
    return way ? LLM_W_SSM_DT_BACK : LLM_W_SSM_DT;
}

/* Whether the problem is one of the four tasks, or a block of them. */
bool llm_is_ssm(const llm_problem *problem);

/* The work of the convolution and the scan, to add to that of the GEMMs. */
void llm_count_ssm(const llm_problem *problem, llm_layer layer, llm_work *work);

/* Some columns of a matrix, which may have no data. */
amx_matrix llm_columns_of(amx_matrix matrix, size_t first, size_t count);

/* The operands of the convolutions and the scans. What the task does not use is NULL. A decoder
 * leaves its history and its state for the next token, and after a context starts from some. */
typedef struct {
    amx_conv conv[2];
    amx_scan_operands scan[2];
} llm_ssm_operands;

/* Points u, delta, b and c into rows that start with the selections. */
void llm_ssm_select(llm_ssm_operands *mixer, const llm_ssm *ssm, amx_matrix rows);

/* The other way: copies them into dense FP32 rows. */
void llm_ssm_read(const llm_ssm_operands *mixer, const llm_ssm *ssm, float *rows);

/* A provider's own copy of the data's mixer, with room for what it leaves, in llm_ssm_copy_bytes of
 * `memory`: all of it is to be made cold. With `fill` false nothing is written. */
size_t llm_ssm_copy_bytes(const llm_problem *problem);
llm_ssm_operands llm_ssm_copy(const llm_problem *problem, const llm_ssm_operands *from,
                              void *memory, bool fill);

amx_scan_desc llm_scan_desc(const llm_problem *problem, amx_scan_variant variant);
/* The tensors of tokens x channels x state that a variant writes and reads, for each direction. */
uint64_t llm_scan_tensor_bytes(const llm_problem *problem, amx_scan_variant variant);
/* An upper estimate of a provider's memory beside that of the GEMMs; 0 for other problems. */
uint64_t llm_ssm_bytes(const llm_problem *problem, amx_scan_variant variant, int threads);

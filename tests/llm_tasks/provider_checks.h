/* CMocka checks that any provider must pass. */
#pragma once

#include "llm_tasks/verify.h"

/* CMocka needs these first. */
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* One token is decode. LLM_GEMM gets a shape with tails, of batch * tokens rows. */
llm_problem make_problem(const char *model, llm_task task, const char *format, size_t tokens,
                         size_t context, size_t batch);
bool has_layer(llm_task task, llm_layer layer);

/* A quick setup. It also sets OpenMP's threads. */
llm_setup make_setup(amx_isa isa, int threads);

/* An allocator that keeps count, and refuses request number `refuse` if that is not 0. */
typedef struct {
    size_t requests, refuse;
    size_t bytes, most_bytes;
} memory_ledger;

amx_allocator ledger_allocator(memory_ledger *ledger);

/* Runs the case twice, as the harness would, and fails the test unless the result is right. */
llm_case_info assert_case_right(const llm_provider *provider, const llm_problem *problem,
                                llm_layer layer, const llm_setup *setup);

/* Every task, format and layer of `tiny`. */
void assert_all_cases_right(const llm_provider *provider, const llm_setup *setup, size_t tokens,
                            size_t context, size_t batch);

/* Leaving work out changes the results that need it, and harms no later run. A block's laps have
 * these bits of llm_step. */
void assert_probes_work(const llm_provider *provider, const llm_setup *setup, unsigned steps);

/* Refuses each buffer in turn: `prepare` must fail, leak nothing and stay within its estimate. */
void assert_refusals_survived(const llm_provider *provider, const llm_problem *problem,
                              llm_layer layer, amx_isa isa);

/* Every op and task of a small encoder, and of models with windows, experts and latent attention.
 */
void assert_families_right(const llm_provider *provider, const llm_setup *setup);
/* The main formats run in every task, and the others take turns. */
bool tries_format(llm_task task, size_t index);

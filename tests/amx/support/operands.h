/* The two ends of a matmul, at random, with their references. */
#pragma once

#include "engines.h"
#include "matrix.h"

typedef struct {
    amx_type type;
    amx_input input;
    reference values; /* as they are multiplied */
} test_input;

/* Of any type that goes with the format. */
amx_type random_input_type(amx_format format);
test_input input_random(const amx_engine *engine, const amx_plain_weights *weights, amx_type type,
                        size_t m, size_t k);

/* Turns float activations into those that weights of `format` multiply. */
void reference_as_input(const reference *x, const amx_engine *engine,
                        const amx_plain_weights *weights);
reference reference_linear(const reference *x, const amx_plain_weights *plain);

typedef struct {
    amx_output output;
    amx_matrix matrix;
} test_output;

test_output output_new(amx_type type, size_t m, size_t n);
/* Chooses an activation, a multiplier and a residual, and applies them to `sums`. */
void add_random_epilogue(test_output *out, const reference *sums);
/* Somewhere to prefetch, or nowhere. */
amx_region random_region(void);

/* amx_matmul_run on the case's team. */
void run_matmul(const test_case *test, amx_matmul *plan, const amx_input *input,
                const amx_weights *weights, const amx_output *output);
amx_matmul *plan_matmul(const amx_engine *engine, const amx_weights *like, size_t m, amx_type type);

/* Where an operator's result goes on to: a second matmul, which takes it through `into`. */
typedef struct {
    amx_plain_weights plain;
    amx_weights *weights;
    amx_matmul *plan;
} next_matmul;

next_matmul next_matmul_new(const amx_engine *engine, size_t m, size_t k);
/* Runs it on the rows that it holds, which must be `handed_over`, and destroys it. */
void next_matmul_finish(const test_case *test, next_matmul *next, const reference *handed_over);

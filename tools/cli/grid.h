/* Multiplies a request's lists into jobs. */
#pragma once

#include "tools/cli/request.h"

enum { MOST_CASES = 100000 };

/* Starts as {0}. */
typedef struct {
    job *jobs;
    size_t count, cases;
    void **owned; /* the jobs' stages and rivals */
    size_t owned_count;
} grid;

void grid_free(grid *all);
int grid_most_threads(const grid *all);

/* Set a pattern's stages or rivals from the request, in memory that the grid owns. */
bool grid_stages(grid *all, const request *asked, bool with_task_layer, job *pattern, fault *why);
bool grid_rivals(grid *all, const request *asked, job *pattern, fault *why);
/* Gives the pattern copies of its rivals that have these settings too, where they take any and
 * have not got them. */
void grid_with_params(grid *all, const llm_param *params, size_t count, job *pattern);

/* Adds a job, unless its problem is unsound or the grid is full. */
bool grid_add(grid *all, const job *work, fault *why);

/* The sizes of each phase, for what the request leaves open. */
typedef struct {
    size_t tokens, context, batch;
} phase_sizes;

/* 512 tokens in prefill, and a context of 512 in decode. Indexed by llm_phase. */
extern const phase_sizes usual_sizes[2];

/* Add the pattern for each problem and thread count that the request names. The jobs of one model,
 * phase and format come together, and a block comes straight after its tasks. */
bool grid_add_tasks(grid *all, const request *asked, const phase_sizes sizes[2], job pattern,
                    fault *why);
bool grid_add_shapes(grid *all, const request *asked, job pattern, fault *why);

/* Each of the request's formats in each sparsity that it has, in memory that the grid owns. NULL if
 * that leaves out a format that was asked for by name. */
const llm_format **grid_formats(grid *all, const request *asked, size_t *count, fault *why);

/* The request's formats default to the main ones. */
void grid_default_formats(request *asked);

/* NULL if the variant can run within the cap; else why not, until the library's next failure. */
const char *grid_kernel_fault(amx_isa cap, const char *kernel);
/* Replaces "all" in --kernel with the variants of `unit`, or with AMX_ISA_AUTO of every unit that
 * can run, and refuses a variant that cannot. */
bool grid_resolve_kernels(request *asked, amx_isa cap, amx_isa unit, fault *why);

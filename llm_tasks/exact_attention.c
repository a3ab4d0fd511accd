/* The reference's attention, one query head at a time. */
#include "llm_tasks/exact.h"

#include <math.h>
#include <omp.h>

/* One side of the cache: BF16 rows, with those of the new tokens replaced if `fresh` is set. */
typedef struct {
    const amx_bf16 *cached;
    const exact_matrix *fresh;
} cache_side;

typedef struct {
    const double *value, *variance;
} head_vector;

/* A thread's vectors of head_dim. */
enum { WIDENED, ZEROS, SPREAD_VALUES, SPREAD_SQUARES, SCRATCH_VECTORS };

typedef struct {
    const llm_problem *problem;
    cache_side keys, values;
    bool softmax;
    size_t sequence, kv_head;
    double *scratch;
} head_job;

static head_vector fetch(const head_job *job, const cache_side *side, size_t position) {
    const llm_problem *problem = job->problem;
    size_t size = problem->model->head_dim, width = problem->model->kv_heads * size;
    if (side->fresh && position >= problem->context) {
        size_t row = job->sequence * problem->tokens + position - problem->context;
        size_t at = row * width + job->kv_head * size;
        return (head_vector){side->fresh->value + at, side->fresh->variance + at};
    }
    size_t row = job->sequence * (problem->context + problem->tokens) + position;
    const amx_bf16 *cached = side->cached + row * width + job->kv_head * size;
    double *widened = job->scratch + WIDENED * size;
#pragma omp simd
    for (size_t d = 0; d < size; d++) {
        widened[d] = amx_bf16_to_float(cached[d]);
    }
    return (head_vector){widened, job->scratch + ZEROS * size};
}

static double score(head_vector query, head_vector key, size_t size, double *variance) {
    double sum = 0, spread = 0;
#pragma omp simd reduction(+ : sum, spread)
    for (size_t d = 0; d < size; d++) {
        double q = query.value[d], k = key.value[d];
        sum += q * k;
        /* The query may be rounded once more, with the scale folded in. */
        spread += (query.variance[d] + exact_bf16_variance(q)) * k * k + key.variance[d] * q * q;
    }
    *variance = spread + exact_bf16_variance(sum);
    return sum;
}

/* An error in a score moves the result towards that key's value, by weight * (value - result). The
 * sums of that square's three terms are kept apart, as the result is known only at the end. */
static void attend(const head_job *job, head_vector query, size_t first, size_t end, double *out,
                   double *out_variance) {
    size_t size = job->problem->model->head_dim;
    double *spread_values = job->scratch + SPREAD_VALUES * size;
    double *spread_squares = job->scratch + SPREAD_SQUARES * size;
    double total = 0, total_spread = 0, scale = 1 / sqrt((double)size);
    memset(job->scratch, 0, SCRATCH_VECTORS * size * sizeof *job->scratch);

    for (size_t position = first; position < end; position++) {
        double spread, weight = score(query, fetch(job, &job->keys, position), size, &spread);
        if (job->softmax) {
            /* The scores are far too small for FP64's exp to overflow. */
            double scaled = weight * scale;
            weight = exp(scaled);
            spread = weight * weight * (spread * scale * scale + exact_bf16_variance(scaled));
        }
        /* A probability may be rounded before it is divided by the total, and after. */
        double rounding = job->softmax ? 2 * exact_bf16_variance(weight) : 0;
        head_vector v = fetch(job, &job->values, position);
        total += weight;
        total_spread += spread;
#pragma omp simd
        for (size_t d = 0; d < size; d++) {
            double square = v.value[d] * v.value[d];
            out[d] += weight * v.value[d];
            out_variance[d] += weight * weight * v.variance[d] + rounding * square;
            spread_values[d] += spread * v.value[d];
            spread_squares[d] += spread * square;
        }
    }
    for (size_t d = 0; d < size; d++) {
        out_variance[d] += spread_squares[d];
        if (job->softmax) {
            out[d] /= total;
            out_variance[d] += out[d] * (out[d] * total_spread - 2 * spread_values[d]);
            out_variance[d] = fmax(out_variance[d], 0) / (total * total);
        }
    }
}

exact_matrix exact_attention(llm_arena *arena, const llm_data *data, const exact_matrix *queries,
                             const exact_matrix *keys, const exact_matrix *values, bool softmax) {
    const llm_problem *problem = &data->problem;
    size_t heads = problem->model->heads, size = problem->model->head_dim;
    size_t per_thread = SCRATCH_VECTORS * size, window = llm_window(problem);
    double *scratch = llm_arena_take(arena, omp_get_max_threads() * per_thread * sizeof *scratch);
    exact_matrix out = exact_create(arena, queries->rows, queries->columns, queries->origins);
#pragma omp parallel for schedule(dynamic, 4)
    for (size_t i = 0; i < out.rows * heads; i++) {
        size_t row = exact_origin(queries, i / heads), token = row % problem->tokens;
        head_job job = {.problem = problem,
                        .keys = {data->keys, keys},
                        .values = {data->values, values},
                        .softmax = softmax,
                        .sequence = row / problem->tokens,
                        .kv_head = i % heads / (heads / problem->model->kv_heads),
                        .scratch = scratch + omp_get_thread_num() * per_thread};
        head_vector query = {queries->value + i * size, queries->variance + i * size};
        size_t end = softmax && !problem->model->encoder ? problem->context + token + 1
                                                         : llm_sdpa_block_keys(problem, token);
        attend(&job, query, window && end > window ? end - window : 0, end, out.value + i * size,
               out.variance + i * size);
    }
    exact_allow_bf16(&out);
    return out;
}

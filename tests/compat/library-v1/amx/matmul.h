/* The blocked, threaded matmul, with the steps before and after it fused in.
 *
 * A plan holds the blocking and the scratch for one shape, so running it never allocates. It takes
 * any weights packed like those that it was made for. One team runs a plan at a time.
 *
 * Float sums are FP32, and subnormals may count as zero. Integer sums are exact modulo 2^32. */
#pragma once

#include <amx/rows.h>

AMX_BEGIN_DECLS

typedef struct amx_matmul amx_matmul;
typedef struct amx_kv_cache amx_kv_cache;

/* The m rows of k activations, of the plan's input type. */
typedef struct {
    const void *data;
    size_t stride; /* default: k */
    /* Float input: applied as the rows are packed. With AMX_FORMAT_S8 weights they are then
     * quantised, as by amx_rows_convert; with AMX_FORMAT_INT4_A8, to 8 bits in the weights' groups.
     */
    amx_norm norm;
    /* 8-bit input: row r stands for (data - zero_point) * scales[r]; NULL scales mean 1. */
    const float *scales;
    int zero_point;
    size_t reserved[4];
} amx_input;

/* Where the m rows go, apart from the input. Each sum x is scaled and given its bias, and then
 * becomes
 *
 *   plain weights   activation(x) * multiply + residual
 *   gated weights   activation(gate) * up
 *   qkv weights     queries, rotated, in `data`; keys, rotated, and values in `cache`
 *
 * Type AMX_S32 gives the integer sums of plain weights less the zero point's share, unscaled. */
typedef struct {
    amx_type type; /* AMX_BF16, AMX_F32 or AMX_S32 */
    void *data;
    size_t stride; /* default: dense */
    amx_activation activation;
    const amx_bf16 *multiply, *residual; /* m rows of n, or NULL; either may be `data` itself */
    size_t multiply_stride, residual_stride;

    /* In place of `data`: round to BF16 and write the packed input of another plan, which is then
     * run with no input. Not for qkv weights. */
    amx_matmul *into;

    /* For qkv weights. `rope` also places the rows in the cache; NULL tables skip the rotation. */
    amx_rope rope;
    amx_kv_cache *cache;
    bool skips_cache; /* for measuring: keys and values are computed, but not written */

    /* What this thread reads first in the next operator, to prefetch during this one's tail. */
    amx_region next;
    size_t reserved[4];
} amx_output;

/* `input` is AMX_BF16 or AMX_F32, or with AMX_FORMAT_S8 weights also AMX_U8, AMX_U7 or AMX_S8.
 * AMX_FORMAT_INT4_A8 takes those too, if any byte less the zero point fits an int8_t. */
amx_status amx_matmul_create(const amx_engine *engine, const amx_weights *like, size_t m,
                             amx_type input, amx_matmul **plan);
void amx_matmul_destroy(amx_matmul *plan);

/* A NULL input multiplies the rows that the plan holds, from amx_matmul_load or another operator's
 * `into`. It holds them until it is given others. */
amx_status amx_matmul_run(amx_matmul *plan, const amx_input *input, const amx_weights *weights,
                          const amx_output *output, const amx_team *team);

/* Packs the input, and no more. */
amx_status amx_matmul_load(amx_matmul *plan, const amx_input *input, const amx_team *team);

/* The weights that this thread of the team reads first, for amx_output's `next`. */
amx_region amx_matmul_first_weights(const amx_matmul *plan, const amx_weights *weights,
                                    const amx_team *team);

/* The variant that the plan runs, and that with its instruction and block sizes. */
const char *amx_matmul_kernel(const amx_matmul *plan);
const char *amx_matmul_describe(const amx_matmul *plan);

AMX_END_DECLS

/* The batch-reduce GEMM: C = A[0] B[0] + A[1] B[1] + ..., with the sums held in tiles or registers
 * across the whole batch. It is a building block for your own loops: the caller owns all buffers,
 * and nothing here allocates or starts a thread. */
#pragma once

#include <amx/weights.h>

AMX_BEGIN_DECLS

/* Each A is m by k, each B is k by n, and C is m by n, all row-major.
 *
 *   type             A          B          C
 *   AMX_BF16         amx_bf16   amx_bf16   float
 *   AMX_U8, AMX_U7   uint8_t    int8_t     int32_t
 *   AMX_S8           int8_t     int8_t     int32_t */
typedef struct {
    const amx_engine *engine;
    amx_type type;
    size_t m, n, k;
    size_t reserved[4];
} amx_brgemm;

/* One term of the sum: packed operands, aligned to 64 bytes. */
typedef struct {
    const void *a, *b;
} amx_brgemm_pair;

/* The sizes of one packed A and one packed B. */
amx_status amx_brgemm_sizes(const amx_brgemm *gemm, size_t *a_bytes, size_t *b_bytes);

amx_status amx_brgemm_pack_a(const amx_brgemm *gemm, const void *a, size_t stride, void *packed);
amx_status amx_brgemm_pack_b(const amx_brgemm *gemm, const void *b, size_t stride, void *packed);

/* `count` is at least 1. Adds the old C if `accumulate`. It configures this thread's tiles, and
 * releases them after. */
amx_status amx_brgemm_run(const amx_brgemm *gemm, const amx_brgemm_pair *batch, size_t count,
                          void *c, size_t stride, bool accumulate);

AMX_END_DECLS

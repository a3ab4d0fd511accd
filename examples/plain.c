#include <amx_mfu_plugin.h>

static void gemm(const amx_mfu_gemm *g) {
    const uint16_t *a = g->a, *b = g->b; /* BF16: a is m by k, b is k by n */
#pragma omp parallel for
    for (size_t m = 0; m < g->m; m++) {
        float *c = (float *)g->c + m * g->ldc;
        memset(c, 0, g->n * sizeof *c);
        for (size_t k = 0; k < g->k; k++) {
#pragma omp simd
            for (size_t n = 0; n < g->n; n++) {
                c[n] += amx_mfu_from_bf16(a[m * g->lda + k]) * amx_mfu_from_bf16(b[k * g->ldb + n]);
            }
        }
    }
}

AMX_MFU_PLUGIN(p) { p->gemm = gemm; }

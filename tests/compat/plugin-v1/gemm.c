/* A GEMM that relies on every field and hook. TYPES and LAYOUT choose among the declarations. */
#include "common.h"

#include <stdlib.h>

static size_t b_size(const amx_mfu_gemm *g) {
    return g->type == AMX_MFU_F32 ? 4 : g->type == AMX_MFU_BF16 ? 2 : 1;
}

static float element(uint32_t type, const void *data, size_t at, bool is_a) {
    return type == AMX_MFU_F32                    ? ((const float *)data)[at]
           : type == AMX_MFU_U8S8 && is_a         ? ((const uint8_t *)data)[at]
           : type & (AMX_MFU_U8S8 | AMX_MFU_S8S8) ? ((const int8_t *)data)[at]
                                                  : amx_mfu_from_bf16(((const uint16_t *)data)[at]);
}

static const char *prepare(amx_mfu_gemm *g) {
    if (g->params[1] != -7 || g->threads != 1 || g->n % 3 != 0) {
        return "a promise was broken";
    }
    g->state = g->params[0] ? NULL : malloc(1);
    return g->params[0] ? "it was told to refuse" : NULL;
}

static void release(amx_mfu_gemm *g) { free(g->state); }

static size_t scratch_bytes(const amx_mfu_gemm *g) { return g->k * sizeof(double); }
static size_t packed_a_bytes(const amx_mfu_gemm *g) { return g->m * g->k * sizeof(float); }
static size_t packed_b_bytes(const amx_mfu_gemm *g) { return g->n * g->k * sizeof(float); }

static void pack_a(const amx_mfu_gemm *g, void *packed) {
    for (size_t i = 0; i < g->m * g->k; i++) {
        ((float *)packed)[i] = element(g->type, g->a, i / g->k * g->lda + i % g->k, true);
    }
}

static void pack_b(const amx_mfu_gemm *g, void *packed) {
    const amx_mfu_weights codes = {g->n, g->k, g->b, g->ldb, g->group, g->scales, g->zeros, NULL};
    const size_t v = 4 / b_size(g);
    for (size_t n = 0; n < g->n; n++) {
        for (size_t k = 0; k < g->k; k++) {
            const size_t at = LAYOUT == AMX_MFU_B_KN   ? k * g->ldb + n
                              : LAYOUT == AMX_MFU_B_NK ? n * g->ldb + k
                                                       : k / v * g->ldb + n * v + k % v;
            ((float *)packed)[n * g->k + k] =
                g->group ? weight_of(g->type, &codes, n, k) : element(g->type, g->b, at, false);
        }
    }
}

static void gemm(const amx_mfu_gemm *g) {
    double *row = g->scratch;
    for (size_t m = 0; g->state && m < g->m; m++) {
        for (size_t k = 0; k < g->k; k++) {
            row[k] = ((const float *)g->a)[m * g->k + k];
        }
        for (size_t n = 0; n < g->n; n++) {
            double sum = 0;
            for (size_t k = 0; k < g->k; k++) {
                sum += row[k] * ((const float *)g->b)[n * g->k + k];
            }
            if (g->type & (AMX_MFU_U8S8 | AMX_MFU_S8S8)) {
                ((int32_t *)g->c)[m * g->ldc + n] += (int32_t)sum;
            } else {
                ((float *)g->c)[m * g->ldc + n] += (float)sum;
            }
        }
    }
}

AMX_MFU_PLUGIN(p) {
    p->name = "frozen";
    p->types = TYPES;
    amx_mfu_add_param(p, "refuse", 0, 1, 0);
    amx_mfu_add_param(p, "prefetch", -7, 100000, -7);
    p->gemm = gemm;
    p->b_layout = LAYOUT;
    p->m_multiple = 2;
    p->n_multiple = 3;
    p->k_multiple = 5;
    p->split = p->accumulates = true;
    p->prepare = prepare;
    p->scratch_bytes = scratch_bytes;
    p->packed_b_bytes = packed_b_bytes;
    p->pack_b = pack_b;
    p->packed_a_bytes = packed_a_bytes;
    p->pack_a = pack_a;
    p->release = release;
}

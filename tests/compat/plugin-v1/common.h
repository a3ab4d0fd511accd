#include "amx_mfu_plugin.h"

/* Weight k of one row of an n by k matrix, in any of the types. */
static inline float weight_of(uint32_t type, const amx_mfu_weights *w, size_t n, size_t k) {
    static const float e2m1[16] = {0, .5F, 1, 1.5F, 2, 3, 4, 6, 0, -.5F, -1, -1.5F, -2, -3, -4, -6};
    const size_t at = n * w->stride + k;
    if (type == AMX_MFU_BF16) {
        return amx_mfu_from_bf16(((const uint16_t *)w->values)[at]);
    }
    if (type == AMX_MFU_U8S8) {
        return ((const int8_t *)w->values)[at] * ((const float *)w->scales)[n];
    }
    const int code = ((const uint8_t *)w->values)[at / 2] >> (at % 2 * 4) & 15;
    const size_t group = n * ((w->k + w->group - 1) / w->group) + k / w->group;
    if (type == AMX_MFU_MXFP4) {
        return e2m1[code] * amx_mfu_from_bf16((uint16_t)(((const uint8_t *)w->scales)[group] << 7));
    }
    return (float)(code - (w->zeros ? w->zeros[group] : 8)) *
           amx_mfu_from_bf16(((const uint16_t *)w->scales)[group]);
}

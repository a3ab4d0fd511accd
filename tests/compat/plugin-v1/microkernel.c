/* A microkernel in plain C, for every unit. */
#include "amx_mfu_plugin.h"

static void multiply(const amx_mfu_block *block) {
    for (size_t at = 0; at < block->rows * 32; at++) {
        const size_t row = at / 32, column = at % 32;
        float real = block->accumulate ? ((float *)block->c)[at] : 0;
        int32_t whole = block->accumulate ? ((int32_t *)block->c)[at] : 0;
        for (size_t group = 0; group < 16 * block->steps; group++) {
            const void *a = (const char *)block->a + group / 16 * block->a_step_bytes + row * 64 +
                            group % 16 * 4;
            const void *b = (const char *)block->b + group / 16 * block->b_step_bytes +
                            column / 16 * 1024 + group % 16 * 64 + column % 16 * 4;
            for (size_t i = 0; block->type == AMX_MFU_U8S8 && i < 4; i++) {
                whole += ((const uint8_t *)a)[i] * ((const int8_t *)b)[i];
            }
            for (size_t i = 0; block->type == AMX_MFU_BF16 && i < 2; i++) {
                real += amx_mfu_from_bf16(((const uint16_t *)a)[i]) *
                        amx_mfu_from_bf16(((const uint16_t *)b)[i]);
            }
            real += block->type == AMX_MFU_F32 ? *(const float *)a * *(const float *)b : 0;
        }
        real *= (float)block->params[0];
        memcpy((float *)block->c + at, block->type == AMX_MFU_U8S8 ? (void *)&whole : &real, 4);
    }
}

AMX_MFU_PLUGIN(p) {
    p->types = AMX_MFU_BF16 | AMX_MFU_F32 | AMX_MFU_U8S8;
    p->microkernel = multiply;
    p->block_rows = 5;
    amx_mfu_add_param(p, "factor", 1, 2, 1);
}

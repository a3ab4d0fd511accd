/* What the tile kernels share: the compute types, as rows of a code table. */
#pragma once

#include "isa/target.h"
#include "isa/tile.h"
#include "kernels/job.h"

#define TILE_ROWS ((size_t)16)

/* `type` is a constant wherever this is inlined, so one instruction remains. */
#define tile_dot(type, c, a, b)                                                                    \
    do {                                                                                           \
        if ((type) == AMX_BF16) {                                                                  \
            tile_dot_bf16(c, a, b);                                                                \
        } else if ((type) == AMX_F16) {                                                            \
            tile_dot_fp16(c, a, b);                                                                \
        } else if ((type) == AMX_U8) {                                                             \
            tile_dot_u8s8(c, a, b);                                                                \
        } else {                                                                                   \
            tile_dot_s8s8(c, a, b);                                                                \
        }                                                                                          \
    } while (0)

#define TILE_ROW(type_bits, mnemonic, function)                                                    \
    {                                                                                              \
        .types = (type_bits), .instruction = (mnemonic), .run = (function),                        \
        .height = 2 * TILE_ROWS, .halves = 2, .step_cycles = 64, .tiles = true                     \
    }

/* Defines amx_code_NAME from a template, body(job, type, options). */
#define TILE_CODE(name, body, options)                                                             \
    static void name##_bf16(const amx_job *job) { body(job, AMX_BF16, options); }                  \
    static void name##_f16(const amx_job *job) { body(job, AMX_F16, options); }                    \
    static void name##_u8(const amx_job *job) { body(job, AMX_U8, options); }                      \
    static void name##_s8(const amx_job *job) { body(job, AMX_S8, options); }                      \
    const amx_microkernel BACKEND(amx_code_##name)[] = {                                           \
        TILE_ROW(TYPE_BIT(AMX_BF16), "tdpbf16ps", name##_bf16),                                    \
        TILE_ROW(TYPE_BIT(AMX_U8) | TYPE_BIT(AMX_U7), "tdpbusd", name##_u8),                       \
        TILE_ROW(TYPE_BIT(AMX_S8), "tdpbssd", name##_s8),                                          \
        TILE_ROW(TYPE_BIT(AMX_F16), "tdpfp16ps", name##_f16),                                      \
        {0},                                                                                       \
    }

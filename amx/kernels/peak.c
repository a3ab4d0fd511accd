/* Loops that saturate each kind of multiplier. They are all assembly, so that no compiler can thin
 * them out. Operands vary, since constant data draws less power and can hold a higher clock. */
#include "core/engine.h"
#include "isa/tile.h"

#include <amx/kernels.h>

enum { OPERAND_BYTES = 4096 };

typedef struct {
    _Alignas(64) uint16_t halves[OPERAND_BYTES / 2];
} operands;

/* Random signs and fractions around 1: normal numbers, whether read as BF16 or as FP32. */
static const operands *random_operands(void) {
    static _Thread_local operands made;
    uint32_t state = 1;
    for (size_t i = 0; made.halves[COUNT_OF(made.halves) - 1] == 0; i++) {
        state = state * 1664525U + 1013904223U;
        made.halves[i] = (uint16_t)(0x3f00U | (state >> 16 & 0x80ffU));
    }
    return &made;
}

#define TILE_LOOP(name, dot)                                                                       \
    static void name(size_t iterations) {                                                          \
        const char *data = (const char *)random_operands();                                        \
        tile_configure_full();                                                                     \
        tile_load(4, data, 64);                                                                    \
        tile_load(5, data + 1024, 64);                                                             \
        tile_load(6, data + 2048, 64);                                                             \
        tile_load(7, data + 3072, 64);                                                             \
        for (; iterations > 0; iterations--) {                                                     \
            dot(0, 4, 6);                                                                          \
            dot(1, 4, 7);                                                                          \
            dot(2, 5, 6);                                                                          \
            dot(3, 5, 7);                                                                          \
        }                                                                                          \
        tile_release();                                                                            \
    }

TILE_LOOP(tile_bf16, tile_dot_bf16)
TILE_LOOP(tile_u8, tile_dot_u8s8)

/* Registers 0 and 1 are operands, 2 and 3 temporaries, and the rest sums. This file is compiled
 * without AVX-512, so the compiler keeps nothing in the registers past 15. */
#define NARROW_SUMS "4,5,6,7,8,9,10,11,12,13,14,15"
#define WIDE_SUMS NARROW_SUMS ",16,17,18,19,20,21,22,23,24,25,26,27"
enum { NARROW = 12, WIDE = 24 };

#define VECTOR_LOOP(name, load, sums, body, finish)                                                \
    static void name(size_t iterations) {                                                          \
        if (iterations > 0) {                                                                      \
            __asm__ volatile(".irp r,0,1,2,3," sums "\n" load "\n.endr\n"                          \
                             ".p2align 6\n1:\n"                                                    \
                             ".irp r," sums "\n" body "\n.endr\n"                                  \
                             "dec %0\njnz 1b\n" finish                                             \
                             : "+r"(iterations)                                                    \
                             : "r"(random_operands())                                              \
                             : "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5",     \
                               "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", \
                               "xmm14", "xmm15");                                                  \
        }                                                                                          \
    }
#define ZMM_LOOP(name, body)                                                                       \
    VECTOR_LOOP(name, "vmovups 64*\\r(%1), %%zmm\\r", WIDE_SUMS, body, "vzeroupper")
#define YMM_LOOP(name, body)                                                                       \
    VECTOR_LOOP(name, "vmovups 64*\\r(%1), %%ymm\\r", NARROW_SUMS, body, "vzeroupper")
#define XMM_LOOP(name, body) VECTOR_LOOP(name, "movups 64*\\r(%1), %%xmm\\r", NARROW_SUMS, body, "")

ZMM_LOOP(zmm_bf16, "vdpbf16ps %%zmm0, %%zmm1, %%zmm\\r")
ZMM_LOOP(zmm_f32, "vfmadd231ps %%zmm0, %%zmm1, %%zmm\\r")
ZMM_LOOP(zmm_u8, "vpdpbusd %%zmm0, %%zmm1, %%zmm\\r")
ZMM_LOOP(zmm_u7, "vpmaddubsw %%zmm0, %%zmm1, %%zmm2\nvpmaddwd %%zmm3, %%zmm2, %%zmm2\n"
                 "vpaddd %%zmm2, %%zmm\\r, %%zmm\\r")
YMM_LOOP(ymm_f32, "vfmadd231ps %%ymm0, %%ymm1, %%ymm\\r")
YMM_LOOP(ymm_u8, "%{vex%} vpdpbusd %%ymm0, %%ymm1, %%ymm\\r")
YMM_LOOP(ymm_u7, "vpmaddubsw %%ymm0, %%ymm1, %%ymm2\nvpmaddwd %%ymm3, %%ymm2, %%ymm2\n"
                 "vpaddd %%ymm2, %%ymm\\r, %%ymm\\r")
XMM_LOOP(xmm_f32, "movaps %%xmm0, %%xmm2\nmulps %%xmm1, %%xmm2\naddps %%xmm2, %%xmm\\r")
XMM_LOOP(xmm_s16, "movdqa %%xmm0, %%xmm2\npmaddwd %%xmm1, %%xmm2\npaddd %%xmm2, %%xmm\\r")

#define LOOP(mnemonic, unit, ops, count, function)                                                 \
    { mnemonic, AMX_ISA_##unit, ops, (double)(ops) * (count), function }

/* A loop is offered when the engine has all that it needs, and none of what would outdo it. FP32
 * stays beside VDPBF16PS, since on Intel's cores it is the faster of the two. */
static const struct {
    amx_type type;
    uint32_t needs, outdone_by;
    amx_peak_loop loop;
} loops[] = {
    {AMX_BF16, AMX_FEATURE_AMX, 0, LOOP("tdpbf16ps", AMX, 16384, 4, tile_bf16)},
    {AMX_BF16, AMX_FEATURE_AVX512 | AMX_FEATURE_AVX512_BF16, AMX_FEATURE_AMX,
     LOOP("vdpbf16ps", AVX512, 64, WIDE, zmm_bf16)},
    {AMX_BF16, AMX_FEATURE_AVX512, AMX_FEATURE_AMX, LOOP("vfmadd231ps", AVX512, 32, WIDE, zmm_f32)},
    {AMX_BF16, AMX_FEATURE_AVX2, AMX_FEATURE_AVX512,
     LOOP("vfmadd231ps", AVX2, 16, NARROW, ymm_f32)},
    {AMX_BF16, 0, AMX_FEATURE_AVX2 | AMX_FEATURE_AVX512,
     LOOP("mulps", GENERIC, 8, NARROW, xmm_f32)},

    {AMX_U8, AMX_FEATURE_AMX, 0, LOOP("tdpbusd", AMX, 32768, 4, tile_u8)},
    {AMX_U8, AMX_FEATURE_AVX512 | AMX_FEATURE_AVX512_VNNI, AMX_FEATURE_AMX,
     LOOP("vpdpbusd", AVX512, 128, WIDE, zmm_u8)},
    {AMX_U8, AMX_FEATURE_AVX512, AMX_FEATURE_AVX512_VNNI,
     LOOP("vpmaddubsw", AVX512, 128, WIDE, zmm_u7)},
    {AMX_U8, AMX_FEATURE_AVX2 | AMX_FEATURE_AVX_VNNI, AMX_FEATURE_AVX512,
     LOOP("vpdpbusd", AVX2, 64, NARROW, ymm_u8)},
    {AMX_U8, AMX_FEATURE_AVX2, AMX_FEATURE_AVX512 | AMX_FEATURE_AVX_VNNI,
     LOOP("vpmaddubsw", AVX2, 64, NARROW, ymm_u7)},
    {AMX_U8, 0, AMX_FEATURE_AVX2 | AMX_FEATURE_AVX512,
     LOOP("pmaddwd", GENERIC, 16, NARROW, xmm_s16)},
};

const amx_peak_loop *amx_peak_loop_at(const amx_engine *engine, amx_type type, size_t index) {
    type = amx_is_byte(type) ? AMX_U8 : type;
    for (size_t i = 0; engine->isa != AMX_ISA_MODEL && i < COUNT_OF(loops); i++) {
        if (loops[i].type == type && (loops[i].needs & ~engine->features) == 0 &&
            (loops[i].outdone_by & engine->features) == 0 && index-- == 0) {
            return &loops[i].loop;
        }
    }
    return NULL;
}

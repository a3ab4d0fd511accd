/* Stands before the compiler's <immintrin.h> while amx-mfu compiles a plug-in. */
#pragma once
#pragma GCC system_header

/* The model's flags claim the tiles without turning them on. From GCC 14, its header must know. */
#pragma push_macro("__AMX_TILE__")
#if defined(AMX_MFU_TILE_MODEL)
#undef __AMX_TILE__
#endif
#include_next <immintrin.h>
#pragma pop_macro("__AMX_TILE__")

#if defined(AMX_MFU_TILE_MODEL)
#include "amx_mfu_tiles.h"
#elif !defined(__clang__)
/* GCC's intrinsics do not declare all the memory that they touch, so it may drop or delay the
 * stores to a configuration or an operand. And they take only a literal for a tile's number, where
 * Clang's and the model's take any constant. */
#undef _tile_zero
#undef _tile_loadd
#undef _tile_stream_loadd
#undef _tile_stored
#undef _tile_dpbf16ps
#undef _tile_dpbssd
#undef _tile_dpbsud
#undef _tile_dpbusd
#undef _tile_dpbuud

#define AMX_MFU_ASM(...) __extension__({ __asm__ volatile(__VA_ARGS__); })
#define AMX_MFU_CONFIG(name, config)                                                               \
    AMX_MFU_ASM(name " {(%0)|[%0]}" ::"r"((const void *)(config)) : "memory")
#define AMX_MFU_MOVE(text, tile, base, stride)                                                     \
    AMX_MFU_ASM(text::"i"((int)(tile)), "r"((const void *)(base)), "r"((long)(stride)) : "memory")
#define AMX_MFU_LOAD(name, ...)                                                                    \
    AMX_MFU_MOVE(name " {(%1,%2,1), %%tmm%c0|tmm%c0, [%1+%2*1]}", __VA_ARGS__)
#define AMX_MFU_DOT(name, c, a, b)                                                                 \
    AMX_MFU_ASM(name " {%%tmm%c2, %%tmm%c1, %%tmm%c0|tmm%c0, tmm%c1, tmm%c2}" ::"i"((int)(c)),     \
                "i"((int)(a)), "i"((int)(b)))

#define _tile_loadconfig(config) AMX_MFU_CONFIG("ldtilecfg", config)
#define _tile_storeconfig(config) AMX_MFU_CONFIG("sttilecfg", config)
#define _tile_zero(tile) AMX_MFU_ASM("tilezero {%%|}tmm%c0" ::"i"((int)(tile)))
#define _tile_loadd(tile, base, stride) AMX_MFU_LOAD("tileloadd", tile, base, stride)
#define _tile_stream_loadd(tile, base, stride) AMX_MFU_LOAD("tileloaddt1", tile, base, stride)
#define _tile_stored(tile, base, stride)                                                           \
    AMX_MFU_MOVE("tilestored {%%tmm%c0, (%1,%2,1)|[%1+%2*1], tmm%c0}", tile, base, stride)
#define _tile_dpbf16ps(c, a, b) AMX_MFU_DOT("tdpbf16ps", c, a, b)
#define _tile_dpbssd(c, a, b) AMX_MFU_DOT("tdpbssd", c, a, b)
#define _tile_dpbsud(c, a, b) AMX_MFU_DOT("tdpbsud", c, a, b)
#define _tile_dpbusd(c, a, b) AMX_MFU_DOT("tdpbusd", c, a, b)
#define _tile_dpbuud(c, a, b) AMX_MFU_DOT("tdpbuud", c, a, b)
#endif

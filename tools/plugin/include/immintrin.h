/* Stands before the compiler's <immintrin.h> while amx-mfu compiles a plug-in. */
#pragma once
#pragma GCC system_header

#include_next <immintrin.h>

#if defined(AMX_MFU_TILE_MODEL)
#include "amx_mfu_tiles.h"
#elif !defined(__clang__) && defined(_tile_loadd_internal) && defined(_tile_stream_loadd_internal)
/* GCC's intrinsics do not declare all the memory that they read, so it may drop or delay the stores
 * to a configuration or an operand. */
#define AMX_MFU_READS(instruction)                                                                 \
    __extension__({                                                                                \
        __asm__ volatile("" ::: "memory");                                                         \
        instruction;                                                                               \
        __asm__ volatile("" ::: "memory");                                                         \
    })
#undef _tile_loadd
#undef _tile_stream_loadd
#define _tile_loadd(tile, base, stride) AMX_MFU_READS(_tile_loadd_internal(tile, base, stride))
#define _tile_stream_loadd(tile, base, stride)                                                     \
    AMX_MFU_READS(_tile_stream_loadd_internal(tile, base, stride))
#define _tile_loadconfig(config)                                                                   \
    __extension__({ __asm__ volatile("ldtilecfg (%0)" ::"r"((const void *)(config)) : "memory"); })
#endif

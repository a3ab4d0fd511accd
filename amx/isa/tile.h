/* The tile instructions: inline assembly, or calls of the tile model.
 *
 * These stand in for the compilers' intrinsics, which GCC 12 miscompiles: they do not declare the
 * memory that they read, so stores to a configuration or an operand can vanish.
 *
 * Tile numbers are constants from 0 to 7. Strides are in bytes. */
#pragma once

#include <amx/model.h>

#if defined(AMX_BACKEND_DRY)

#include "isa/observer.h"

#define TILE_SITE ((amx_site){__FILE__, __LINE__})
#define TILE_MOVE(kind, tile, base, stride, streaming)                                             \
    amx_dry_move(TILE_SITE, kind, tile, base, stride, streaming)

#define tile_configure(config) ((void)(config), amx_dry_tile(TILE_SITE, AMX_EVENT_CONFIGURE, 0))
#define tile_release() amx_dry_tile(TILE_SITE, AMX_EVENT_RELEASE, 0)
#define tile_zero(tile) amx_dry_tile(TILE_SITE, AMX_EVENT_TILE_ZERO, tile)
#define tile_load(tile, base, stride) TILE_MOVE(AMX_EVENT_TILE_LOAD, tile, base, stride, false)
#define tile_load_stream(tile, base, stride)                                                       \
    TILE_MOVE(AMX_EVENT_TILE_LOAD, tile, base, stride, true)
#define tile_store(tile, base, stride) TILE_MOVE(AMX_EVENT_TILE_STORE, tile, base, stride, false)
#define tile_dot_bf16(c, a, b) amx_dry_dot(TILE_SITE, AMX_DOT_BF16, c, a, b)
#define tile_dot_fp16(c, a, b) amx_dry_dot(TILE_SITE, AMX_DOT_FP16, c, a, b)
#define tile_dot_u8s8(c, a, b) amx_dry_dot(TILE_SITE, AMX_DOT_US, c, a, b)
#define tile_dot_s8s8(c, a, b) amx_dry_dot(TILE_SITE, AMX_DOT_SS, c, a, b)
#define tile_note_buffer(base, size, layout) ((void)(base), (void)(size), (void)(layout))
#define tile_expand(tile, codes, bytes) amx_dry_expand(TILE_SITE, tile, codes, bytes)

#elif defined(AMX_BACKEND_MODEL)

#define TILE_SITE ((amx_site){__FILE__, __LINE__})

#define tile_configure(config) amx_model_configure(TILE_SITE, config)
#define tile_release() amx_model_release(TILE_SITE)
#define tile_zero(tile) amx_model_zero(TILE_SITE, tile)
#define tile_load(tile, base, stride) amx_model_load(TILE_SITE, tile, base, stride, false)
#define tile_load_stream(tile, base, stride) amx_model_load(TILE_SITE, tile, base, stride, true)
#define tile_store(tile, base, stride) amx_model_store(TILE_SITE, tile, base, stride)
#define tile_dot_bf16(c, a, b) amx_model_dot(TILE_SITE, AMX_DOT_BF16, c, a, b)
#define tile_dot_fp16(c, a, b) amx_model_dot(TILE_SITE, AMX_DOT_FP16, c, a, b)
#define tile_dot_u8s8(c, a, b) amx_model_dot(TILE_SITE, AMX_DOT_US, c, a, b)
#define tile_dot_s8s8(c, a, b) amx_model_dot(TILE_SITE, AMX_DOT_SS, c, a, b)

/* Tells a checker where tiles may read and write. `layout` may be NULL. */
#define tile_note_buffer(base, size, layout)                                                       \
    amx_model_report(&(amx_event){.kind = AMX_EVENT_BUFFER,                                        \
                                  .site = TILE_SITE,                                               \
                                  .address = (base),                                               \
                                  .bytes = (size),                                                 \
                                  .buffer = (layout)})

#else

#define TILE_LOAD(mnemonic, tile, base, stride)                                                    \
    __asm__ volatile(mnemonic " (%0,%1,1), %%tmm%c2"                                               \
                     :                                                                             \
                     : "r"((const void *)(base)), "r"((ptrdiff_t)(stride)), "i"(tile)              \
                     : "memory")
#define TILE_DOT(mnemonic, c, a, b)                                                                \
    __asm__ volatile(mnemonic " %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(c), "i"(a), "i"(b))

#define tile_configure(config)                                                                     \
    __asm__ volatile("ldtilecfg %0" : : "m"(*(const amx_tile_config *)(config)))
#define tile_release() __asm__ volatile("tilerelease")
#define tile_zero(tile) __asm__ volatile("tilezero %%tmm%c0" : : "i"(tile))
#define tile_load(tile, base, stride) TILE_LOAD("tileloadd", tile, base, stride)
#define tile_load_stream(tile, base, stride) TILE_LOAD("tileloaddt1", tile, base, stride)
#define tile_store(tile, base, stride)                                                             \
    __asm__ volatile("tilestored %%tmm%c2, (%0,%1,1)"                                              \
                     :                                                                             \
                     : "r"((void *)(base)), "r"((ptrdiff_t)(stride)), "i"(tile)                    \
                     : "memory")
#define tile_dot_bf16(c, a, b) TILE_DOT("tdpbf16ps", c, a, b)
/* TDPFP16PS, in bytes for assemblers that are older than it. */
#define tile_dot_fp16(c, a, b)                                                                     \
    __asm__ volatile(".byte 0xc4, 0xe2, %c0, 0x5c, %c1"                                            \
                     :                                                                             \
                     : "i"((15 - (b)) << 3 | 3), "i"(0xc0 | (c) << 3 | (a)))
#define tile_dot_u8s8(c, a, b) TILE_DOT("tdpbusd", c, a, b)
#define tile_dot_s8s8(c, a, b) TILE_DOT("tdpbssd", c, a, b)

#define tile_note_buffer(base, size, layout) ((void)(base), (void)(size), (void)(layout))

#endif

#if !defined(AMX_BACKEND_DRY)
#define tile_expand(tile, codes, bytes) __builtin_trap() /* no hardware has it */
#endif

/* The one configuration that the library uses: eight full tiles. Reconfiguring would zero the
 * accumulators, so tails are padded in memory instead. */
static inline void tile_configure_full(void) {
    static const amx_tile_config full __attribute__((aligned(64))) = {
        .palette = 1,
        .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
        .rows = {16, 16, 16, 16, 16, 16, 16, 16},
    };
    tile_configure(&full);
}

/* Intel's _tile_* intrinsics on amx-mfu's software tile model, for a plug-in on any x86-64 CPU.
 *
 * No source needs to name this header: when amx-mfu compiles a plug-in, <immintrin.h> brings it in.
 * `amx-mfu plugin --print-cflags --for model` does the same for a build of your own. The functions
 * are the command's, and are bound when it loads the plug-in. */
#ifndef AMX_MFU_TILES_H
#define AMX_MFU_TILES_H

#include <immintrin.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The first letter of an integer product is A's signedness, the second B's. */
enum {
    AMX_MFU_DOT_BF16,
    AMX_MFU_DOT_FP16,
    AMX_MFU_DOT_SS,
    AMX_MFU_DOT_SU,
    AMX_MFU_DOT_US,
    AMX_MFU_DOT_UU
};

#pragma GCC visibility push(default)
void amx_mfu_tile_configure(const char *file, int line, const void *config);
void amx_mfu_tile_read_config(void *config);
void amx_mfu_tile_release(const char *file, int line);
void amx_mfu_tile_zero(const char *file, int line, int tile);
void amx_mfu_tile_load(const char *file, int line, int tile, const void *base, ptrdiff_t stride,
                       int streaming);
void amx_mfu_tile_store(const char *file, int line, int tile, void *base, ptrdiff_t stride);
void amx_mfu_tile_dot(const char *file, int line, int type, int c, int a, int b);
void amx_mfu_model_prefetch(const char *file, int line, const void *address, int locality);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#undef _tile_loadconfig
#undef _tile_storeconfig
#undef _tile_release
#undef _tile_zero
#undef _tile_loadd
#undef _tile_stream_loadd
#undef _tile_stored
#undef _tile_dpbf16ps
#undef _tile_dpfp16ps
#undef _tile_dpbssd
#undef _tile_dpbsud
#undef _tile_dpbusd
#undef _tile_dpbuud

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define AMX_MFU_SITE __FILE__, __LINE__
#define _tile_loadconfig(config) amx_mfu_tile_configure(AMX_MFU_SITE, config)
#define _tile_storeconfig(config) amx_mfu_tile_read_config(config)
#define _tile_release() amx_mfu_tile_release(AMX_MFU_SITE)
#define _tile_zero(tile) amx_mfu_tile_zero(AMX_MFU_SITE, tile)
#define _tile_loadd(tile, base, stride)                                                            \
    amx_mfu_tile_load(AMX_MFU_SITE, tile, (const void *)(base), (ptrdiff_t)(stride), 0)
#define _tile_stream_loadd(tile, base, stride)                                                     \
    amx_mfu_tile_load(AMX_MFU_SITE, tile, (const void *)(base), (ptrdiff_t)(stride), 1)
#define _tile_stored(tile, base, stride)                                                           \
    amx_mfu_tile_store(AMX_MFU_SITE, tile, (void *)(base), (ptrdiff_t)(stride))
#define _tile_dpbf16ps(c, a, b) amx_mfu_tile_dot(AMX_MFU_SITE, AMX_MFU_DOT_BF16, c, a, b)
#define _tile_dpfp16ps(c, a, b) amx_mfu_tile_dot(AMX_MFU_SITE, AMX_MFU_DOT_FP16, c, a, b)
#define _tile_dpbssd(c, a, b) amx_mfu_tile_dot(AMX_MFU_SITE, AMX_MFU_DOT_SS, c, a, b)
#define _tile_dpbsud(c, a, b) amx_mfu_tile_dot(AMX_MFU_SITE, AMX_MFU_DOT_SU, c, a, b)
#define _tile_dpbusd(c, a, b) amx_mfu_tile_dot(AMX_MFU_SITE, AMX_MFU_DOT_US, c, a, b)
#define _tile_dpbuud(c, a, b) amx_mfu_tile_dot(AMX_MFU_SITE, AMX_MFU_DOT_UU, c, a, b)

/* A prediction must see the prefetches too. A build that may be timed keeps the real ones. */
#ifndef AMX_MFU_REAL_PREFETCHES
#undef _mm_prefetch
#define _mm_prefetch(address, hint)                                                                \
    amx_mfu_model_prefetch(AMX_MFU_SITE, (const void *)(address), (int)(hint))
#define AMX_MFU_PREFETCH(address, writes, locality, ...) _mm_prefetch(address, locality)
#define __builtin_prefetch(...) AMX_MFU_PREFETCH(__VA_ARGS__, 3, 3, 3)
#endif
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#endif

/* A tile kernel as people write them, with the mistake that --set fault=N chooses. A comment names
 * each line that the hazard checker must blame. */
#include <amx_mfu_plugin.h>
#include <immintrin.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !defined(__AMX_BF16__) && !defined(__AMXBF16__) && !defined(AMX_MFU_REAL_PREFETCHES)
#error "a kernel may ask whether the compiler has AMX"
#endif

enum { NONE, NO_CONFIG, NOT_ZEROED, PAST_THE_END, CRASHES, HANGS };

static void gemm(const amx_mfu_gemm *g) {
    const long fault = g->params[0];
    if (syscall(SYS_arch_prctl, 0x1023, 18) != 0 || fault == CRASHES) {
        abort();
    }
    if (fault == HANGS) {
        pause();
    }
    uint8_t config[64] = {[0] = 1, [16] = 64, [18] = 64, [20] = 64, [48] = 16, 16, 16};
    if (fault != NO_CONFIG) {
        _tile_loadconfig(config);
    }
    float sums[16][16] __attribute__((aligned(64))); /* its own memory is no overrun */
    for (size_t m = 0; m < g->m; m += 16) {
        for (size_t n = 0; n < g->n; n += 16) {
            if (fault != NOT_ZEROED) {
                _tile_zero(0); /* no-config */
            }
            for (size_t k = 0; k < g->k; k += 32) {
                const uint16_t *a = (const uint16_t *)g->a + (m + (fault == PAST_THE_END)) * g->k;
                _tile_loadd(1, a + k, 2 * g->k); /* out-of-bounds */
                _tile_loadd(2, (const uint16_t *)g->b + k * g->n + 2 * n, 4 * g->n);
                _tile_dpbf16ps(0, 1, 2); /* unset-tile */
            }
            _tile_stored(0, sums, 64);
            for (size_t row = 0; row < 16; row++) {
                memcpy((float *)g->c + (m + row) * g->ldc + n, sums[row], 64);
            }
        }
    }
    _tile_release();
}

AMX_MFU_PLUGIN(p) {
    p->gemm = gemm;
    p->b_layout = AMX_MFU_B_VNNI;
    p->m_multiple = p->n_multiple = 16;
    p->k_multiple = 32;
    amx_mfu_add_param(p, "fault", NONE, HANGS, NONE);
}

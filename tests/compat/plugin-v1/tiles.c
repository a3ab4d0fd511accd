/* One tile at a time, with every function of the tile model's header. */
#include "amx_mfu_plugin.h"
#include "amx_mfu_tiles.h"

static void gemm(const amx_mfu_gemm *g) {
    const size_t size = g->type == AMX_MFU_BF16 ? 2 : 1;
    uint8_t config[64] = {[0] = 1, [16] = 64, [18] = 64, [20] = 64, [48] = 16, 16, 16};
    _tile_loadconfig(config);
    _tile_storeconfig(config);
    for (size_t m = 0; m < g->m; m += config[48]) {
        for (size_t n = 0; n < g->n; n += 16) {
            _tile_zero(0);
            for (size_t k = 0; k < g->k * size; k += 64) {
                _mm_prefetch((const char *)g->a + k + 64, _MM_HINT_T0);
                _tile_stream_loadd(1, (const char *)g->a + m * g->lda * size + k, g->lda * size);
                _tile_loadd(2, (const char *)g->b + k * g->n + n * 4, g->ldb * size);
                if (g->type == AMX_MFU_BF16) {
                    _tile_dpbf16ps(0, 1, 2);
                } else {
                    _tile_dpbssd(0, 1, 2);
                }
            }
            _tile_stored(0, (float *)g->c + m * g->ldc + n, g->ldc * 4);
        }
    }
    _tile_release();
}

AMX_MFU_PLUGIN(p) {
    p->gemm = gemm;
    p->types = AMX_MFU_BF16 | AMX_MFU_S8S8;
    p->b_layout = AMX_MFU_B_VNNI;
    p->m_multiple = p->n_multiple = 16;
    p->k_multiple = 64;
}

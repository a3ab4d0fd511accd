// The inner loop alone. amx-mfu's driver packs, blocks, threads, decodes 4-bit weights and fuses.
#include <amx_mfu_plugin.h>
#include <immintrin.h>

#include <algorithm>

namespace {

constexpr size_t row_bytes = 64, tile_bytes = 1024, sum_row_bytes = 128;
enum { C00, C01, C10, C11, A0, A1, B0, B1 }; // the tiles

void multiply(const amx_mfu_block *block) {
    char *upper = static_cast<char *>(block->c), *lower = upper + 16 * sum_row_bytes;
    if (block->accumulate) {
        _tile_loadd(C00, upper, sum_row_bytes);
        _tile_loadd(C01, upper + row_bytes, sum_row_bytes);
        _tile_loadd(C10, lower, sum_row_bytes);
        _tile_loadd(C11, lower + row_bytes, sum_row_bytes);
    } else {
        _tile_zero(C00);
        _tile_zero(C01);
        _tile_zero(C10);
        _tile_zero(C11);
    }
    const char *a = static_cast<const char *>(block->a), *b = static_cast<const char *>(block->b);
    const char *wanted = static_cast<const char *>(block->prefetch);
    size_t fetched = 0;
    const size_t share = block->prefetch_bytes / block->steps + 1;
    for (size_t step = 0; step < block->steps; step++) {
        _tile_stream_loadd(A0, a, row_bytes);
        _tile_loadd(B0, b, row_bytes);
        _tile_dpbf16ps(C00, A0, B0);
        _tile_loadd(B1, b + tile_bytes, row_bytes);
        _tile_dpbf16ps(C01, A0, B1);
        _tile_stream_loadd(A1, a + tile_bytes, row_bytes);
        _tile_dpbf16ps(C10, A1, B0);
        _tile_dpbf16ps(C11, A1, B1);
        for (; fetched < std::min((step + 1) * share, block->prefetch_bytes); fetched += 64) {
            _mm_prefetch(wanted + fetched, _MM_HINT_T1);
        }
        a += block->a_step_bytes;
        b += block->b_step_bytes;
    }
    _tile_stored(C00, upper, sum_row_bytes);
    _tile_stored(C01, upper + row_bytes, sum_row_bytes);
    _tile_stored(C10, lower, sum_row_bytes);
    _tile_stored(C11, lower + row_bytes, sum_row_bytes);
}

} // namespace

AMX_MFU_PLUGIN(p) { p->microkernel = multiply; }

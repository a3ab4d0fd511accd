// The inner loop alone. amx-mfu's driver packs, blocks, threads, decodes 4-bit weights and fuses.
#include <amx_mfu_plugin.h>
#include <immintrin.h>

#include <algorithm>

namespace {

constexpr size_t row_bytes = 64, tile_bytes = 1024, sum_row_bytes = 128;

// Tiles 0 to 3 hold the sums, 4 and 5 hold A, and 6 and 7 hold B.
void multiply(const amx_mfu_block *block) {
    char *upper = static_cast<char *>(block->c), *lower = upper + 16 * sum_row_bytes;
    if (block->accumulate) {
        _tile_loadd(0, upper, sum_row_bytes);
        _tile_loadd(1, upper + row_bytes, sum_row_bytes);
        _tile_loadd(2, lower, sum_row_bytes);
        _tile_loadd(3, lower + row_bytes, sum_row_bytes);
    } else {
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        _tile_zero(3);
    }
    const char *a = static_cast<const char *>(block->a), *b = static_cast<const char *>(block->b);
    const char *wanted = static_cast<const char *>(block->prefetch);
    size_t fetched = 0;
    const size_t share = block->prefetch_bytes / block->steps + 1;
    for (size_t step = 0; step < block->steps; step++) {
        _tile_stream_loadd(4, a, row_bytes);
        _tile_loadd(6, b, row_bytes);
        _tile_dpbf16ps(0, 4, 6);
        _tile_loadd(7, b + tile_bytes, row_bytes);
        _tile_dpbf16ps(1, 4, 7);
        _tile_stream_loadd(5, a + tile_bytes, row_bytes);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
        for (; fetched < std::min((step + 1) * share, block->prefetch_bytes); fetched += 64) {
            _mm_prefetch(wanted + fetched, _MM_HINT_T1);
        }
        a += block->a_step_bytes;
        b += block->b_step_bytes;
    }
    _tile_stored(0, upper, sum_row_bytes);
    _tile_stored(1, upper + row_bytes, sum_row_bytes);
    _tile_stored(2, lower, sum_row_bytes);
    _tile_stored(3, lower + row_bytes, sum_row_bytes);
}

} // namespace

AMX_MFU_PLUGIN(p) { p->microkernel = multiply; }

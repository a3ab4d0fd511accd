/* A 2 x 2 AMX kernel in Intel's ordinary intrinsics, with packed weights and a parameter. */
#include <amx_mfu_plugin.h>
#include <immintrin.h>

enum { BLOCK = 32, ROW_BYTES = 64, TILE_BYTES = 1024 };
enum { ROWS_TOGETHER }; /* the parameters */

static const struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} eight_full_tiles = {.palette = 1,
                      .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                      .rows = {16, 16, 16, 16, 16, 16, 16, 16}};

static size_t element_bytes(const amx_mfu_gemm *g) { return g->type == AMX_MFU_BF16 ? 2 : 1; }
static size_t depth_bytes(const amx_mfu_gemm *g) { return g->k * element_bytes(g); }
static size_t packed_b_bytes(const amx_mfu_gemm *g) { return g->n * depth_bytes(g); }

static const char *prepare(amx_mfu_gemm *g) {
    return depth_bytes(g) % ROW_BYTES ? "8-bit products need K to be a multiple of 64" : NULL;
}

/* From one wide VNNI matrix to dense tiles, in the order in which they are loaded. */
static void pack_b(const amx_mfu_gemm *g, void *packed) {
    char *to = packed;
    for (size_t n = 0; n < g->n; n += BLOCK) {
        for (size_t step = 0; step < depth_bytes(g) / ROW_BYTES; step++) {
            for (size_t row = 0; row < 32; row++, to += ROW_BYTES) {
                const size_t from_row = 16 * step + row % 16, column = n + row / 16 * 16;
                memcpy(to, (const char *)g->b + (from_row * g->n + column) * 4, ROW_BYTES);
            }
        }
    }
}

/* Tiles 0 to 3 hold the sums, 4 and 5 hold A, and 6 and 7 hold B. */
#define MULTIPLY(c, a, b)                                                                          \
    if (g->type == AMX_MFU_BF16) {                                                                 \
        _tile_dpbf16ps(c, a, b);                                                                   \
    } else {                                                                                       \
        _tile_dpbusd(c, a, b);                                                                     \
    }

static void block(const amx_mfu_gemm *g, size_t m, size_t n) {
    const size_t a_stride = g->lda * element_bytes(g), c_stride = g->ldc * sizeof(float);
    const char *a = (const char *)g->a + m * a_stride;
    const char *b = (const char *)g->b + n * depth_bytes(g);
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (const char *end = a + depth_bytes(g); a < end; a += ROW_BYTES, b += 2 * TILE_BYTES) {
        _tile_loadd(4, a, a_stride);
        _tile_loadd(6, b, ROW_BYTES);
        MULTIPLY(0, 4, 6)
        _tile_loadd(7, b + TILE_BYTES, ROW_BYTES);
        MULTIPLY(1, 4, 7)
        _tile_loadd(5, a + 16 * a_stride, a_stride);
        MULTIPLY(2, 5, 6)
        MULTIPLY(3, 5, 7)
    }
    char *c = (char *)g->c + m * c_stride + n * sizeof(float);
    _tile_stored(0, c, c_stride);
    _tile_stored(1, c + ROW_BYTES, c_stride);
    _tile_stored(2, c + 16 * c_stride, c_stride);
    _tile_stored(3, c + 16 * c_stride + ROW_BYTES, c_stride);
}

static void gemm(const amx_mfu_gemm *g) {
    const size_t rows = (size_t)g->params[ROWS_TOGETHER] * BLOCK;
    _tile_loadconfig(&eight_full_tiles);
    for (size_t first = 0; first < g->m; first += rows) {
        for (size_t n = 0; n < g->n; n += BLOCK) {
            for (size_t m = first; m < first + rows && m < g->m; m += BLOCK) {
                block(g, m, n);
            }
        }
    }
    _tile_release();
}

AMX_MFU_PLUGIN(p) {
    p->gemm = gemm;
    p->types = AMX_MFU_BF16 | AMX_MFU_U8S8;
    p->b_layout = AMX_MFU_B_VNNI;
    p->m_multiple = p->n_multiple = p->k_multiple = BLOCK;
    p->split = true;
    p->prepare = prepare;
    p->packed_b_bytes = packed_b_bytes;
    p->pack_b = pack_b;
    amx_mfu_add_param(p, "strips", 1, 1024, 8); /* of 32 rows, that stay in L2 together */
}

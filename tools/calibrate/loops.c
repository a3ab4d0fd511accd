#include "tools/calibrate/loops.h"

#include "amx/isa/tile.h"

enum { ROW = AMX_TILE_ROW_BYTES, TILE = AMX_TILE_ROWS * ROW };

void loop_chain(size_t count) {
    for (size_t value = 3; count > 0; count--) {
        __asm__ volatile("imul %0, %0" : "+r"(value) : : "cc");
    }
}

void **loop_chase(void **node, size_t count) {
    for (; count > 0; count--) {
        node = *(void *volatile *)node;
    }
    return node;
}

/* A store waits for the products, and the fence for the store, so none outlives its loop. */
static void finish(void) {
    _Alignas(ROW) char sums[TILE];
    tile_store(3, sums, ROW);
    __asm__ volatile("mfence" : : : "memory");
    tile_release();
}

static void load_operands(const sheet *over) {
    tile_configure_full();
    tile_load(4, over->data, ROW);
    tile_load(5, over->data + TILE, ROW);
    tile_load(6, over->data + (size_t)2 * TILE, ROW);
    tile_load(7, over->data + (size_t)3 * TILE, ROW);
}

static inline __attribute__((always_inline)) void four_products(void) {
    tile_dot_bf16(0, 4, 6);
    tile_dot_bf16(1, 4, 7);
    tile_dot_bf16(2, 5, 6);
    tile_dot_bf16(3, 5, 7);
}

size_t loop_products(const sheet *over, size_t turns) {
    load_operands(over);
    for (size_t i = 0; i < turns; i++) {
        four_products();
    }
    finish();
    return 4 * turns;
}

/* Live 512-bit registers lower the clock further on some parts, and every operator has them. */
size_t loop_products_and_vectors(const sheet *over, size_t turns) {
    load_operands(over);
    for (size_t i = 0; i < turns; i++) {
        four_products();
        __asm__ volatile(".irp r,0,1,2,3\n"
                         "vmovups 64*\\r(%0), %%zmm\\r\n"
                         "vfmadd231ps 256(%0), %%zmm\\r, %%zmm\\r\n"
                         ".endr"
                         :
                         : "r"(over->data)
                         : "memory", "xmm0", "xmm1", "xmm2", "xmm3");
    }
    __asm__ volatile("vzeroupper");
    finish();
    return 4 * turns;
}

size_t loop_configure(const sheet *over, size_t turns) {
    (void)over;
    for (size_t i = 0; i < turns; i++) {
        tile_configure_full();
    }
    tile_release();
    return turns;
}

/* Two bands of 16 rows at a time, from left to right, as a GEMM reads its left operand. */
#define TRANSFER_LOOP(name, transfer)                                                              \
    size_t name(const sheet *over, size_t turns) {                                                 \
        const sheet own = *over;                                                                   \
        const size_t band = AMX_TILE_ROWS * own.stride, pairs = own.bytes / (2 * band);            \
        load_operands(&own);                                                                       \
        for (size_t turn = 0; turn < turns; turn++) {                                              \
            for (char *row = own.data; row < own.data + pairs * 2 * band; row += 2 * band) {       \
                for (size_t column = 0; column < own.width; column += ROW) {                       \
                    transfer(4, row + column, own.stride);                                         \
                    transfer(5, row + band + column, own.stride);                                  \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        finish();                                                                                  \
        return turns * pairs * 2 * (own.width / ROW);                                              \
    }

TRANSFER_LOOP(loop_loads, tile_load)
TRANSFER_LOOP(loop_streaming_loads, tile_load_stream)
TRANSFER_LOOP(loop_stores, tile_store)

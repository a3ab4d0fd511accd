/* The experiments that repeat a few instructions. */
#include "tools/validate/emit.h"
#include "tools/validate/experiment.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BODY(name)                                                                                 \
    static void name(timing_core *core, const void *stride __attribute__((unused)),                \
                     unsigned turn __attribute__((unused)))
#define STRIDE (*(const uint64_t *)stride)

enum { SECOND_ROWS = 65536, ACCUMULATORS = 8, FMAS = 64, LARGEST_STRIDE = 1 << 30 };

typedef struct {
    const char *name; /* one that ends in "stride" is followed by a number */
    void (*body)(timing_core *, const void *stride, unsigned turn);
    void (*baseline)(timing_core *, const void *stride, unsigned turn); /* is subtracted */
    bool huge_pages;
} loop;

static uint64_t dense(unsigned tile) { return buffer_at(0) + (uint64_t)TILE_BYTES * tile; }

BODY(load_stream) { load(core, turn % 8, dense(turn % 8), ROW); }
BODY(store_stream) { store(core, turn % 8, dense(turn % 8), ROW); }
BODY(zero_stream) { zero(core, turn % 8); }
BODY(load_alternating) { load(core, 4 + turn % 4, dense(turn % 2), ROW); }
BODY(tdp4) { four_products(core); }
BODY(chain_c) { product(core, 0, 6, 7); }
BODY(chain_a) { product(core, 1 - turn % 2, turn % 2, 7); }
BODY(chain_b) { product(core, 1 - turn % 2, 6, turn % 2); }
BODY(four_accumulators) { product(core, turn % 4, 4, 5); }
BODY(six_accumulators) { product(core, turn % 6, 6, 7); }
BODY(configure) { EMIT(core, .kind = TIMING_TILE_CONFIGURE); }
BODY(lfence) { EMIT(core, .kind = TIMING_LOAD_FENCE); }
BODY(mfence) { EMIT(core, .kind = TIMING_MEMORY_FENCE); }

BODY(load2_dense) {
    load(core, 0, dense(0), ROW);
    load(core, 1, dense(1), ROW);
}

BODY(load8_dense) {
    for (unsigned tile = 0; tile < 8; tile++) {
        load_stream(core, stride, tile);
    }
}

BODY(load2_strided) {
    load(core, 0, buffer_at(1), STRIDE);
    load(core, 1, buffer_at(1) + SECOND_ROWS, STRIDE);
}

BODY(step_strided) {
    load(core, 4, buffer_at(1), STRIDE);
    load(core, 6, dense(2), ROW);
    product(core, 0, 4, 6);
    load(core, 5, buffer_at(1) + SECOND_ROWS, STRIDE);
    product(core, 2, 5, 6);
    load(core, 7, dense(3), ROW);
    product(core, 1, 4, 7);
    product(core, 3, 5, 7);
}

BODY(product_fenced) {
    chain_c(core, stride, turn);
    lfence(core, stride, turn);
}

BODY(zero_product_fenced) {
    zero(core, 0);
    product_fenced(core, stride, turn);
}

BODY(load_fenced) {
    load(core, 0, dense(0), ROW);
    lfence(core, stride, turn);
}

BODY(cold_load_fenced) {
    load(core, 0, dense(4 * turn), ROW);
    lfence(core, stride, turn);
}

BODY(store_fenced) {
    store(core, 0, dense(0), ROW);
    mfence(core, stride, turn);
}

BODY(configure_fenced) {
    configure(core, stride, turn);
    lfence(core, stride, turn);
}

static void fmas(timing_core *core) {
    for (unsigned i = 0; i < FMAS; i++) {
        const uint8_t sum = 1 + i % ACCUMULATORS;
        EMIT(core, .kind = TIMING_VECTOR, .unit = TIMING_FLOAT, .count = 1, .to = sum,
             .from = {sum});
    }
}

BODY(products_and_fmas) {
    tdp4(core, stride, turn);
    fmas(core);
}

BODY(products_and_spilled_fmas) {
    call(core);
    tdp4(core, stride, turn);
    call(core);
    for (unsigned i = 0; i < ACCUMULATORS; i++) {
        EMIT(core, .kind = TIMING_VECTOR_LOAD, .address = dense(0) + (uint64_t)i * ROW,
             .bytes = ROW, .to = 1 + i);
    }
    fmas(core);
    for (unsigned i = 0; i < ACCUMULATORS; i++) {
        EMIT(core, .kind = TIMING_VECTOR_STORE, .address = dense(0) + (uint64_t)i * ROW,
             .bytes = ROW, .from = {1 + i});
    }
}

static bool is_named(const loop *candidate, const char *variant, uint64_t *stride) {
    const size_t length = strlen(candidate->name);
    if (length < 6 || strcmp(candidate->name + length - 6, "stride") != 0) {
        return strcmp(candidate->name, variant) == 0;
    }
    if (strncmp(candidate->name, variant, length) != 0) {
        return false;
    }
    const char *digits = variant + length;
    *stride = strtoull(digits, NULL, 10);
    return *digits != '\0' && digits[strspn(digits, "0123456789")] == '\0' &&
           *stride <= LARGEST_STRIDE;
}

static double loop_cycles(const loop *loops, const timing_machine *machine, const trial *asked) {
    uint64_t stride = 0;
    for (; !is_named(loops, asked->variant, &stride); loops++) {
        if (loops[1].name == NULL) {
            return NAN;
        }
    }
    timing_core *core = core_with_pages(machine, asked->threads, loops->huge_pages ? 2048 : 4);
    double taken = steady_cycles(core, &stride, loops->body);
    if (loops->baseline != NULL) {
        taken -= steady_cycles(core, &stride, loops->baseline);
    }
    timing_destroy(core);
    return taken;
}

static double bf16_loop_cycles(const timing_machine *machine, const trial *asked) {
    static const loop loops[] = {
        {"load8_dense", .body = load8_dense},    {"load2_dense", .body = load2_dense},
        {"load2_stride", .body = load2_strided}, {"tdp4", .body = tdp4},
        {"step_stride", .body = step_strided},   {0},
    };
    return loop_cycles(loops, machine, asked);
}

static double instruction_cycles(const timing_machine *machine, const trial *asked) {
    static const loop loops[] = {
        {"tdp_chain_c", .body = chain_c},
        {"tdp_six_acc", .body = six_accumulators},
        {"tdp_chain_a", .body = chain_a},
        {"tdp_chain_b", .body = chain_b},
        {"zero_stream", .body = zero_stream},
        {"load_stream", .body = load_stream},
        {"store_stream", .body = store_stream},
        {"zero_c_then_tdp", .body = zero_product_fenced, .baseline = product_fenced},
        {"load_fenced_l1", .body = load_fenced, .baseline = lfence},
        {"load_fenced_dram", .body = cold_load_fenced, .baseline = lfence, .huge_pages = true},
        {"store_fenced", .body = store_fenced, .baseline = mfence},
        {"config_same", .body = configure},
        {"config_alternating", .body = configure},
        {"config_fenced", .body = configure_fenced, .baseline = lfence},
        {0},
    };
    return loop_cycles(loops, machine, asked);
}

static double gnr_loop_cycles(const timing_machine *machine, const trial *asked) {
    static const loop loops[] = {
        {"tdp_four_acc", .body = four_accumulators},
        {"tdp_one_acc", .body = chain_c},
        {"tdp_live_zmm", .body = four_accumulators},
        {"load_l1", .body = load_alternating},
        {"tdp4_fma64", .body = products_and_fmas},
        {"tdp4_fma64_spill", .body = products_and_spilled_fmas},
        {0},
    };
    return loop_cycles(loops, machine, asked);
}

const experiment bf16_loops = {"bf16_loops", "bf16", EXPERIMENT_LOOP,
                               "load8_dense, load2_dense, load2_strideX, tdp4, step_strideX",
                               bf16_loop_cycles};
const experiment instructions = {
    "instructions", "bf16", EXPERIMENT_LOOP,
    "tdp_chain_a, tdp_chain_b, tdp_chain_c, tdp_six_acc, zero_stream, load_stream, store_stream, "
    "zero_c_then_tdp, load_fenced_l1, load_fenced_dram, store_fenced, config_same, "
    "config_alternating, config_fenced",
    instruction_cycles};
const experiment gnr_loops = {
    "gnr_loops", "bf16", EXPERIMENT_LOOP,
    "tdp_four_acc, tdp_one_acc, tdp_live_zmm, load_l1, tdp4_fma64, tdp4_fma64_spill",
    gnr_loop_cycles};

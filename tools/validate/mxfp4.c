/* One step of decoding MXFP4 weights and multiplying by them. Its author does not say where the
 * data was, so it is all taken to be in L1. */
#include "tools/validate/emit.h"
#include "tools/validate/experiment.h"

#include <math.h>
#include <string.h>

enum { ROUNDS = 8, STEPS = 8, SIDE = 32, A_STRIDE = (STEPS + 1) * ROW, CODE_BYTES = 32 };
enum { SCALE = 1, SCALE_MASK, CODES, VALUE, SCALED, MASK };

static void vector(timing_core *core, timing_unit unit, uint8_t to, uint8_t a, uint8_t b,
                   uint8_t c) {
    EMIT(core, .kind = TIMING_VECTOR, .unit = unit, .count = 1, .to = to, .from = {a, b, c});
}

static void load_widened(timing_core *core, uint8_t to, unsigned turn, unsigned piece) {
    EMIT(core, .kind = TIMING_VECTOR_LOAD, .to = to, .bytes = CODE_BYTES,
         .address =
             buffer_at(0) + (uint64_t)(turn % STEPS * 2 * (ROUNDS + 1) + piece) * CODE_BYTES);
    vector(core, TIMING_SHUFFLE, to, to, 0, 0);
}

static void prologue(timing_core *core, unsigned turn, unsigned tile) {
    load_widened(core, SCALE, turn, tile * (ROUNDS + 1));
    vector(core, TIMING_SHUFFLE, SCALE_MASK, SCALE, 0, 0);
    vector(core, TIMING_LOGIC, SCALE, SCALE, 0, 0);
    vector(core, TIMING_SHIFT, SCALE, SCALE, 0, 0);
}

static uint64_t b_tile(unsigned buffer, unsigned tile) {
    return buffer_at(1) + (uint64_t)(buffer % 2 * 2 + tile) * TILE_BYTES;
}

/* Compares into a mask run on the shuffles' port, and mask logic on the shifts'. */
static void rounds(timing_core *core, unsigned turn, unsigned buffer, unsigned tile) {
    for (unsigned row = 0; row < 2 * ROUNDS; row++) {
        if (row % 2 == 0) {
            load_widened(core, CODES, turn, tile * (ROUNDS + 1) + 1 + row / 2);
            scalars(core, 1);
        } else {
            vector(core, TIMING_SHIFT, CODES, CODES, 0, 0);
        }
        vector(core, TIMING_SHUFFLE, VALUE, CODES, 0, 0);
        vector(core, TIMING_SHUFFLE, MASK, VALUE, 0, 0);
        vector(core, TIMING_SHIFT, MASK, MASK, SCALE_MASK, 0);
        vector(core, TIMING_LOGIC, SCALED, VALUE, SCALE, 0);
        vector(core, TIMING_LOGIC, SCALED, SCALED, MASK, 0);
        EMIT(core, .kind = TIMING_VECTOR_STORE, .from = {SCALED}, .bytes = ROW,
             .address = b_tile(buffer, tile) + (uint64_t)row * ROW);
    }
}

static void decode(timing_core *core, unsigned turn, unsigned buffer) {
    for (unsigned tile = 0; tile < 2; tile++) {
        prologue(core, turn, tile);
        rounds(core, turn, buffer, tile);
    }
}

static void load_a(timing_core *core, unsigned turn, unsigned half) {
    load(core, 4 + half,
         buffer_at(2) + (uint64_t)half * 16 * A_STRIDE + (uint64_t)(turn % STEPS) * ROW, A_STRIDE);
}

static void multiply(timing_core *core, unsigned turn, unsigned buffer) {
    load_a(core, turn, 0);
    load_a(core, turn, 1);
    load(core, 6, b_tile(buffer, 0), ROW);
    load(core, 7, b_tile(buffer, 1), ROW);
    four_products(core);
}

static void interleave(timing_core *core, unsigned turn) {
    prologue(core, turn, 0);
    load_a(core, turn, 0);
    load(core, 6, b_tile(turn + 1, 0), ROW);
    product(core, 0, 4, 6);
    rounds(core, turn, turn, 0);
    load_a(core, turn, 1);
    load(core, 7, b_tile(turn + 1, 1), ROW);
    prologue(core, turn, 1);
    product(core, 1, 4, 7);
    product(core, 2, 5, 6);
    rounds(core, turn, turn, 1);
    product(core, 3, 5, 7);
}

typedef struct {
    const char *name;
    bool decodes, multiplies, swaps, interleaves;
} order;

static void step(timing_core *core, const void *context, unsigned turn) {
    const order *how = context;
    if (how->interleaves) {
        interleave(core, turn);
    }
    if (how->decodes) {
        decode(core, turn, how->swaps ? turn : 0);
    }
    if (how->multiplies) {
        multiply(core, turn, how->swaps ? turn + 1 : 0);
    }
    loop_turn(core);
}

static double step_cycles(const timing_machine *machine, const trial *asked) {
    static const order orders[] = {
        {"one_buffer", .decodes = true, .multiplies = true},
        {"decode_only", .decodes = true},
        {"tiles_only", .multiplies = true},
        {"two_buffers", .decodes = true, .multiplies = true, .swaps = true},
        {"two_buffers_interleaved", .interleaves = true},
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (strcmp(asked->variant, orders[i].name) == 0) {
            timing_core *core = core_with_pages(machine, asked->threads, 4);
            const double one = steady_cycles(core, &orders[i], step);
            timing_destroy(core);
            return one * ceil((double)asked->m / SIDE) * ceil((double)asked->n / SIDE) *
                   ceil((double)asked->k / SIDE);
        }
    }
    return NAN;
}

const experiment mxfp4_step = {
    "mxfp4_step", "mxfp4", EXPERIMENT_STEP,
    "one_buffer, decode_only, tiles_only, two_buffers, two_buffers_interleaved", step_cycles};

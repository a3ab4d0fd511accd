/* The INT8 experiments. */
#include "tools/validate/nest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STEP = 64 };

static void bare_block(nest *self, const box *part) {
    const uint64_t a = matrix_at(&self->a, part), b = matrix_at(&self->b, part);
    const uint64_t k = self->whole.end[DEPTH];
    call(self->core);
    for (uint64_t p = 0; p < k; p += STEP) {
        load_t1(self->core, 6, b + BLOCK * p, (uint64_t)2 * ROW);
        load(self->core, 4, a + p, k);
        load_t1(self->core, 7, b + BLOCK * p + ROW, (uint64_t)2 * ROW);
        load(self->core, 5, a + 16 * k + p, k);
        four_products(self->core);
        loop_turn(self->core);
    }
}

static double sweep_cycles(const timing_machine *machine, const trial *asked) {
    if (strcmp(asked->variant, "no_c_traffic") != 0) {
        return NAN;
    }
    nest shape = nest_for(machine, asked, STEP);
    const uint64_t k = shape.whole.end[DEPTH];
    shape.a = (matrix){.stride = k, .down = ROWS, .across = DEPTH, .per_row = 1, .bytes = 1};
    shape.b = (matrix){.stride = k, .down = COLUMNS, .across = DEPTH, .per_row = 1, .bytes = 1};
    shape.c = (matrix){.per_row = 1};
    shape.block = bare_block;
    return nest_mean(&shape, asked->threads, nest_repeated);
}

static void square_block(nest *self, const box *part) {
    timing_core *core = self->core;
    const uint64_t sa = self->a.stride, sb = self->b.stride, sc = self->c.stride;
    const uint64_t c = matrix_at(&self->c, part);
    const uint64_t corners[4] = {c, c + ROW, c + 16 * sc, c + 16 * sc + ROW};
    for (int tile = 0; tile < 4; tile++) {
        load_t1(core, tile, corners[tile], sc);
    }
    uint64_t a = matrix_at(&self->a, part), b = matrix_at(&self->b, part);
    for (uint64_t p = part->first[DEPTH]; p < part->end[DEPTH];
         p += STEP, a += STEP, b += 16 * sb) {
        load_t1(core, 6, b, sb);
        load(core, 4, a, sa);
        load_t1(core, 7, b + ROW, sb);
        product(core, 0, 4, 6);
        load(core, 5, a + 16 * sa, sa);
        product(core, 1, 4, 7);
        product(core, 2, 5, 6);
        product(core, 3, 5, 7);
        loop_turn(core);
    }
    for (int tile = 0; tile < 4; tile++) {
        store(core, tile, corners[tile], sc);
    }
    loop_turn(core);
}

static nest square_nest(const timing_machine *machine, const trial *asked) {
    nest shape = nest_for(machine, asked, STEP);
    const uint64_t sa = shape.whole.end[DEPTH] + 64, wide = 4 * (shape.whole.end[COLUMNS] + 16);
    shape.a = (matrix){.stride = sa, .down = ROWS, .across = DEPTH, .per_row = 1, .bytes = 1};
    shape.b = (matrix){.stride = wide, .down = DEPTH, .across = COLUMNS, .per_row = 4, .bytes = 4};
    shape.c = (matrix){.stride = wide, .down = ROWS, .across = COLUMNS, .per_row = 1, .bytes = 4};
    shape.block = square_block;
    return shape;
}

static double square_cycles(const timing_machine *machine, const trial *asked) {
    const nest shape = square_nest(machine, asked);
    return strcmp(asked->variant, "ijk") ? NAN : nest_mean(&shape, asked->threads, nest_repeated);
}

static double blocked_cycles(const timing_machine *machine, const trial *asked) {
    if (strncmp(asked->variant, "block", 5) != 0) {
        return NAN;
    }
    const char *digits = asked->variant + 5;
    const uint64_t side = strtoull(digits, NULL, 10);
    if (digits[strspn(digits, "0123456789")] != '\0' || side == 0 || side % STEP != 0 ||
        side > UINT32_MAX) {
        return NAN;
    }
    nest shape = square_nest(machine, asked);
    memcpy(shape.loops + AXES, shape.loops, 2 * sizeof *shape.loops);
    for (axis along = ROWS; along < AXES; along++) {
        shape.loops[along].along = along;
        shape.loops[along].step = side;
    }
    shape.loop_count = AXES + 2;
    return nest_mean(&shape, asked->threads, nest_repeated);
}

const experiment int8_k_sweep = {"int8_k_sweep", "int8", EXPERIMENT_GEMM, "no_c_traffic",
                                 sweep_cycles};
const experiment int8_square = {"int8_square", "int8", EXPERIMENT_GEMM, "ijk", square_cycles};
const experiment int8_blocked = {"int8_blocked", "int8", EXPERIMENT_GEMM,
                                 "blockN, where N is a multiple of 64", blocked_cycles};

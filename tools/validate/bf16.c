/* The BF16 GEMM experiments. */
#include "tools/validate/nest.h"

#include <math.h>
#include <string.h>

enum { STEP = 32, COPIES = 16, PREFETCHES = 4, EVICTED_BYTES = 2 << 20, EVICTIONS = 4 };

typedef struct {
    bool a_packed, accumulates;
    uint64_t target; /* of the prefetches; 0 for none */
} kernel;

static void prefetch_for_step(nest *self, const box *part, uint64_t target, uint64_t p) {
    const uint64_t *size = self->whole.end;
    const uint64_t block =
        (part->first[ROWS] * size[COLUMNS] / BLOCK + part->first[COLUMNS]) / BLOCK;
    const uint64_t step = (block * size[DEPTH] + p) / STEP;
    for (uint64_t line = step * PREFETCHES; line < (step + 1) * PREFETCHES; line++) {
        EMIT(self->core, .kind = TIMING_PREFETCH, .hint = TIMING_T2,
             .address = target + line * ROW % matrix_bytes(&self->b, &self->whole));
    }
}

static void block(nest *self, const box *part) {
    static const int order[4] = {0, 2, 1, 3};
    timing_core *core = self->core;
    const kernel *how = self->options;
    const uint64_t sa = how->a_packed ? ROW : self->a.stride, sc = self->c.stride;
    const uint64_t c = matrix_at(&self->c, part);
    const uint64_t corners[4] = {c, c + ROW, c + 16 * sc, c + 16 * sc + ROW};
    call(core);
    for (size_t i = 0; i < 4; i++) {
        if (how->accumulates) {
            load(core, order[i], corners[i], sc);
        } else {
            zero(core, order[i]);
        }
    }
    uint64_t a = matrix_at(&self->a, part), b = matrix_at(&self->b, part);
    for (uint64_t p = 0; p < self->whole.end[DEPTH]; p += STEP) {
        load(core, 4, a, sa);
        load(core, 6, b, ROW);
        if (how->target != 0) {
            prefetch_for_step(self, part, how->target, p);
        }
        product(core, 0, 4, 6);
        load(core, 5, a + 16 * sa, sa);
        product(core, 1, 5, 6);
        load(core, 7, b + TILE_BYTES, ROW);
        product(core, 2, 4, 7);
        product(core, 3, 5, 7);
        loop_turn(core);
        a += how->a_packed ? 2 * TILE_BYTES : ROW;
        b += (uint64_t)2 * TILE_BYTES;
    }
    for (size_t i = 0; i < 4; i++) {
        store(core, order[i], corners[i], sc);
    }
}

static nest nest_with(const timing_machine *machine, const trial *asked, uint64_t padding) {
    nest shape = nest_for(machine, asked, STEP);
    const uint64_t deep = 2 * shape.whole.end[DEPTH], wide = 4 * shape.whole.end[COLUMNS];
    shape.a =
        (matrix){.stride = deep + padding, .down = ROWS, .across = DEPTH, .per_row = 1, .bytes = 2};
    shape.b = (matrix){.stride = deep, .down = COLUMNS, .across = DEPTH, .per_row = 1, .bytes = 2};
    shape.c = (matrix){.stride = wide, .down = ROWS, .across = COLUMNS, .per_row = 1, .bytes = 4};
    shape.block = block;
    return shape;
}

static double l2_cycles(const timing_machine *machine, const trial *asked) {
    const bool padded = strcmp(asked->variant, "a_padded") == 0;
    const kernel how = {.a_packed = strcmp(asked->variant, "a_packed") == 0};
    if (!padded && !how.a_packed && strcmp(asked->variant, "a_plain") != 0) {
        return NAN;
    }
    nest shape = nest_with(machine, asked, padded ? ROW : 0);
    shape.options = &how;
    shape.configures = true;
    return nest_mean(&shape, asked->threads, nest_repeated);
}

static uint64_t copy_of(uint64_t first, unsigned number) {
    return first + buffer_at(number) - buffer_at(0);
}

/* One multiplication by one copy of B, which prefetches another. */
static double multiply_copy(const nest *self, unsigned used, unsigned prefetched,
                            double (*measure)(nest *)) {
    const kernel how = {.accumulates = true, .target = copy_of(self->b.base, prefetched)};
    nest with = *self;
    with.options = &how;
    with.b.base = copy_of(self->b.base, used);
    return measure(&with);
}

static void evict(nest *self) {
    for (unsigned copy = 0; copy < COPIES; copy++) {
        timing_put(self->core, copy_of(self->b.base, copy), matrix_bytes(&self->b, &self->whole),
                   TIMING_IN_L2);
    }
    multiply_copy(self, 0, 0, nest_once);
    for (unsigned pass = 0; pass < 2 * EVICTIONS; pass++) {
        timing_warm(self->core,
                    &(timing_event){.kind = pass % 2 ? TIMING_VECTOR_LOAD : TIMING_VECTOR_STORE,
                                    .address = copy_of(self->b.base, COPIES),
                                    .bytes = EVICTED_BYTES});
    }
}

static double all_hot(nest *self) { return multiply_copy(self, 0, 0, nest_repeated); }

static double first_after_evict(nest *self) {
    evict(self);
    return multiply_copy(self, 0, 1, nest_once);
}

static double prefetch_misses(nest *self) {
    first_after_evict(self);
    multiply_copy(self, 0, 2, nest_once);
    return multiply_copy(self, 0, 3, nest_once);
}

/* For each of the sixteen. */
static double sixteen_blocks(nest *self) {
    double total = 0;
    evict(self);
    for (unsigned copy = 0; copy < COPIES; copy++) {
        total += multiply_copy(self, copy, copy + 1 < COPIES ? copy + 1 : copy, nest_once);
    }
    return total / COPIES;
}

static double prefetch_cycles(const timing_machine *machine, const trial *asked) {
    static const struct {
        const char *name;
        double (*measure)(nest *);
    } variants[] = {{"all_hot", all_hot},
                    {"first_after_evict", first_after_evict},
                    {"prefetch_misses", prefetch_misses},
                    {"sixteen_blocks", sixteen_blocks}};
    const nest shape = nest_with(machine, asked, ROW);
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (strcmp(asked->variant, variants[i].name) == 0) {
            return nest_mean(&shape, asked->threads, variants[i].measure);
        }
    }
    return NAN;
}

const experiment bf16_l2 = {"bf16_l2", "bf16", EXPERIMENT_GEMM, "a_plain, a_padded, a_packed",
                            l2_cycles};
const experiment bf16_prefetch = {"bf16_prefetch", "bf16", EXPERIMENT_GEMM,
                                  "all_hot, first_after_evict, prefetch_misses, sixteen_blocks",
                                  prefetch_cycles};

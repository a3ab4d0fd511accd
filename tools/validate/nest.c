#include "tools/validate/nest.h"

#include <math.h>

enum {
    SAMPLE_STEPS = 24000, /* of four products each */
    FEWEST_STEPS = 500,
    FEWEST_BLOCKS = 12,
    PLACEMENTS = 4,
};

static uint64_t padded(uint64_t size, uint64_t step) { return (size + step - 1) / step * step; }

nest nest_for(const timing_machine *machine, const trial *asked, uint64_t step_depth) {
    return (nest){.machine = machine,
                  .whole.end = {padded(asked->m, BLOCK), padded(asked->n, BLOCK),
                                padded(asked->k, step_depth)},
                  .step_depth = step_depth,
                  .loops = {{ROWS, BLOCK}, {COLUMNS, BLOCK}},
                  .loop_count = 2};
}

static uint64_t extent(const box *part, axis along) {
    return part->end[along] - part->first[along];
}

static double steps_in(const nest *self, const box *part) {
    return (double)extent(part, ROWS) / BLOCK * extent(part, COLUMNS) / BLOCK *
           extent(part, DEPTH) / self->step_depth;
}

static void leave_matrix(nest *self, const matrix *in, const box *part) {
    const uint64_t start = matrix_at(in, part), width = extent(part, in->across) * in->bytes;
    const uint64_t rows = extent(part, in->down) / in->per_row;
    const double l2 = self->machine->l2_kib * 1024, l3 = self->machine->l3_mib * 1024 * 1024;
    if (2 * width > in->stride || (double)rows * width > 1.5 * l3) {
        timing_put(self->core, start, rows * in->stride, TIMING_IN_L2);
        return;
    }
    for (uint64_t row = 0; row < rows; row++) {
        const bool stays = (double)(rows - row) * width < 1.5 * l2;
        timing_put(self->core, start + row * in->stride, width,
                   stays ? TIMING_IN_L2 : TIMING_IN_L3);
    }
}

/* Leaves the caches about as a loop's turns over `part` would: what every turn reads comes last. */
static void leave(nest *self, const box *part, axis along) {
    const matrix *const matrices[] = {&self->c, &self->a, &self->b};
    for (int reused = 0; reused < 2; reused++) {
        for (size_t i = 0; i < COUNT_OF(matrices); i++) {
            const matrix *in = matrices[i];
            if (in->stride != 0 && reused == (in->down != along && in->across != along)) {
                leave_matrix(self, in, part);
            }
        }
    }
}

/* Runs about `budget` steps of a loop, and returns the cycles of them all. The first turns, which
 * meet colder caches, stand only for themselves, and so does a short last one. `followed` says that
 * more will be run later. */
// NOLINTNEXTLINE(misc-no-recursion)
static double run_loop(nest *self, size_t level, const box *part, double budget, bool followed) {
    if (level == self->loop_count) {
        const double before = cycles_so_far(self->core);
        self->block(self, part);
        return cycles_so_far(self->core) - before;
    }
    const axis along = self->loops[level].along;
    const uint64_t step = self->loops[level].step, length = extent(part, along);
    const uint64_t turns = length / step, rest = length % step;
    const double fewest = level + 1 == self->loop_count ? FEWEST_BLOCKS : 2;
    const uint64_t run = fmin(turns, fmax(fewest, turns * (budget / steps_in(self, part))));
    const uint64_t head = run < 4 ? 1 : run / 4;
    const double share = budget / (double)(run * step + rest);
    const bool more = followed || rest != 0;

    double total = 0;
    box turn = *part;
    for (uint64_t i = 0; i < run; i++, turn.first[along] += step) {
        turn.end[along] = turn.first[along] + step;
        const double weight = i < head ? 1 : (double)(turns - head) / (double)(run - head);
        total += weight * run_loop(self, level + 1, &turn, share * step, more || i + 1 < run);
    }
    turn.end[along] = part->end[along] - rest;
    if (run < turns && more) {
        leave(self, &turn, along);
    }
    if (rest != 0) {
        turn.first[along] = turn.end[along];
        turn.end[along] = part->end[along];
        total += run_loop(self, level + 1, &turn, share * rest, followed);
    }
    return total;
}

static double multiply(nest *self, bool followed) {
    double before = cycles_so_far(self->core);
    if (self->configures) {
        EMIT(self->core, .kind = TIMING_TILE_CONFIGURE);
    }
    double total = cycles_so_far(self->core) - before;
    total += run_loop(self, 0, &self->whole, SAMPLE_STEPS, followed);
    before = cycles_so_far(self->core);
    if (self->configures) {
        EMIT(self->core, .kind = TIMING_TILE_RELEASE);
    }
    return total + cycles_so_far(self->core) - before;
}

double nest_once(nest *self) { return multiply(self, true); }

double nest_repeated(nest *self) {
    const double steps = steps_in(self, &self->whole);
    leave(self, &self->whole, ROWS);
    if (steps > SAMPLE_STEPS) {
        return multiply(self, false);
    }
    const int repeats = ceil(FEWEST_STEPS / steps);
    double total = 0;
    for (int i = -repeats; i < repeats; i++) {
        const double taken = multiply(self, true);
        total += i < 0 ? 0 : taken;
    }
    return total / repeats;
}

double nest_mean(const nest *shape, int threads, double (*measure)(nest *self)) {
    const double l2 = shape->machine->l2_kib * 1024;
    const double b = matrix_bytes(&shape->b, &shape->whole);
    const double all =
        b + matrix_bytes(&shape->a, &shape->whole) + matrix_bytes(&shape->c, &shape->whole);
    const int placements = all > l2 / 2 && b < 1.5 * l2 ? PLACEMENTS : 1;
    double total = 0;
    for (int i = 0; i < placements; i++) {
        nest placed = *shape;
        placed.core = core_with_pages(shape->machine, threads, 4);
        placed.a.base = buffer_at(32 * i);
        placed.c.base = buffer_at(32 * i + 1);
        placed.b.base = buffer_at(32 * i + 2);
        total += measure(&placed);
        timing_destroy(placed.core);
    }
    return total / placements;
}

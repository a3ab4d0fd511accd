/* A GEMM's loops around its 32 x 32 block. A nest that is too large to run is sampled: each loop
 * runs its first turns, and the rest only leave their data in the caches. */
#pragma once

#include "tools/validate/emit.h"
#include "tools/validate/experiment.h"

typedef enum { ROWS, COLUMNS, DEPTH, AXES } axis;
enum { BLOCK = 32, MOST_LOOPS = 5 };

/* A part of the multiplication. */
typedef struct {
    uint64_t first[AXES], end[AXES];
} box;

/* Where a matrix lies: `down` picks a row of memory, and `across` a place in it. */
typedef struct {
    uint64_t base, stride; /* a stride of 0: it is never touched */
    axis down, across;
    unsigned per_row; /* values of `down` that share a row */
    unsigned bytes;   /* for each value of `across` */
} matrix;

typedef struct nest {
    timing_core *core;
    const timing_machine *machine;
    box whole;
    uint64_t step_depth;
    matrix a, b, c;
    struct {
        axis along;
        uint64_t step;
    } loops[MOST_LOOPS]; /* the outermost first; the last two step by BLOCK */
    size_t loop_count;
    void (*block)(struct nest *self, const box *part);
    bool configures;     /* each multiplication loads the configuration, and releases it */
    const void *options; /* for `block` */
} nest;

/* Rows outside columns, over the trial's shape padded to whole blocks and steps. */
nest nest_for(const timing_machine *machine, const trial *asked, uint64_t step_depth);

/* The cycles of one multiplication, from the caches as they are. */
double nest_once(nest *self);
/* The same, when it is repeated. */
double nest_repeated(nest *self);

/* The mean of `measure` over several placements of the matrices' pages, each on a new core: where
 * the data about fills L2, luck decides how much of it stays. */
double nest_mean(const nest *shape, int threads, double (*measure)(nest *self));

static inline uint64_t matrix_at(const matrix *in, const box *part) {
    return in->base + part->first[in->down] / in->per_row * in->stride +
           part->first[in->across] * in->bytes;
}

static inline uint64_t matrix_bytes(const matrix *in, const box *whole) {
    return whole->end[in->down] / in->per_row * in->stride;
}

#include "ops/blocking.h"

#include "kernels/job.h"

#include <math.h>

/* What one core draws from beyond L2 (measured on Emerald Rapids), and what threads cost. */
#define OUTER_BYTES_PER_CYCLE 6.0
#define MEMORY_BYTES_PER_CYCLE 4.0   /* from memory that others keep busy */
#define SOCKET_BYTES_PER_CYCLE 137.0 /* all the cores, from memory */
#define DECODE_CYCLES 200.0          /* to expand one step of a panel, store it and load it again */
#define BARRIER_CYCLES 3000.0
/* Splits whose busiest thread is further than this above the mean are a last resort. */
#define EVEN_ENOUGH 1.13

enum { MAX_K_PARTS = 16, MAX_RESIDENT_PANELS = 8 };

typedef struct {
    double cycles;
    bool even;
} estimate;

static estimate estimate_split(const amx_gemm_shape *shape, amx_split split, size_t threads) {
    size_t strips = divide_up(shape->strips, split.m);
    size_t panels = divide_up(shape->panels, split.n);
    double cells =
        (double)(split.whole_panels ? strips * panels : divide_up(strips * shape->panels, split.n));
    /* Only tiles are quick enough to notice the panel that a run shares with its neighbour. */
    panels += shape->tiles && !split.whole_panels && shape->panels % split.n != 0;
    size_t groups = divide_up(shape->steps, shape->group_steps);
    double steps = (double)min_size(shape->steps, divide_up(groups, split.k) * shape->group_steps);
    double a_bytes = (double)(strips * shape->height * STEP_BYTES) * steps;
    double b_bytes = (double)panels * steps * (double)shape->step_bytes;
    double cycles = cells * steps * (double)shape->step_cycles;
    /* Tiles wait for weights, which leave memory once for all the threads that share them. */
    double b_rate =
        fmin(MEMORY_BYTES_PER_CYCLE, SOCKET_BYTES_PER_CYCLE / (double)(split.n * split.k));
    cycles +=
        a_bytes / OUTER_BYTES_PER_CYCLE + b_bytes / (shape->tiles ? b_rate : OUTER_BYTES_PER_CYCLE);
    if (shape->tiles && shape->decodes) {
        cycles += (double)panels * steps * DECODE_CYCLES;
    }
    if (split.k > 1) {
        /* Partial sums are written, and read back by another core. */
        double sum_bytes = cells * (double)(shape->height * shape->width * SUM_ROW_BYTES);
        double adding = BARRIER_CYCLES + 3 * sum_bytes / OUTER_BYTES_PER_CYCLE;
        cycles += shape->tiles ? 1.5 * adding : adding; /* tiles hide other traffic, but not this */
    }
    if (split.m * split.n * split.k > 1) {
        cycles += BARRIER_CYCLES;
    }
    double mean = (double)(shape->strips * shape->panels) * (double)shape->steps / (double)threads;
    /* A small operator is bound by latency, not by its products, so it may leave threads idle. */
    bool small = mean * (double)shape->step_cycles < 4 * BARRIER_CYCLES;
    return (estimate){cycles, small || cells * steps <= EVEN_ENOUGH * mean};
}

static bool is_better(estimate a, estimate b) {
    return a.even != b.even ? a.even : a.cycles < b.cycles;
}

/* The best way to divide the panels, once the strips and the depth are divided. */
static amx_split divide_panels(const amx_gemm_shape *shape, size_t m, size_t k, size_t threads,
                               estimate *cost) {
    const size_t most = threads / k / m;
    const amx_split runs = {m, min_size(most, shape->strips / m * shape->panels), k, false};
    const amx_split whole = {m, min_size(most, shape->panels), k, true};
    *cost = estimate_split(shape, runs, threads);
    if (shape->tiles && is_better(estimate_split(shape, whole, threads), *cost)) {
        *cost = estimate_split(shape, whole, threads);
        return whole;
    }
    return runs;
}

amx_split amx_choose_split(const amx_gemm_shape *shape, size_t threads, amx_split wanted) {
    size_t most_k = min_size(threads, divide_up(shape->steps, shape->group_steps));
    most_k = min_size(most_k, or_else(wanted.k, MAX_K_PARTS));
    amx_split best = {1, 1, 1, false};
    estimate least = estimate_split(shape, best, threads);
    bool open = wanted.m == 0 && wanted.k <= 1; /* one thread is then a fair answer */
    for (size_t k = wanted.k != 0 ? most_k : 1; k <= most_k; k++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a team has a thread */
        size_t most_m = min_size(min_size(threads / k, shape->strips), or_else(wanted.m, threads));
        for (size_t m = wanted.m != 0 ? most_m : 1; m <= most_m; m++) {
            estimate cost;
            amx_split split = divide_panels(shape, m, k, threads, &cost);
            if (!open || is_better(cost, least)) {
                best = split;
                least = cost;
                open = true;
            }
        }
    }
    return best;
}

/* The size of the fewest equal blocks, of at most `most`, that cover `total`. */
static size_t even_block(size_t total, size_t most) {
    return divide_up(total, divide_up(total, max_size(most, 1)));
}

static size_t choose_steps(const amx_gemm_shape *shape, size_t k_parts, size_t most) {
    size_t part = divide_up(divide_up(shape->steps, shape->group_steps), k_parts);
    return even_block(part, most / shape->group_steps) * shape->group_steps;
}

/* `strips` are one thread's. */
static size_t usual_steps(const amx_gemm_shape *shape, size_t strips, const amx_caches *caches) {
    if (shape->width > 1 && shape->floats && !shape->thin) {
        /* The cores that multiply BF16 as FP32 on AVX-512 have a slow L2: 4 to 9% on Skylake. */
        return caches->l1_bytes * 3 / 4 / (shape->width * PANEL_STEP_BYTES);
    }
    if (shape->width > 1 && !shape->thin && !shape->tiles && strips >= 2 && strips <= 4) {
        /* Memory is the limit, and only the first strip waits for it. Short blocks bring that strip
         * round so often that the weights never stop flowing. */
        return caches->l1_bytes * min_size(strips - 1, 2) / 3 / (shape->width * PANEL_STEP_BYTES);
    }
    if (shape->width > 1 || (strips == 1 && shape->halves == 2 && !shape->decodes)) {
        /* One strip gains nothing from L1. For a wide kernel, L1 would hold too few steps to pay
         * for a pass over the sums, and L2 keeps up with it. */
        return caches->l2_bytes / 4 / (shape->width * PANEL_STEP_BYTES);
    }
    /* The panel's block stays in L1, with room left for what passes through. */
    size_t loaded =
        shape->decodes ? PANEL_STEP_BYTES : min_size(shape->step_bytes, PANEL_STEP_BYTES);
    return shape->tiles ? caches->l1_bytes * 2 / 3 / loaded
                        : caches->l1_bytes / 2 / (shape->halves * HALF_BYTES);
}

/* Of the blocks that fit in `room`, the one that brings the fewest bytes into L2. */
static amx_blocks choose_area(const amx_gemm_shape *shape, amx_blocks share, size_t steps,
                              size_t room, size_t wanted_strips) {
    const size_t a_step = shape->height * STEP_BYTES;
    const size_t cell = shape->height * shape->width * SUM_ROW_BYTES;
    /* Decoding again costs more than reading again. */
    const double b_bytes =
        (double)(share.panels * (shape->decodes ? 4 : 1) * shape->width * PANEL_STEP_BYTES);
    size_t strips = even_block(share.strips, or_else(wanted_strips, max_size(room / cell, 1)));
    amx_blocks best = {wanted_strips != 0 ? strips : 1, 1, steps, false};
    double least = -1;
    for (;; strips = even_block(share.strips, strips - 1)) {
        size_t whole = checked_mul(strips * a_step, share.steps);
        bool resident = checked_add(whole, strips * cell) <= room;
        /* Else L2 holds this block of A and the next, and the sums get the rest. */
        size_t a_room = resident ? whole : 2 * strips * steps * a_step;
        size_t panels = (room - min_size(room, a_room)) / (strips * cell);
        if (panels > 0) {
            panels =
                even_block(share.panels, resident ? min_size(panels, MAX_RESIDENT_PANELS) : panels);
            double a_passes = resident ? 1 : (double)divide_up(share.panels, panels);
            double bytes = b_bytes * (double)divide_up(share.strips, strips) +
                           (double)(share.strips * a_step) * a_passes;
            if (least < 0 || bytes < least) {
                best = (amx_blocks){strips, panels, steps, resident};
                least = bytes;
            }
        }
        if (wanted_strips != 0 || strips == 1 || best.resident) {
            return best;
        }
    }
}

/* A tile kernel reads L2 nearly as fast as it can be read, and L2's evictions are not strictly of
 * the oldest. So what is to stay there, either A at its whole depth or else the sums, gets half of
 * it.
 */
static amx_blocks choose_tile_area(const amx_gemm_shape *shape, amx_blocks share, size_t steps,
                                   size_t l2_bytes, size_t wanted_strips) {
    enum { LEAST_STRIPS = 8, USUAL_STRIPS = 16, NARROW = 2, FEW_PANELS = 16 };
    const size_t cell = shape->height * SUM_ROW_BYTES;
    const size_t fitting = l2_bytes / 2 / checked_mul(shape->height * STEP_BYTES, share.steps);
    /* A panel is brought into L1, and perhaps decoded, once for each block of strips. */
    const size_t least = min_size(share.strips, shape->decodes ? USUAL_STRIPS : LEAST_STRIPS);
    const size_t strips =
        even_block(share.strips, or_else(wanted_strips, fitting >= least ? fitting : USUAL_STRIPS));
    const bool resident = strips <= fitting;
    /* Resident rows arrive during the first block of panels, which is most of a small share. */
    size_t panels = l2_bytes / (resident ? 4 : 2) / (strips * cell);
    if (resident && (share.panels > FEW_PANELS || strips == 1)) {
        panels = min_size(panels, strips == 1 ? 1 : NARROW);
    }
    return (amx_blocks){strips, even_block(share.panels, panels), steps, resident};
}

amx_blocks amx_choose_blocks(const amx_gemm_shape *shape, amx_split split, const amx_caches *caches,
                             amx_blocks wanted) {
    amx_blocks share = {divide_up(shape->strips, split.m), divide_up(shape->panels, split.n),
                        divide_up(shape->steps, split.k), true};
    if (caches == NULL) {
        return (amx_blocks){share.strips, share.panels, choose_steps(shape, split.k, SIZE_MAX),
                            true};
    }
    size_t steps = choose_steps(shape, split.k,
                                or_else(wanted.steps, usual_steps(shape, share.strips, caches)));
    if (shape->width > 1) {
        /* L2 is for the panel and the sums, so A streams past it once for each column. That is
         * quick only while A stays in this core's share of L3, which is a few times L2. */
        enum { L3_SHARE = 5 };
        size_t strips = min_size(
            caches->l2_bytes / 7 / (shape->height * shape->width * SUM_ROW_BYTES),
            L3_SHARE * caches->l2_bytes / checked_mul(shape->height * STEP_BYTES, share.steps));
        return (amx_blocks){even_block(share.strips, or_else(wanted.strips, strips)),
                            min_size(or_else(wanted.panels, 1), shape->panels), steps, false};
    }
    size_t room = caches->l2_bytes * 3 / 4;
    room -= min_size(room, 2 * steps * shape->width * PANEL_STEP_BYTES);
    amx_blocks blocks = shape->tiles
                            ? choose_tile_area(shape, share, steps, caches->l2_bytes, wanted.strips)
                            : choose_area(shape, share, steps, room, wanted.strips);
    /* A share that starts inside a panel reaches into one more, which is not worth a block. */
    blocks.panels += blocks.panels == share.panels && !split.whole_panels;
    blocks.panels = min_size(or_else(wanted.panels, blocks.panels), shape->panels);
    return blocks;
}

amx_share amx_share_of(const amx_gemm_shape *shape, amx_split split, size_t block_steps,
                       size_t thread) {
    /* Neighbouring threads share their strips. */
    size_t n = thread % split.n;
    size_t m = thread / split.n % split.m;
    size_t k = thread / split.n / split.m;
    if (k >= split.k) {
        return (amx_share){0};
    }
    size_t first_strip = part_start(shape->strips, split.m, m);
    size_t strips = part_start(shape->strips, split.m, m + 1) - first_strip;
    size_t chunks = divide_up(shape->steps, block_steps);
    size_t unit = split.whole_panels ? strips : 1;
    size_t units = split.whole_panels ? shape->panels : strips * shape->panels;
    return (amx_share){.first_strip = first_strip,
                       .strips = strips,
                       .first_cell = unit * part_start(units, split.n, n),
                       .end_cell = unit * part_start(units, split.n, n + 1),
                       .first_step = part_start(chunks, split.k, k) * block_steps,
                       .end_step =
                           min_size(part_start(chunks, split.k, k + 1) * block_steps, shape->steps),
                       .k_part = k};
}

/* The present block, as a column with all its strips. */
static amx_column block_at(const amx_walk *walk) {
    const amx_share *share = &walk->share;
    size_t strip = part_start(share->strips, walk->m_blocks, walk->m_block);
    size_t panel = part_start(walk->panels, walk->n_blocks, walk->n_block);
    size_t steps = min_size(walk->block_steps, share->end_step - walk->step);
    return (amx_column){
        .first_strip = share->first_strip + strip,
        .strips = part_start(share->strips, walk->m_blocks, walk->m_block + 1) - strip,
        .first_step = walk->step,
        .steps = steps,
        .block_strip = share->first_strip + strip,
        .block_panel = walk->first_panel + panel,
        .block_panels = part_start(walk->panels, walk->n_blocks, walk->n_block + 1) - panel,
        .first = walk->step == share->first_step,
        .last = walk->step + steps == share->end_step};
}

amx_walk amx_walk_start(const amx_share *share, const amx_blocks *blocks) {
    amx_walk walk = {.share = *share, .block_steps = blocks->steps, .step = share->first_step};
    if (share->first_cell < share->end_cell && share->first_step < share->end_step) {
        walk.first_panel = share->first_cell / share->strips;
        walk.panels = divide_up(share->end_cell, share->strips) - walk.first_panel;
        walk.m_blocks = divide_up(share->strips, blocks->strips);
        walk.n_blocks = divide_up(walk.panels, blocks->panels);
        walk.block = block_at(&walk);
    }
    return walk;
}

static void next_block(amx_walk *walk) {
    walk->panel = 0;
    walk->step += walk->block_steps;
    if (walk->step >= walk->share.end_step) {
        walk->step = walk->share.first_step;
        if (++walk->n_block == walk->n_blocks) {
            walk->n_block = 0;
            walk->m_block++;
        }
    }
    walk->block = block_at(walk);
}

bool amx_walk_next(amx_walk *walk, amx_column *column) {
    const amx_share *share = &walk->share;
    while (walk->m_block < walk->m_blocks) {
        *column = walk->block;
        if (walk->panel == column->block_panels) {
            next_block(walk);
            continue;
        }
        column->panel = column->block_panel + walk->panel++;
        /* The share's first and last panels may be partly another thread's. */
        size_t top = column->panel * share->strips + column->first_strip - share->first_strip;
        size_t first = max_size(top, share->first_cell);
        size_t end = min_size(top + column->strips, share->end_cell);
        if (first < end) {
            column->first_strip += first - top;
            column->strips = end - first;
            return true;
        }
    }
    return false;
}

bool amx_walk_next_rows(const amx_walk *walk, bool resident, amx_column *rows) {
    amx_walk ahead = *walk;
    next_block(&ahead);
    if (ahead.m_block >= ahead.m_blocks || (resident && ahead.n_block > 0)) {
        return false;
    }
    *rows = ahead.block;
    return true;
}

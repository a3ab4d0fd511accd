/* How a matmul is divided among threads and cut into cache blocks. These are pure functions of the
 * shape, the threads and the caches, so they can be tested for a machine that is not at hand. */
#pragma once

#include "core/engine.h"

/* In the units of kernels/job.h, except that a panel here is as wide as the kernel. */
typedef struct {
    size_t strips, panels, steps;
    size_t height;      /* of a strip */
    size_t step_cycles; /* for one strip */
    size_t group_steps; /* K is cut only between groups */
    size_t step_bytes;  /* of a panel, as stored */
    size_t halves;      /* as in amx_microkernel */
    size_t width;       /* in real panels */
    bool decodes;
    bool tiles;
    bool floats; /* the products are FP32 */
    bool thin;   /* B is read just once */
} amx_gemm_shape;

/* m * n * k threads work, and any others idle. */
typedef struct {
    size_t m, n, k;
    bool whole_panels; /* no panel is cut between two threads, which would both have to fetch it */
} amx_split;

/* `wanted` fixes m or k where they are not 0, as far as the shape allows. */
amx_split amx_choose_split(const amx_gemm_shape *shape, size_t threads, amx_split wanted);

typedef struct {
    size_t strips, panels, steps;
    bool resident; /* the strips stay in L2, at their whole depth, for all the panels */
} amx_blocks;

/* `wanted` fixes the sizes that are not 0. With no caches, a block is a panel's whole column. */
amx_blocks amx_choose_blocks(const amx_gemm_shape *shape, amx_split split, const amx_caches *caches,
                             amx_blocks wanted);

/* One thread's work: a run of (panel, strip) cells within a range of strips, counted down each
 * panel in turn. Runs need not be whole panels, which keeps 56 or 60 threads evenly loaded. */
typedef struct {
    size_t first_strip, strips;
    size_t first_cell, end_cell;
    size_t first_step, end_step;
    size_t k_part;
} amx_share;

amx_share amx_share_of(const amx_gemm_shape *shape, amx_split split, size_t block_steps,
                       size_t thread);

/* One call of the kernel: some strips of one panel, over one block of depth. */
typedef struct {
    size_t first_strip, strips, panel, first_step, steps;
    size_t block_strip, block_panel, block_panels; /* the cache block that it is part of */
    bool first, last;                              /* in depth */
} amx_column;

/* The columns of a share in order: blocks of strips, of panels and of depth, then each panel. */
typedef struct {
    amx_share share;
    size_t block_steps;
    size_t first_panel, panels;
    size_t m_blocks, n_blocks;
    size_t m_block, n_block, step, panel; /* the position; `panel` counts within the block */
    amx_column block;                     /* the present one, with all its strips */
} amx_walk;

amx_walk amx_walk_start(const amx_share *share, const amx_blocks *blocks);
bool amx_walk_next(amx_walk *walk, amx_column *column);

/* The strips and steps of A in the block after that of the latest column. False if there is none,
 * or if `resident` and the walk has read them before. */
bool amx_walk_next_rows(const amx_walk *walk, bool resident, amx_column *rows);

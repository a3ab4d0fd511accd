/* The contract between the drivers and the microkernels.
 *
 * Every unit shares one shape of operands, that of AMX tiles:
 *
 *   step    64 bytes of an A row: 32 BF16, 64 INT8 or 16 FP32 depths.
 *   strip   The kernel's height in rows of A: [step][row][64 bytes] when packed.
 *   panel   32 columns of B: [step][2 halves][16 depth groups][16 columns][4 bytes] when packed.
 *           Four bytes hold one column's next 2, 4 or 1 depths: the VNNI layout.
 *   sums    For each panel, rows of 32 FP32 or INT32 values, 128 bytes apart.
 *
 * There are no tails here. A and B are zero-padded to whole steps, strips and panels, and the sums
 * have room for whole strips; those past `rows` are undefined. All is aligned to 64 bytes.
 *
 * A kernel never allocates, locks or touches the tile configuration. A tile kernel needs eight
 * full tiles, and overwrites them all. */
#pragma once

#include "core/common.h"

#include <amx/brgemm.h>

#define STEP_BYTES ((size_t)64)  /* of one A row */
#define PANEL_WIDTH ((size_t)32) /* columns */
#define HALF_WIDTH ((size_t)16)
#define HALF_BYTES ((size_t)1024) /* one tile of B */
#define PANEL_STEP_BYTES ((size_t)2048)
#define SUM_ROW_BYTES ((size_t)128)

/* Distances in bytes between the parts of B. */
typedef struct {
    size_t panel, group, half, row;
    /* A group is one step, except in weights that have yet to be decoded: there it is the steps
     * that share a header. */
    size_t group_steps;
    bool zero_points;
    bool tame_scales;       /* none can take a value out of BF16's normal range */
    unsigned char sparsity; /* as in amx_plain_weights */
    unsigned char depth;    /* that shares a scale, where A is quantised by groups */
    unsigned char slack;    /* bytes that decoding may read past a panel's last group */
} amx_panel_layout;

static inline amx_panel_layout amx_dense_panels(size_t steps) {
    return (amx_panel_layout){.panel = steps * PANEL_STEP_BYTES,
                              .group = PANEL_STEP_BYTES,
                              .half = HALF_BYTES,
                              .row = STEP_BYTES,
                              .group_steps = 1};
}

/* Vector work that the kernel interleaves with its products, a slice for each call. `rows` of
 * every panel's sums are final and may be read. */
typedef struct amx_side {
    void (*run)(struct amx_side *side, size_t rows);
} amx_side;

enum { MAX_PREFETCH_REGIONS = 5, MOST_SIDE_STEPS = 4 };

/* The strips between a vector kernel's calls. More would bunch the epilogue's cache misses. */
static inline size_t amx_side_strips(size_t height) { return height >= 6 ? 1 : 2; }

/* Of a group of 8-bit activations that has a scale of its own. */
typedef struct {
    float scale;
    int32_t start; /* -8 times the total of its signed bytes, which cancels the codes' middle */
} amx_group_terms;

/* sums (+)= the sum over the batch of A B, for `rows` rows of `panels` panels. */
typedef struct {
    const amx_brgemm_pair *batch;
    size_t count;
    size_t a_offset, b_offset; /* bytes into each pair */
    size_t rows, panels, steps;
    size_t a_strip, a_step, a_row; /* packed, unless USE_FLAT or the kernel reads in place */
    const amx_panel_layout *b;
    char *sums;
    size_t sums_panel;
    bool accumulate;
    /* A tile kernel may leave a lone block of sums in its tiles, for the next job to add to. */
    bool leaves_sums, sums_in_tiles;
    /* Room for one strip of sums, on their way out of the tiles. NULL where A and the sums are few
     * enough to stay in L1, and for a lone block. With it, B's steps must be dense. */
    char *spare;

    amx_region prefetch[MAX_PREFETCH_REGIONS]; /* to bring into L2, evenly over the job */
    size_t prefetch_count;
    amx_region next_rows; /* likewise, for a variant with USE_PIPELINE */
    size_t l1_ahead;      /* bytes of A to prefetch ahead into L1, or 0 */

    /* For a few rows, which read B just once. A core draws more from memory in several streams
     * than in one, so panels that lie far apart are read in turns, a piece of each. */
    bool in_turns;
    size_t b_ahead; /* bytes of each panel to prefetch ahead into L2, or 0 */

    /* For a format's own kernels. */
    char *prepared; /* what the kernel's `prepare` made of these steps, or NULL */
    char *decoded;  /* room for twice the steps, if the kernel decodes them itself */
    /* Where A is quantised by groups: [strip][a_groups][row], from the job's first on. */
    const amx_group_terms *a_terms;
    size_t a_groups;

    amx_side *side;    /* or NULL */
    size_t side_steps; /* a tile kernel calls it after this many steps; others after whole strips */
} amx_job;

static inline void amx_job_prefetch(amx_job *job, const void *data, size_t bytes) {
    if (bytes > 0 && job->prefetch_count < MAX_PREFETCH_REGIONS) {
        job->prefetch[job->prefetch_count++] = (amx_region){data, bytes};
    }
}

/* A row of a code table, which ends with a zeroed one. The first row that fits is used. */
typedef struct {
    unsigned types; /* of A: TYPE_BIT of each that it multiplies */
    uint32_t needs; /* AMX_FEATURE_ bits */
    const char *instruction;
    void (*run)(const amx_job *job);
    size_t height;
    size_t halves; /* the width, in half panels, that it finishes before it starts on the next */
    size_t step_cycles; /* about what one step of a strip takes, for one panel */
    size_t thin_rows;   /* the most rows that it takes in one pass over B; 0 for tiles */
    bool tiles;
    bool reads_in_place; /* A may have any strides, and nothing past its last row is read */
    /* For up to `prepared_rows` rows, fills job->prepared from A, once for all the panels. */
    void (*prepare)(const amx_job *job);
    size_t prepared_rows, prepared_bytes; /* the bytes are for each step */
} amx_microkernel;

#define TYPE_BIT(type) (1U << (type))

/* The panels that a kernel multiplies at once. */
static inline size_t amx_kernel_width(const amx_microkernel *kernel) {
    return divide_up(kernel->halves, 2);
}

/* How many times `kernel` calls the job's side work. */
static inline size_t amx_side_calls(const amx_microkernel *kernel, const amx_job *job) {
    size_t columns = divide_up(job->panels, amx_kernel_width(kernel));
    size_t strips = divide_up(job->rows, kernel->height);
    return columns * (kernel->tiles ? strips * divide_up(job->steps, job->side_steps)
                                    : divide_up(strips, amx_side_strips(kernel->height)));
}

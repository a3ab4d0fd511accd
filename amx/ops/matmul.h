/* A matmul plan, and a call of it, as the driver sees them. */
#pragma once

#include "core/tuning.h"
#include "formats/weights.h"
#include "kernels/variant.h"
#include "ops/blocking.h"
#include "ops/row_layout.h"

#include <amx/matmul.h>

/* Prefetch distances in bytes; 0 for none. */
typedef struct {
    size_t l2, l1;
} amx_distances;

amx_distances amx_choose_distances(const amx_engine *engine, const amx_choice *choice,
                                   size_t usual_l2);

struct amx_matmul {
    const amx_engine *engine;
    amx_weights like; /* for its shape alone */
    size_t m;
    amx_type input, compute;
    amx_choice choice;
    amx_gemm_shape shape;
    amx_split split; /* for a team of all the engine's threads */
    amx_blocks blocks;
    amx_distances ahead;
    size_t b_ahead; /* as in amx_job */

    /* The packed input: the rows, then their scales, then the zero point, then any groups' terms.
     * For a few rows, each thread packs a copy of its own, which is quicker than waiting at a
     * barrier. */
    amx_row_layout rows;
    amx_memory packed;
    size_t copies, copy_bytes, scales_offset, zero_offset, terms_offset;
    size_t groups; /* in a row, if the input is quantised by groups; else 0 */

    amx_memory staging; /* plain BF16 rows, for input that cannot be written packed */
    enum { HOLDS_NOTHING, HOLDS_PACKED, HOLDS_STAGED } holds;

    amx_memory
        scratch; /* for each thread: a block of sums, the buffers for decoding, and a spare strip */
    size_t scratch_bytes, sums_panel, decoded_offset, decoded_bytes, spare_offset;
    size_t prepared_offset; /* 0 if the kernel prepares nothing */

    amx_memory parts; /* [K part][panel][row]: sums that wait for a barrier before their epilogue */
    size_t parts_panel;

    char description[128];
    amx_plan_tuning tuning;
};

typedef struct {
    amx_matmul *plan;
    const amx_input *input;     /* or NULL */
    const amx_weights *weights; /* NULL to load the input and no more */
    amx_output output;          /* with its defaults filled in */
    amx_row_layout to;
} amx_matmul_call;

/* Whether a row can be packed only once all of it is known. */
static inline bool amx_scales_rows(const amx_matmul *plan) {
    return amx_is_byte(plan->compute) || plan->compute == AMX_F16;
}

/* The split for a team that may be smaller than the engine. */
amx_split amx_matmul_split(const amx_matmul *plan, const amx_team *team);

/* The real panels of a column: the last column may have fewer than the kernel's width. */
static inline size_t amx_column_panels(const amx_matmul *plan, const amx_column *column) {
    return min_size(plan->shape.width, plan->like.panels - column->panel * plan->shape.width);
}

/* Where the weights of one of them are stored. */
static inline amx_region amx_column_weights(const amx_matmul *plan, const amx_weights *weights,
                                            const amx_column *column, size_t index) {
    const amx_panel_layout *b = &weights->layout;
    return (amx_region){weights->memory.data +
                            (column->panel * plan->shape.width + index) * b->panel +
                            column->first_step / b->group_steps * b->group,
                        divide_up(column->steps, b->group_steps) * b->group};
}

/* Checks an output of `rows` rows of `columns`, and finds where they go: its data or another
 * plan's input. */
amx_status amx_resolve_output(const amx_output *output, size_t rows, size_t columns,
                              amx_row_layout *to);

/* The thread that starts a team's call notes that `output` is being written. */
static inline void amx_note_written(const amx_output *output, const amx_row_layout *to) {
    if (output->into != NULL) {
        output->into->holds = to->data == output->into->staging.data ? HOLDS_STAGED : HOLDS_PACKED;
    }
}

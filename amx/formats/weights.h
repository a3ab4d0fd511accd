/* Packed weights as the operators see them. */
#pragma once

#include "core/engine.h"
#include "formats/format.h"

/* Which channels share a panel, and so which epilogue follows. */
typedef enum {
    ARRANGED_PLAIN, /* 32 neighbours */
    ARRANGED_GATED, /* 16 of the gate, and the same 16 of up */
    ARRANGED_QKV,   /* head by head. In Q and K: 16 of a head's first half, and their partners */
} amx_arrangement;

enum { PART_Q, PART_K, PART_V, PARTS };

/* What the epilogue needs of a panel's columns. */
typedef struct {
    float scales[PANEL_WIDTH];
    int32_t totals[PANEL_WIDTH]; /* of 8-bit weights: what a zero point is multiplied by */
    float bias[PANEL_WIDTH];
} amx_column_terms;

struct amx_weights {
    const amx_engine *engine;
    const amx_format_def *format;
    amx_arrangement arrangement;
    size_t k, steps, panels;
    size_t columns;  /* of the output's rows */
    size_t head_dim; /* ARRANGED_QKV, like the next two */
    size_t head_panels;
    size_t heads[PARTS];
    amx_panel_layout layout;
    bool flat;
    bool scaled; /* its float sums are multiplied by their channel's scale, and by their row's */
    amx_memory memory;             /* the panels, then their terms */
    size_t panel_bytes;            /* of all the panels */
    const amx_column_terms *terms; /* NULL for float weights with no bias or scale */
};

/* Copies `plain` with its defaults filled in, if it is sound. */
amx_status amx_check_plain(const amx_plain_weights *plain, amx_plain_weights *checked);

/* Whether the engine's tiles multiply this format's halves as they are. */
static inline bool amx_multiplies_f16(const amx_engine *engine, amx_format format) {
    return format == AMX_FORMAT_F16 && engine->unit == AMX_ISA_AMX &&
           (engine->features & AMX_FEATURE_AMX_FP16);
}

/* Refuses weights that have fewer zeros than their sparsity says. */
amx_status amx_check_sparse(const amx_plain_weights *plain);

/* Where a qkv panel's columns belong. */
typedef struct {
    size_t part, head;
    size_t first[2], count[2]; /* each half's elements of the head */
} amx_head_panel;

static inline amx_head_panel amx_head_panel_at(const amx_weights *weights, size_t panel) {
    amx_head_panel at = {.head = panel / weights->head_panels};
    for (; at.part < PART_V && at.head >= weights->heads[at.part]; at.part++) {
        at.head -= weights->heads[at.part];
    }
    size_t piece = panel % weights->head_panels;
    size_t middle = weights->head_dim / 2;
    for (size_t half = 0; half < 2; half++) {
        bool paired = at.part != PART_V;
        size_t end = paired ? (half + 1) * middle : weights->head_dim;
        at.first[half] =
            paired ? half * middle + piece * HALF_WIDTH : (2 * piece + half) * HALF_WIDTH;
        at.count[half] = min_size(HALF_WIDTH, end - min_size(end, at.first[half]));
    }
    return at;
}

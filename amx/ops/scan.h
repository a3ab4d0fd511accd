/* The scan's plan and its calls, checked and with their strides filled in. */
#pragma once

#include "core/engine.h"
#include "isa/target.h"
#include "ops/rows.h"

#include <amx/scan.h>

/* Threads divide the channels in blocks of one vector, and take a panel of them at a time through
 * a chunk of tokens. States are padded to whole vectors. */
enum { SCAN_BLOCK = 16, SCAN_PANEL = 64, SCAN_CHUNK = 32 };

struct amx_scan {
    const amx_engine *engine;
    amx_scan_desc desc;
    size_t padded_state;
    bool by_panels;         /* scratch is for a panel in each thread, and not for every channel */
    size_t channel_scratch; /* floats */
    amx_memory scratch;
    char description[64];
};

typedef struct {
    const amx_scan *plan;
    amx_scan_operands directions[2];
    amx_matrix gate, out; /* the gate has no data if absent */
} amx_scan_call;

/* Some channels of one sequence, in one direction, with their scratch. */
typedef struct {
    const amx_scan_call *call;
    const amx_scan_operands *in;
    size_t sequence, first, width;
    bool backward;
    bool last;      /* direction: it writes the output, where the other leaves `partial` */
    float *h;       /* padded_state floats for each channel, in the variant's own order */
    float *staged;  /* as many again */
    float *partial; /* the forward y, `tokens` for each channel, if bidirectional */
    float *tensors; /* tokens * state for each channel, once or twice, if the variant has any */
} amx_scan_piece;

static inline size_t scan_token(const amx_scan_piece *p, size_t step) {
    return p->backward ? p->call->plan->desc.tokens - 1 - step : step;
}

static inline char *scan_row(const amx_scan_piece *p, const amx_matrix *matrix, size_t step) {
    return amx_matrix_row(matrix, p->sequence * p->call->plan->desc.tokens + scan_token(p, step));
}

/* Where the piece's first channel has state n, in state_before and state_after. */
static inline size_t scan_state_at(const amx_scan_piece *p, size_t n) {
    const amx_scan_desc *desc = &p->call->plan->desc;
    return (p->sequence * desc->state + n) * desc->channels + p->first;
}

/* The variants but simd. */
void BACKEND(amx_scan_scalar)(const amx_scan_piece *piece);

typedef struct {
    amx_matrix in, out;
    amx_conv conv;
} amx_conv_call;

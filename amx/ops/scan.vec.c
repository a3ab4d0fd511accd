/* The scan's division among threads, and its simd variant. A vector holds 16 channels. For each
 * chunk of tokens there are three short loops, so that the recurrence has the registers to itself:
 * the step sizes, the recurrence for a group of states at a time, and the output. */
#include "ops/scan.h"

#include "isa/vec_math.h"

#include <xmmintrin.h>

#if defined(AMX_BACKEND_AVX2) || defined(AMX_BACKEND_GENERIC)
enum { GROUP = 2 };
#else
enum { GROUP = 8 };
#endif

_Static_assert((int)SCAN_BLOCK == (int)LANES, "a block is one vector");
_Static_assert(2 * SCAN_CHUNK <= SCAN_PANEL, "a chunk's B and C must fit in `staged`");

/* One block of channels over one chunk of steps. */
typedef struct {
    size_t column, step, steps;
    _Alignas(LINE) float size[SCAN_CHUNK][LANES]; /* the step, times log2(e) */
    float push[SCAN_CHUNK][LANES];                /* the step, times u */
    float y[SCAN_CHUNK][LANES];
} chunk;

/* max(x, 0) + log(1 + e), where e = exp(-|x|) and log(1 + e) = 2 atanh(e / (2 + e)). */
ALWAYS_INLINE vf softplus(vf x) {
    vf e = vf_exp2(vf_mul(vf_abs(x), vf_set(-LOG2_E)));
    vf s = vf_mul(e, vf_reciprocal(vf_add(e, vf_set(2.0F))));
    vf square = vf_mul(s, s);
    vf p = vf_fma(square, vf_set(2.0F / 11), vf_set(2.0F / 9));
    p = vf_fma(p, square, vf_set(2.0F / 7));
    p = vf_fma(p, square, vf_set(2.0F / 5));
    p = vf_fma(p, square, vf_set(2.0F / 3));
    p = vf_fma(p, square, vf_set(2.0F));
    return vf_fma(p, s, vf_max(vf_zero(), x));
}

/* A matrix's rows in the order of the steps. */
typedef struct {
    amx_type type;
    char *row;
    ptrdiff_t stride;
} walk;

static inline walk walk_from(const amx_scan_piece *p, const amx_matrix *matrix, size_t step) {
    const ptrdiff_t bytes = (ptrdiff_t)(matrix->stride * (matrix->type == AMX_BF16 ? 2 : 4));
    return (walk){matrix->type, scan_row(p, matrix, step), p->backward ? -bytes : bytes};
}

ALWAYS_INLINE vf walk_load(walk w, size_t t, size_t column, size_t lanes) {
    return vf_load_as(w.type, w.row + (ptrdiff_t)t * w.stride, column, lanes);
}

/* B or C as floats that can be broadcast, with zeros for the padded states. */
static void stage(const amx_scan_piece *p, const amx_matrix *from, const chunk *c, float *to) {
    const size_t state = from->columns, padded = p->call->plan->padded_state, steps = c->steps;
    const walk rows = walk_from(p, from, c->step);
    for (size_t t = 0; t < steps; t++) {
        for (size_t n = 0; n < state; n += LANES) {
            vf_store(to + t * padded + n, walk_load(rows, t, n, lanes_left(n, state)));
        }
    }
}

ALWAYS_INLINE void find_steps(const amx_scan_piece *p, chunk *c, size_t lanes) {
    const amx_scan_operands *in = p->in;
    const size_t column = c->column, steps = c->steps;
    const vf bias = in->delta_bias ? vf_load_n(in->delta_bias + column, lanes) : vf_zero();
    const vf d = in->d ? vf_load_n(in->d + column, lanes) : vf_zero();
    const walk us = walk_from(p, &in->u, c->step), deltas = walk_from(p, &in->delta, c->step);
    for (size_t t = 0; t < steps; t++) {
        const vf u = walk_load(us, t, column, lanes);
        const vf size = softplus(vf_add(walk_load(deltas, t, column, lanes), bias));
        vf_store(c->size[t], vf_mul(size, vf_set(LOG2_E)));
        vf_store(c->push[t], vf_mul(size, u));
        vf_store(c->y[t], vf_mul(d, u));
    }
}

/* States `first` to first + GROUP. A padded one has no A, B or C, and stays zero. */
ALWAYS_INLINE void recur(const amx_scan_piece *p, chunk *c, size_t first, size_t lanes) {
    const amx_scan *plan = p->call->plan;
    const size_t padded = plan->padded_state, steps = c->steps;
    float *kept = p->h + (c->column - p->first) * padded + first * LANES;
    vf a[GROUP], h[GROUP];
    UNROLL_ALL
    for (size_t n = 0; n < GROUP; n++) {
        a[n] = first + n < plan->desc.state
                   ? vf_load_n(p->in->a + (first + n) * plan->desc.channels + c->column, lanes)
                   : vf_zero();
        h[n] = vf_load(kept + n * LANES);
    }
    const float *bs = p->staged + first, *cs = bs + SCAN_CHUNK * padded;
    for (size_t t = 0; t < steps; t++, bs += padded, cs += padded) {
        const vf size = vf_load(c->size[t]), push = vf_load(c->push[t]);
        vf y = vf_load(c->y[t]);
        UNROLL_ALL
        for (size_t n = 0; n < GROUP; n++) {
            const vf pushed = vf_mul(push, vf_from_bits(vi_broadcast(bs + n)));
            h[n] = vf_fma(vf_exp2(vf_mul(size, a[n])), h[n], pushed);
            y = vf_fma(h[n], vf_from_bits(vi_broadcast(cs + n)), y);
        }
        vf_store(c->y[t], y);
    }
    UNROLL_ALL
    for (size_t n = 0; n < GROUP; n++) {
        vf_store(kept + n * LANES, h[n]);
    }
}

ALWAYS_INLINE void finish(const amx_scan_piece *p, const chunk *c, size_t lanes) {
    const amx_scan_call *call = p->call;
    const size_t column = c->column, steps = c->steps;
    const bool gated = call->gate.data != NULL, last = p->last, backward = p->backward;
    const walk out = walk_from(p, &call->out, c->step);
    const walk gates = gated ? walk_from(p, &call->gate, c->step) : out;
    const size_t partial =
        (column - p->first) * call->plan->desc.tokens + scan_token(p, c->step) * LANES;
    for (size_t t = 0; t < steps; t++) {
        vf y = vf_load(c->y[t]);
        if (!last) {
            vf_store(p->partial + partial + t * LANES, y);
            continue;
        }
        y = backward ? vf_add(y, vf_load(p->partial + partial - t * LANES)) : y;
        y = gated ? vf_mul(y, vf_silu(walk_load(gates, t, column, lanes))) : y;
        vf_store_as(out.type, out.row + (ptrdiff_t)t * out.stride, column, y, lanes);
    }
}

ALWAYS_INLINE void scan_block(const amx_scan_piece *p, chunk *c, size_t lanes) {
    find_steps(p, c, lanes);
    for (size_t n = 0; n < p->call->plan->desc.state; n += GROUP) {
        recur(p, c, n, lanes);
    }
    finish(p, c, lanes);
}

static void scan_simd(const amx_scan_piece *p) {
    const amx_scan_desc *desc = &p->call->plan->desc;
    const size_t padded = p->call->plan->padded_state, end = p->first + p->width;
    const float *before = p->in->state_before;
    for (size_t block = 0; block < p->width; block += LANES) {
        for (size_t n = 0; n < padded; n++) {
            vf_store(
                p->h + block * padded + n * LANES,
                before != NULL && n < desc->state
                    ? vf_load_n(before + scan_state_at(p, n) + block, lanes_left(block, p->width))
                    : vf_zero());
        }
    }
    chunk c;
    for (c.step = 0; c.step < desc->tokens; c.step += SCAN_CHUNK) {
        c.steps = min_size(SCAN_CHUNK, desc->tokens - c.step);
        stage(p, &p->in->b, &c, p->staged);
        stage(p, &p->in->c, &c, p->staged + SCAN_CHUNK * padded);
        for (c.column = p->first; c.column + LANES <= end; c.column += LANES) {
            scan_block(p, &c, LANES);
        }
        if (c.column < end) {
            scan_block(p, &c, end - c.column);
        }
    }
    for (size_t n = 0; p->in->state_after != NULL && n < desc->state; n++) {
        for (size_t block = 0; block < p->width; block += LANES) {
            vf_store_n(p->in->state_after + scan_state_at(p, n) + block,
                       vf_load(p->h + block * padded + n * LANES), lanes_left(block, p->width));
        }
    }
}

/* Both directions of `blocks` blocks, from block `first` of all the sequences' on. */
static void scan_blocks(const amx_scan_call *call, size_t first, size_t blocks, size_t thread) {
    const amx_scan *plan = call->plan;
    const amx_scan_desc *desc = &plan->desc;
    const size_t across = divide_up(desc->channels, SCAN_BLOCK);
    const size_t room = plan->by_panels ? SCAN_PANEL : blocks * SCAN_BLOCK;
    const size_t place = plan->by_panels ? thread * SCAN_PANEL : first * SCAN_BLOCK;
    amx_scan_piece piece = {
        .call = call, .sequence = first / across, .first = first % across * SCAN_BLOCK};
    piece.width = min_size(blocks * SCAN_BLOCK, desc->channels - piece.first);
    piece.h = (float *)plan->scratch.data + place * plan->channel_scratch;
    piece.staged = piece.h + room * plan->padded_state;
    piece.partial = piece.staged + room * plan->padded_state;
    piece.tensors = piece.partial + (desc->bidirectional ? room * desc->tokens : 0);
    for (size_t direction = 0; direction <= desc->bidirectional; direction++) {
        piece.in = &call->directions[direction];
        piece.backward = direction == 1;
        piece.last = direction == desc->bidirectional;
        if (desc->variant == AMX_SCAN_SIMD) {
            scan_simd(&piece);
        } else {
            BACKEND(amx_scan_scalar)(&piece);
        }
    }
}

void BACKEND(amx_scan_body)(void *argument, const amx_team *team) {
    const amx_scan_call *call = argument;
    const amx_scan *plan = call->plan;
    const size_t across = divide_up(plan->desc.channels, SCAN_BLOCK);
    const size_t total = plan->desc.batch * across;
    const size_t end = part_start(total, team->count, team->index + 1);

    /* A state with no input decays into subnormals and stays there, at a hundred cycles a step. */
    const unsigned flush_to_zero = 0x8040, control = _mm_getcsr();
    _mm_setcsr(control | flush_to_zero);
    for (size_t at = part_start(total, team->count, team->index), blocks; at < end; at += blocks) {
        blocks = min_size(end - at, across - at % across);
        blocks = plan->by_panels ? min_size(blocks, SCAN_PANEL / SCAN_BLOCK) : blocks;
        scan_blocks(call, at, blocks, (size_t)team->index);
    }
    _mm_setcsr(control);
}

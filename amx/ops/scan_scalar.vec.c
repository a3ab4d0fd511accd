/* The scan's scalar variants, as steps on the way to simd. They are compiled for each back end with
 * its flags, so the compiler vectorises what it can; exp is libm's. Here h and A lie a channel at a
 * time. */
#include "ops/scan.h"

#include <math.h>

/* What all channels share in one step. */
typedef struct {
    const char *u, *delta;
    float b[AMX_MAX_SCAN_STATE], c[AMX_MAX_SCAN_STATE];
} token;

static inline float load(const amx_matrix *matrix, const char *row, size_t column) {
    return matrix->type == AMX_BF16 ? amx_bf16_to_float(((const amx_bf16 *)row)[column])
                                    : ((const float *)row)[column];
}

static void read_token(const amx_scan_piece *p, size_t step, size_t state, token *now) {
    const amx_scan_operands *in = p->in;
    const char *b = scan_row(p, &in->b, step), *c = scan_row(p, &in->c, step);
    now->u = scan_row(p, &in->u, step);
    now->delta = scan_row(p, &in->delta, step);
    for (size_t n = 0; n < state; n++) {
        now->b[n] = load(&in->b, b, n);
        now->c[n] = load(&in->c, c, n);
    }
}

static inline float input_of(const amx_scan_piece *p, const token *now, size_t channel) {
    return load(&p->in->u, now->u, p->first + channel);
}

static inline float step_size(const amx_scan_piece *p, const token *now, size_t channel) {
    const float *bias = p->in->delta_bias;
    const size_t column = p->first + channel;
    const float x = load(&p->in->delta, now->delta, column) + (bias != NULL ? bias[column] : 0);
    return x > 20 ? x : log1pf(expf(x));
}

/* `y` is C . h. */
static inline void finish(const amx_scan_piece *p, const token *now, size_t step, size_t channel,
                          float y) {
    const amx_scan_call *call = p->call;
    const size_t column = p->first + channel, partial = scan_token(p, step) * p->width + channel;
    y += p->in->d != NULL ? p->in->d[column] * input_of(p, now, channel) : 0;
    if (!p->last) {
        p->partial[partial] = y;
        return;
    }
    y += p->backward ? p->partial[partial] : 0;
    if (call->gate.data != NULL) {
        const float z = load(&call->gate, scan_row(p, &call->gate, step), column);
        y *= z < -80 ? 0 : z / (1 + expf(-z));
    }
    char *out = scan_row(p, &call->out, step);
    if (call->out.type == AMX_BF16) {
        ((amx_bf16 *)out)[column] = amx_bf16_from_float(y);
    } else {
        ((float *)out)[column] = y;
    }
}

static void naive(const amx_scan_piece *p, size_t tokens, size_t state) {
    float *restrict decays = p->tensors, *restrict pushes = decays + tokens * p->width * state;
    token now;
    for (size_t t = 0, at = 0; t < tokens; t++) {
        read_token(p, t, state, &now);
        for (size_t i = 0; i < p->width; i++, at += state) {
            const float size = step_size(p, &now, i), push = size * input_of(p, &now, i);
            for (size_t n = 0; n < state; n++) {
                decays[at + n] = expf(size * p->staged[i * state + n]);
            }
            for (size_t n = 0; n < state; n++) {
                pushes[at + n] = push * now.b[n];
            }
        }
    }
    for (size_t t = 0, at = 0; t < tokens; t++) {
        read_token(p, t, state, &now);
        for (size_t i = 0; i < p->width; i++, at += state) {
            float *restrict h = p->h + i * state, y = 0;
            for (size_t n = 0; n < state; n++) {
                h[n] = decays[at + n] * h[n] + pushes[at + n];
                y += now.c[n] * h[n];
            }
            finish(p, &now, t, i, y);
        }
    }
}

static void two_stage(const amx_scan_piece *p, size_t tokens, size_t state) {
    const size_t plane = p->width * state;
    token now;
    for (size_t t = 0; t < tokens; t++) {
        const float *before = t == 0 ? p->h : p->tensors + (t - 1) * plane;
        float *after = p->tensors + t * plane;
        read_token(p, t, state, &now);
        for (size_t i = 0, at = 0; i < p->width; i++) {
            const float size = step_size(p, &now, i), push = size * input_of(p, &now, i);
            for (size_t n = 0; n < state; n++, at++) {
                after[at] = expf(size * p->staged[at]) * before[at] + push * now.b[n];
            }
        }
    }
    for (size_t t = 0, at = 0; t < tokens; t++) {
        read_token(p, t, state, &now);
        for (size_t i = 0; i < p->width; i++) {
            float y = 0;
            for (size_t n = 0; n < state; n++, at++) {
                y += now.c[n] * p->tensors[at];
            }
            finish(p, &now, t, i, y);
        }
    }
    memcpy(p->h, p->tensors + (tokens - 1) * plane, plane * sizeof *p->h);
}

static void fused(const amx_scan_piece *p, size_t tokens, size_t state) {
    float *restrict h = p->h;
    const float *restrict a = p->staged;
    token now;
    for (size_t t = 0; t < tokens; t++) {
        read_token(p, t, state, &now);
        for (size_t i = 0, at = 0; i < p->width; i++) {
            const float size = step_size(p, &now, i), push = size * input_of(p, &now, i);
            float y = 0;
            for (size_t n = 0; n < state; n++, at++) {
                h[at] = expf(size * a[at]) * h[at] + push * now.b[n];
                y += now.c[n] * h[at];
            }
            finish(p, &now, t, i, y);
        }
    }
}

void BACKEND(amx_scan_scalar)(const amx_scan_piece *piece) {
    static void (*const variants[])(const amx_scan_piece *, size_t, size_t) = {
        [AMX_SCAN_FUSED] = fused, [AMX_SCAN_TWO_STAGE] = two_stage, [AMX_SCAN_NAIVE] = naive};
    const amx_scan_desc *desc = &piece->call->plan->desc;
    const amx_scan_operands *in = piece->in;
    for (size_t n = 0; n < desc->state; n++) {
        for (size_t i = 0; i < piece->width; i++) {
            piece->staged[i * desc->state + n] = in->a[n * desc->channels + piece->first + i];
            piece->h[i * desc->state + n] =
                in->state_before != NULL ? in->state_before[scan_state_at(piece, n) + i] : 0;
        }
    }
    variants[desc->variant](piece, desc->tokens, desc->state);
    for (size_t n = 0; in->state_after != NULL && n < desc->state; n++) {
        for (size_t i = 0; i < piece->width; i++) {
            in->state_after[scan_state_at(piece, n) + i] = piece->h[i * desc->state + n];
        }
    }
}

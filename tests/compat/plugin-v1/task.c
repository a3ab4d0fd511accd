/* Every task whole, in floats, from the header's description alone. */
#include "common.h"

#include <math.h>

/* Rows of this many floats: the input, three of work and the result. */
enum { WIDTH = 256, BUFFERS = 5 };

static void norm(const amx_mfu_task *t, const float *weight, const float *x, float *out) {
    float squares = 0;
    for (size_t i = 0; i < t->hidden; i++) {
        squares += x[i] * x[i] / (float)t->hidden;
    }
    for (size_t i = 0; i < t->hidden; i++) {
        out[i] = weight ? x[i] * weight[i] / sqrtf(squares + t->norm_epsilon) : x[i];
    }
}

static void linear(const amx_mfu_task *t, const amx_mfu_weights *w, const float *x, float *out) {
    for (size_t n = 0; n < w->n; n++) {
        out[n] = w->bias ? w->bias[n] : 0;
        for (size_t k = 0; k < w->k; k++) {
            out[n] += x[k] * weight_of(t->type, w, n, k);
        }
    }
}

static void rotate(const amx_mfu_task *t, size_t position, size_t heads, float *x) {
    const size_t half = t->head_dim / 2;
    for (size_t i = 0; i < heads * half; i++) {
        float *pair = x + i / half * t->head_dim + i % half;
        const float c = t->rope_cos[position * half + i % half], first = pair[0];
        const float s = t->rope_sin[position * half + i % half];
        pair[0] = first * c - pair[half] * s;
        pair[half] = pair[half] * c + first * s;
    }
}

static void attend(const amx_mfu_task *t, size_t first, size_t count, const float *q, float *out) {
    const size_t size = t->head_dim;
    memset(out, 0, t->heads * size * sizeof *out);
    for (size_t head = 0; head < t->heads; head++) {
        float total = 0;
        for (size_t token = first; token < first + count; token++) {
            const size_t at = (token * t->kv_heads + head / (t->heads / t->kv_heads)) * size;
            float score = 0;
            for (size_t i = 0; i < size; i++) {
                score += q[head * size + i] * amx_mfu_from_bf16(t->keys[at + i]);
            }
            total += score = expf(score / sqrtf((float)size));
            for (size_t i = 0; i < size; i++) {
                out[head * size + i] += score * amx_mfu_from_bf16(t->values[at + i]);
            }
        }
        for (size_t i = 0; i < size; i++) {
            out[head * size + i] /= total;
        }
    }
}

static void narrow(const float *x, size_t count, uint16_t *out, size_t row) {
    for (size_t i = 0; i < count; i++) {
        out[row * count + i] = amx_mfu_to_bf16(x[i]);
    }
}

static void run_row(const amx_mfu_task *t, size_t row) {
    float *x = t->state, *a = x + WIDTH, *b = a + WIDTH, *c = b + WIDTH, *y = c + WIDTH;
    const size_t first = row / t->tokens * (t->context + t->tokens);
    const size_t position = t->context + row % t->tokens, queries = t->heads * t->head_dim;
    size_t width = t->task & (AMX_MFU_SDPA | AMX_MFU_PROJ_O) ? queries : t->hidden;
    for (size_t i = 0; i < width; i++) {
        y[i] = x[i] = amx_mfu_from_bf16(t->input[row * width + i]);
    }
    norm(t, t->input_norm, x, a);
    if (t->k) {
        linear(t, t->k, a, b);
        rotate(t, position, t->kv_heads, b);
        narrow(b, t->k->n, t->keys, first + position);
    }
    if (t->v) {
        linear(t, t->v, a, b);
        narrow(b, t->v->n, t->values, first + position);
    }
    if (t->q) {
        linear(t, t->q, a, y);
        rotate(t, position, t->heads, y);
        width = queries;
    }
    if (t->task & (AMX_MFU_SDPA | AMX_MFU_BLOCK)) {
        attend(t, first, position + 1, memcpy(a, y, WIDTH * sizeof *y), y);
    }
    if (t->o) {
        linear(t, t->o, y, a);
        width = t->hidden;
        for (size_t i = 0; i < width; i++) {
            y[i] = a[i] + (t->residual ? amx_mfu_from_bf16(t->residual[row * width + i]) : x[i]);
        }
    }
    if (t->down) {
        norm(t, t->mlp_norm, y, a);
        linear(t, t->gate, a, b);
        linear(t, t->up, a, c);
        for (size_t i = 0; i < t->up->n; i++) {
            b[i] *= c[i] / (1 + expf(-b[i]));
        }
        linear(t, t->down, b, a);
        for (size_t i = 0; i < width; i++) {
            y[i] += a[i];
        }
    }
    if (t->head) {
        norm(t, t->final_norm, x, a);
        linear(t, t->head, a, y);
        width = t->head->n;
    }
    if (t->output) {
        narrow(y, width, t->output, row);
    }
}

static void task(const amx_mfu_task *t) {
    for (size_t row = 0; row < t->rows; row++) {
        run_row(t, row);
    }
}

static const char *prepare_task(amx_mfu_task *t) {
    t->state = t->allocate(t, sizeof(float) * BUFFERS * WIDTH, false);
    return t->hidden > WIDTH / 2 ? "the model is too wide" : NULL;
}

AMX_MFU_PLUGIN(p) {
    p->types = AMX_MFU_BF16 | AMX_MFU_U8S8 | AMX_MFU_INT4 | AMX_MFU_MXFP4;
    p->task = task;
    p->tasks = 2 * AMX_MFU_LM_HEAD - 1;
    p->prepare_task = prepare_task;
}

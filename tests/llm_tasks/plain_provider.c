#include "tests/llm_tasks/plain_provider.h"

#include "llm_tasks/arena.h"

#include <math.h>
#include <stdlib.h>

plain_options plain;

typedef struct {
    size_t rows, columns;
    float *at;
} matrix;

typedef struct {
    const llm_data *data;
    llm_layer layer;
    llm_arena kept, work;
    float *weights[LLM_WEIGHT_COUNT];
    matrix outputs[LLM_MAX_GEMMS];
} plain_case;

static float to_bf16(float value) { return amx_bf16_to_float(amx_bf16_from_float(value)); }
static float rounded(float value) { return plain.rounds ? to_bf16(value) : value; }

static float *floats(llm_arena *arena, size_t count) {
    float *values = llm_arena_take(arena, count * sizeof *values);
    if (!values) {
        abort();
    }
    return memset(values, 0, count * sizeof *values);
}

static matrix zeros(plain_case *c, size_t rows, size_t columns) {
    return (matrix){rows, columns, floats(&c->work, rows * columns)};
}

static matrix widen(plain_case *c, const amx_bf16 *source, size_t rows, size_t columns) {
    matrix x = zeros(c, rows, columns);
    for (size_t i = 0; i < rows * columns; i++) {
        x.at[i] = amx_bf16_to_float(source[i]);
    }
    return x;
}

static float dot(const float *a, const float *b, size_t count) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++) {
        sum += a[i] * b[i];
    }
    return sum;
}

static size_t depth(size_t k) { return plain.fault == FAULT_K_TAIL ? k - 32 : k; }

static matrix multiply(plain_case *c, matrix x, llm_weight weight) {
    const amx_plain_weights *w = &c->data->weights[weight];
    matrix y = zeros(c, x.rows, w->n);
    bool bare = c->layer == LLM_KERNEL;
    for (size_t n = 0; n < w->n; n++) {
        float bias = w->bias && plain.fault != FAULT_NO_BIAS ? w->bias[n] : 0;
        for (size_t r = 0; r < x.rows; r++) {
            float sum = dot(x.at + r * w->k, c->weights[weight] + n * w->k, depth(w->k));
            y.at[r * w->n + n] = bare ? sum : rounded(rounded(sum) + bias);
        }
    }
    return y;
}

static matrix multiply_bytes(plain_case *c, const llm_gemm *gemm) {
    const uint8_t *x = c->data->activations[gemm->weight].data;
    const amx_plain_weights *stored = &c->data->weights[gemm->weight];
    const int8_t *w = stored->values;
    if (stored->format == AMX_FORMAT_INT4_A8) {
        w = llm_codes_as_bytes(stored, (int8_t *)floats(&c->work, gemm->n * gemm->k / 4 + 1))
                .values;
    }
    matrix y = zeros(c, gemm->m, gemm->n);
    for (size_t i = 0; i < gemm->m * gemm->n; i++) {
        const uint8_t *row = x + i / gemm->n * gemm->k;
        const int8_t *channel = w + i % gemm->n * gemm->k;
        int32_t sum = 0;
        size_t count = depth(gemm->k);
#pragma omp simd reduction(+ : sum)
        for (size_t k = 0; k < count; k++) {
            sum += row[k] * channel[k];
        }
        memcpy(&y.at[i], &sum, sizeof sum);
    }
    return y;
}

static matrix run_gemm(plain_case *c, const llm_gemm *gemm) {
    const llm_activations *a = &c->data->activations[gemm->weight];
    if (a->type == AMX_BF16) {
        return multiply(c, widen(c, a->data, gemm->m, gemm->k), gemm->weight);
    }
    if (c->layer == LLM_KERNEL) {
        return multiply_bytes(c, gemm);
    }
    matrix x = zeros(c, gemm->m, gemm->k);
    for (size_t i = 0; i < gemm->m * gemm->k; i++) {
        x.at[i] = (float)(((const uint8_t *)a->data)[i] - a->zero_point) * a->scales[i / gemm->k];
    }
    return multiply(c, x, gemm->weight);
}

static matrix normed(plain_case *c, matrix x, const amx_norm *norm) {
    matrix y = zeros(c, x.rows, x.columns);
    for (size_t r = 0; r < x.rows; r++) {
        const float *row = x.at + r * x.columns;
        float scale = 1 / sqrtf(dot(row, row, x.columns) / (float)x.columns + norm->epsilon);
        for (size_t i = 0; i < x.columns; i++) {
            float weight = plain.fault == FAULT_NO_NORM_WEIGHT ? 1 : norm->weight[i];
            y.at[r * x.columns + i] = rounded(rounded(row[i] * scale) * weight);
        }
    }
    return plain.fault == FAULT_NO_NORM ? x : y;
}

static matrix quantized(plain_case *c, matrix x) {
    matrix y = zeros(c, x.rows, x.columns);
    const size_t group = c->data->problem.format->group;
    for (size_t first = 0, end; first < x.rows * x.columns; first = end) {
        const size_t left = x.columns - first % x.columns;
        end = first + (group && group < left ? group : left);
        float largest = 0;
        for (size_t i = first; i < end; i++) {
            largest = fmaxf(largest, fabsf(x.at[i]));
        }
        float step = largest / (c->data->quantized == AMX_U7 && !group ? 63.0F : 127.0F);
        for (size_t i = first; i < end; i++) {
            y.at[i] = rintf(x.at[i] / step) * step;
        }
    }
    return y;
}

static void rotate(matrix x, const amx_rope *rope) {
    size_t half = rope->head_dim / 2;
    size_t start = plain.fault == FAULT_ROPE_IGNORES_CONTEXT ? 0 : rope->position;
    for (size_t head = 0; head < x.rows * x.columns; head += rope->head_dim) {
        size_t angles = (start + head / x.columns % rope->tokens) * half;
        for (size_t i = 0; i < half; i++) {
            float a = x.at[head + i], b = x.at[head + half + i];
            float cosine = rope->cos[angles + i], sine = rope->sin[angles + i];
            x.at[head + i] = rounded(rounded(a * cosine) - rounded(b * sine));
            x.at[head + half + i] = rounded(rounded(b * cosine) + rounded(a * sine));
        }
    }
}

static matrix project(plain_case *c, matrix x, llm_weight weight) {
    bool int8 = c->data->problem.format->compute == AMX_U8;
    matrix y = multiply(c, int8 ? quantized(c, x) : x, weight);
    if (weight <= LLM_W_K && plain.fault != FAULT_NO_ROPE) {
        rotate(y, &c->data->rope);
    }
    return y;
}

static matrix plus(matrix x, matrix residual) {
    for (size_t i = 0; plain.fault != FAULT_NO_RESIDUAL && i < x.rows * x.columns; i++) {
        x.at[i] = rounded(x.at[i] + residual.at[i]);
    }
    return x;
}

static void softmax(float *scores, size_t count, float scale) {
    float total = 0;
    for (size_t i = 0; i < count; i++) {
        scores[i] = rounded(expf(rounded(scores[i] * scale)));
        total += scores[i];
    }
    for (size_t i = 0; i < count; i++) {
        scores[i] = rounded(scores[i] / total);
    }
}

/* The data's cache, with `fresh` rows, if there are any, after each sequence's context. */
static matrix cache(plain_case *c, const amx_bf16 *source, matrix fresh) {
    const llm_problem *p = &c->data->problem;
    size_t length = p->context + p->tokens;
    matrix all = widen(c, source, p->batch * length, p->model->kv_heads * p->model->head_dim);
    for (size_t r = 0; r < fresh.rows; r++) {
        memcpy(all.at + (r / p->tokens * length + p->context + r % p->tokens) * all.columns,
               fresh.at + r * all.columns, all.columns * sizeof(float));
    }
    return all;
}

static matrix attend(plain_case *c, matrix q, matrix fresh_keys, matrix fresh_values) {
    const llm_problem *p = &c->data->problem;
    size_t heads = p->model->heads, kv_heads = p->model->kv_heads, size = p->model->head_dim;
    size_t length = p->context + p->tokens;
    matrix keys = cache(c, c->data->keys, fresh_keys);
    matrix values = cache(c, c->data->values, fresh_values);
    matrix out = zeros(c, q.rows, q.columns);
    float *scores = floats(&c->work, length);
    for (size_t i = 0; i < q.rows * heads; i++) {
        size_t row = i / heads, head = i % heads, token = row % p->tokens;
        size_t kv = plain.fault == FAULT_HEAD_GROUPING ? head % kv_heads : head * kv_heads / heads;
        size_t first = row / p->tokens * length * keys.columns + kv * size;
        size_t seen = c->layer == LLM_TASK ? p->context + token + 1 : llm_sdpa_block_keys(p, token);
        seen = plain.fault == FAULT_NO_MASK ? length : seen;
        for (size_t j = 0; j < seen; j++) {
            scores[j] = rounded(dot(q.at + i * size, keys.at + first + j * keys.columns, size));
        }
        if (c->layer == LLM_TASK) {
            softmax(scores, seen, 1 / sqrtf((float)size));
        }
        for (size_t d = 0; d < size; d++) {
            float sum = 0;
            for (size_t j = 0; j < seen; j++) {
                sum += scores[j] * values.at[first + j * values.columns + d];
            }
            out.at[i * size + d] = rounded(sum);
        }
    }
    return out;
}

static matrix mlp(plain_case *c, matrix x) {
    matrix in = normed(c, x, &c->data->mlp_norm);
    matrix gate = project(c, in, LLM_W_GATE), up = project(c, in, LLM_W_UP);
    for (size_t i = 0; i < gate.rows * gate.columns; i++) {
        float sigmoid = plain.fault == FAULT_NO_ACTIVATION ? 1 : 1 / (1 + expf(-gate.at[i]));
        gate.at[i] = rounded(rounded(gate.at[i] * sigmoid) * up.at[i]);
    }
    return plus(project(c, gate, LLM_W_DOWN), x);
}

static matrix block(plain_case *c, matrix x) {
    matrix in = normed(c, x, &c->data->input_norm);
    matrix merged =
        attend(c, project(c, in, LLM_W_Q), project(c, in, LLM_W_K), project(c, in, LLM_W_V));
    return mlp(c, plus(project(c, merged, LLM_W_O), x));
}

static matrix run_task(plain_case *c) {
    const llm_data *data = c->data;
    const llm_problem *p = &data->problem;
    matrix x = widen(c, data->input, llm_rows(p), llm_input_columns(p));
    switch (p->task) {
    case LLM_PROJ_Q:
        return project(c, normed(c, x, &data->input_norm), LLM_W_Q);
    case LLM_PROJ_K:
        return project(c, x, LLM_W_K);
    case LLM_PROJ_V:
        return project(c, x, LLM_W_V);
    case LLM_SDPA:
        return attend(c, x, (matrix){0}, (matrix){0});
    case LLM_PROJ_O:
        return plus(project(c, x, LLM_W_O), widen(c, data->residual, x.rows, p->model->hidden));
    case LLM_MLP:
        return mlp(c, x);
    case LLM_BLOCK:
        return block(c, x);
    default:
        return project(c, normed(c, x, &data->final_norm), LLM_W_HEAD);
    }
}

static llm_status run(void *prepared, llm_case_info *info) {
    (void)info;
    plain_case *c = prepared;
    llm_arena_release(&c->work);
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(&c->data->problem, gemms);
    if (c->layer == LLM_TASK || count == 0) {
        c->outputs[0] = run_task(c);
        return LLM_OK;
    }
    for (size_t i = 0; i < count; i++) {
        c->outputs[i] = run_gemm(c, &gemms[i]);
    }
    return LLM_OK;
}

static llm_status prepare(const llm_data *data, llm_layer layer, const llm_setup *setup,
                          llm_case_info *info, void **prepared) {
    (void)info;
    amx_engine *engine = NULL;
    plain_case *c = calloc(1, sizeof *c);
    if (!c || amx_engine_create(&(amx_engine_options){.isa = setup->isa}, &engine) != AMX_OK) {
        abort();
    }
    *c = (plain_case){.data = data, .layer = layer};
    for (llm_weight i = 0; i < LLM_WEIGHT_COUNT; i++) {
        const amx_plain_weights *w = &data->weights[i];
        if (!w->values) {
            continue;
        }
        c->weights[i] = floats(&c->kept, w->n * w->k);
        amx_matrix out = {AMX_F32, c->weights[i], w->n, w->k, w->k};
        if (amx_rows_dequantize(engine, w, &out, NULL) != AMX_OK) {
            abort();
        }
        for (size_t at = 0; w->format == AMX_FORMAT_INT4 && at < w->n * w->k; at++) {
            c->weights[i][at] = rounded(c->weights[i][at]);
        }
    }
    amx_engine_destroy(engine);
    *prepared = c;
    return LLM_OK;
}

static void refresh(void *prepared) { (void)prepared; }

static void read_output(void *prepared, size_t index, const llm_output *output) {
    const plain_case *c = prepared;
    memcpy(output->data, c->outputs[index].at, output->rows * output->columns * sizeof(float));
    float *tile = (float *)output->data + plain.fault_row * output->columns + 16;
    for (size_t r = 0; plain.fault == FAULT_BAD_TILE && r < plain.fault_rows; r++) {
        memset(tile + r * output->columns, 0, 16 * sizeof *tile);
    }
    if (plain.fault == FAULT_NAN) {
        *tile = NAN;
    }
}

static void destroy(void *prepared) {
    plain_case *c = prepared;
    llm_arena_release(&c->kept);
    llm_arena_release(&c->work);
    free(c);
}

const llm_provider plain_provider = {.name = "plain",
                                     .prepare = prepare,
                                     .refresh = refresh,
                                     .run = run,
                                     .read = read_output,
                                     .destroy = destroy};

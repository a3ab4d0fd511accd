#include "llm_tasks/smooth.h"

#include <math.h>
#include <stdlib.h>

static size_t layer_ranges(const llm_model *model) {
    return 2 * model->hidden + model->heads * model->head_dim + model->intermediate;
}

size_t llm_range_count(const llm_model *model) {
    return model->layers * layer_ranges(model) + model->hidden;
}

size_t llm_range_at(const llm_model *model, size_t layer, llm_weight weight, size_t *count) {
    const size_t start = layer * layer_ranges(model), hidden = model->hidden;
    switch (weight) {
    case LLM_W_UP:
        *count = hidden;
        return start + hidden;
    case LLM_W_DOWN:
        *count = model->intermediate;
        return start + 2 * hidden;
    case LLM_W_O:
        *count = model->heads * model->head_dim;
        return start + 2 * hidden + model->intermediate;
    default:
        *count = hidden;
        return start;
    }
}

void llm_raise_to_sizes(float *largest, const float *values, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        const float size = fabsf(values[i]);
        largest[i] = size > largest[i] ? size : largest[i];
    }
}

typedef struct {
    const llm_model *model;
    size_t layer;
    const float *ranges;
    double alpha;
    llm_floats *floats;
    size_t rows[LLM_WEIGHT_COUNT];
    /* Of the matrices being smoothed, for each input channel. */
    float *inputs, *weights, *factors;
} smoother;

/* Query heads that share a value head must share its factors, and so take the largest of all. */
static void share_among_heads(const llm_model *model, float *sizes) {
    const size_t group = model->heads / model->kv_heads, dim = model->head_dim;
    for (size_t head = 0; head < model->heads; head++) {
        llm_raise_to_sizes(sizes + head / group * group * dim, sizes + head * dim, dim);
    }
    for (size_t head = 0; head < model->heads; head++) {
        memmove(sizes + head * dim, sizes + head / group * group * dim, dim * sizeof *sizes);
    }
}

/* Finds the factors of the matrices from `first` to `last`, which share an input, and multiplies
 * their columns. */
static void scale_columns(smoother *s, llm_weight input, llm_weight first, llm_weight last) {
    size_t k;
    const size_t start = llm_range_at(s->model, s->layer, input, &k);
    memcpy(s->inputs, s->ranges + start, k * sizeof *s->inputs);
    memset(s->weights, 0, k * sizeof *s->weights);
    for (llm_weight weight = first; weight <= last; weight++) {
        for (size_t row = 0; row < s->rows[weight]; row++) {
            llm_raise_to_sizes(s->weights, s->floats->weights[weight] + row * k, k);
        }
    }
    if (input == LLM_W_O) {
        share_among_heads(s->model, s->inputs);
        share_among_heads(s->model, s->weights);
    }
    /* A channel that was silent in calibration may not stay so, and must not be blown up. */
    const double least = 1e-5;
    for (size_t j = 0; j < k; j++) {
        s->factors[j] = (float)(pow(fmax(s->inputs[j], least), s->alpha) /
                                pow(fmax(s->weights[j], least), 1 - s->alpha));
    }
    for (llm_weight weight = first; weight <= last; weight++) {
#pragma omp parallel for
        for (size_t row = 0; row < s->rows[weight]; row++) {
            float *values = s->floats->weights[weight] + row * k;
#pragma omp simd
            for (size_t j = 0; j < k; j++) {
                values[j] *= s->factors[j];
            }
        }
    }
}

static void divide_norm(const smoother *s, float *norm) {
    for (size_t j = 0; j < s->model->hidden; j++) {
        norm[j] /= s->factors[j];
    }
}

/* Divides the output channels of V or of up, each `run` of which feeds `copies` runs of inputs. */
static void divide_rows(const smoother *s, llm_weight weight, size_t run, size_t copies) {
    const size_t k = s->model->hidden;
    for (size_t row = 0; row < s->rows[weight]; row++) {
        const float factor = s->factors[row / run * run * copies + row % run];
        float *values = s->floats->weights[weight] + row * k;
#pragma omp simd
        for (size_t j = 0; j < k; j++) {
            values[j] /= factor;
        }
        if (s->floats->bias[weight]) {
            s->floats->bias[weight][row] /= factor;
        }
    }
}

bool llm_smooth(const llm_model *model, size_t layer, const float *ranges, double alpha,
                llm_floats *floats) {
    const size_t widest = layer_ranges(model);
    float *room = malloc(3 * widest * sizeof *room);
    if (!room) {
        return false;
    }
    smoother s = {model, layer, ranges, alpha, floats, {0}, room, room + widest, room + 2 * widest};
    llm_gemm gemms[LLM_MAX_GEMMS];
    for (size_t i = 0, count = llm_layer_gemms(model, layer, gemms); i < count; i++) {
        s.rows[gemms[i].weight] = gemms[i].n;
    }
    if (layer == model->layers) {
        scale_columns(&s, LLM_W_HEAD, LLM_W_HEAD, LLM_W_HEAD);
        divide_norm(&s, floats->input_norm);
    } else {
        /* The norms come first: a row's own scale would otherwise count in its columns' sizes. */
        scale_columns(&s, LLM_W_Q, LLM_W_Q, LLM_W_V);
        divide_norm(&s, floats->input_norm);
        scale_columns(&s, LLM_W_UP, LLM_W_GATE, LLM_W_UP);
        divide_norm(&s, floats->mlp_norm);
        scale_columns(&s, LLM_W_O, LLM_W_O, LLM_W_O);
        divide_rows(&s, LLM_W_V, model->head_dim, model->heads / model->kv_heads);
        scale_columns(&s, LLM_W_DOWN, LLM_W_DOWN, LLM_W_DOWN);
        divide_rows(&s, LLM_W_UP, 1, 1);
    }
    free(room);
    return true;
}

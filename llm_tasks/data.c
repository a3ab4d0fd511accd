/* Operands are drawn directly in their stored form. Their sizes are chosen so that no step can be
 * left out unnoticed: inputs are far from normed, scales vary, attention scores spread by about 2,
 * and a residual is no larger than what is added to it. */
#include "llm_tasks/data.h"

#include "llm_tasks/arena.h"
#include "llm_tasks/random.h"

#include <math.h>
#include <stdlib.h>

/* Root mean squares. */
static const float STREAM_RMS = 0.4F, QUERY_KEY_RMS = 1.25F, BIAS_RMS = 0.5F;
static const float INT4_RMS = 4.6F, INT4_WITH_ZEROS_RMS = 5.1F, E2M1_RMS = 2.9F;
static const float UNIFORM_RANGE = 1.732F; /* the largest uniform value, over their RMS */

enum { E8M0_BIAS = 127 };

/* Each operand has its own stream, so a task and the block that holds it get the same weights. */
enum {
    STREAM_WEIGHTS = 0,
    STREAM_ACTIVATIONS = LLM_WEIGHT_COUNT,
    STREAM_INPUT = 2 * LLM_WEIGHT_COUNT,
    STREAM_RESIDUAL,
    STREAM_KEYS,
    STREAM_VALUES,
    STREAM_INPUT_NORM,
    STREAM_MLP_NORM,
    STREAM_FINAL_NORM,
};

typedef struct {
    llm_data data;
    llm_arena arena;
    uint64_t seed;
    bool dry; /* nothing reads the values */
} builder;

static uint64_t stream(const builder *b, unsigned index) {
    return llm_random(llm_random(b->seed, 0), index);
}

/* Uniform from 0.5 to 1.5. */
static float near_one(uint64_t key, uint64_t index) {
    return 0.5F + (float)(llm_random(~key, index) >> 40) * 0x1p-24F;
}

static void fill_bytes(uint64_t key, void *bytes, size_t count) {
    size_t words = count / sizeof key;
    for (size_t i = 0; i < words; i++) {
        uint64_t bits = llm_random(key, i);
        memcpy((char *)bytes + i * sizeof bits, &bits, sizeof bits);
    }
    uint64_t last = llm_random(key, words);
    memcpy((char *)bytes + words * sizeof last, &last, count % sizeof last);
}

/* Rows of uniform values, each with its own RMS near `rms`. */
static amx_bf16 *bf16_rows(builder *b, uint64_t key, size_t rows, size_t columns, float rms) {
    amx_bf16 *values = llm_arena_take(&b->arena, rows * columns * sizeof *values);
    if (!values || b->dry) {
        return values;
    }
#pragma omp parallel for
    for (size_t r = 0; r < rows; r++) {
        amx_bf16 *row = values + r * columns;
        float step = rms * near_one(key, r) * UNIFORM_RANGE * 0x1p-15F;
        fill_bytes(llm_random(key, r), row, columns * sizeof *row);
#pragma omp simd
        for (size_t c = 0; c < columns; c++) {
            union {
                float value;
                uint32_t bits;
            } wide = {(float)(int16_t)row[c] * step};
            row[c] = (amx_bf16)(wide.bits >> 16);
        }
    }
    return values;
}

/* Rows of uniform bytes within `mask`, with `to` in place of `from`. */
static uint8_t *byte_rows(builder *b, uint64_t key, size_t rows, size_t columns, uint8_t mask,
                          uint8_t from, uint8_t to) {
    uint8_t *values = llm_arena_take(&b->arena, rows * columns);
    if (!values || b->dry) {
        return values;
    }
#pragma omp parallel for
    for (size_t r = 0; r < rows; r++) {
        uint8_t *row = values + r * columns;
        fill_bytes(llm_random(key, r), row, columns);
#pragma omp simd
        for (size_t c = 0; c < columns; c++) {
            uint8_t byte = row[c] & mask;
            row[c] = byte == from ? to : byte;
        }
    }
    return values;
}

/* offset + factor * (0.5 to 1.5). */
static float *floats(builder *b, uint64_t key, size_t count, float factor, float offset) {
    float *values = llm_arena_take(&b->arena, count * sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        values[i] = offset + factor * near_one(key, i);
    }
    return values;
}

static void *group_scales(builder *b, uint64_t key, size_t count, float rms) {
    const llm_format *format = b->data.problem.format;
    bool mx = format->weights == AMX_FORMAT_MXFP4;
    float code_rms = mx ? E2M1_RMS : format->zero_points ? INT4_WITH_ZEROS_RMS : INT4_RMS;
    void *scales = llm_arena_take(&b->arena, count * (mx ? 1 : sizeof(amx_bf16)));
    if (!scales || b->dry) {
        /* The range of these scales chooses the decoder. */
        return scales && mx ? memset(scales, E8M0_BIAS, count) : scales;
    }
#pragma omp parallel for
    for (size_t i = 0; i < count; i++) {
        float scale = rms / code_rms * near_one(key, i);
        if (mx) {
            ((uint8_t *)scales)[i] = (uint8_t)(E8M0_BIAS + ilogbf(scale * (float)M_SQRT2));
        } else {
            /* Of either sign: codes average half a step below zero, and an offset that all channels
             * shared would grow through each matmul until it drowned the rest. */
            ((amx_bf16 *)scales)[i] = amx_bf16_from_float(llm_random(key, i) & 1 ? scale : -scale);
        }
    }
    return scales;
}

static void make_weights(builder *b, const llm_gemm *gemm) {
    const llm_format *format = b->data.problem.format;
    size_t n = gemm->n, k = gemm->k, groups = llm_scales_per_channel(format, k);
    uint64_t key = stream(b, STREAM_WEIGHTS + gemm->weight);
    uint64_t values_key = llm_random(key, 0), scales_key = llm_random(key, 1);
    float rms = (gemm->weight <= LLM_W_K ? QUERY_KEY_RMS : 1) / sqrtf((float)k);

    amx_plain_weights *weights = &b->data.weights[gemm->weight];
    *weights = (amx_plain_weights){
        .format = format->weights, .n = n, .k = k, .stride = k, .group = format->group};
    if (format->weights == AMX_FORMAT_BF16) {
        weights->values = bf16_rows(b, values_key, n, k, rms);
    } else if (format->weights == AMX_FORMAT_S8) {
        /* Symmetric quantising never gives -128. */
        weights->values = byte_rows(b, values_key, n, k, 0xff, 0x80, 0);
        weights->scales = floats(b, scales_key, n, rms * UNIFORM_RANGE / INT8_MAX, 0);
    } else {
        weights->stride = k + k % 2;
        weights->values = byte_rows(b, values_key, n, weights->stride / 2, 0xff, 0, 0);
        weights->scales = group_scales(b, scales_key, n * groups, rms);
    }
    if (format->zero_points) {
        weights->zeros = byte_rows(b, llm_random(key, 2), n, groups, 7, 0, 0);
        for (size_t i = 0; weights->zeros && !b->dry && i < n * groups; i++) {
            weights->zeros[i] += 4; /* near the middle, as those of trained weights are */
        }
    }
    if (llm_has_bias(&b->data.problem, gemm->weight)) {
        float width = 2 * UNIFORM_RANGE * BIAS_RMS;
        weights->bias = floats(b, llm_random(key, 3), n, width, -width);
    }
}

static llm_activations make_activations(builder *b, const llm_gemm *gemm) {
    if (gemm->weight == LLM_W_UP) {
        return b->data.activations[LLM_W_GATE];
    }
    uint64_t key = stream(b, STREAM_ACTIVATIONS + gemm->weight);
    if (b->data.problem.format->compute == AMX_BF16) {
        return (llm_activations){.type = AMX_BF16, .data = bf16_rows(b, key, gemm->m, gemm->k, 1)};
    }
    /* The whole symmetric range, so that a sequence that saturates is found out. */
    uint8_t zero = b->data.quantized == AMX_U7 ? 64 : 128;
    llm_activations activations = {.type = b->data.quantized, .zero_point = zero};
    activations.data = byte_rows(b, key, gemm->m, gemm->k, (uint8_t)(2 * zero - 1), 0, zero);
    activations.scales = floats(b, key, gemm->m, UNIFORM_RANGE / (float)(zero - 1), 0);
    return activations;
}

static amx_norm make_norm(builder *b, unsigned index) {
    const llm_model *model = b->data.problem.model;
    return (amx_norm){.kind = AMX_NORM_RMS,
                      .weight = floats(b, stream(b, index), model->hidden, 1, 0),
                      .epsilon = (float)model->norm_epsilon};
}

static void make_rope_tables(builder *b) {
    const llm_problem *problem = &b->data.problem;
    size_t half = problem->model->head_dim / 2, positions = problem->context + problem->tokens;
    float *cosines = llm_arena_take(&b->arena, positions * half * sizeof(float));
    float *sines = llm_arena_take(&b->arena, positions * half * sizeof(float));
    for (size_t i = 0; cosines && sines && !b->dry && i < half; i++) {
        double frequency = pow(problem->model->rope_theta, -(double)i / (double)half);
        for (size_t p = 0; p < positions; p++) {
            cosines[p * half + i] = (float)cos((double)p * frequency);
            sines[p * half + i] = (float)sin((double)p * frequency);
        }
    }
    b->data.rope.cos = cosines;
    b->data.rope.sin = sines;
}

static bool uses_cache(const llm_problem *problem) {
    return problem->task == LLM_PROJ_K || problem->task == LLM_PROJ_V ||
           llm_includes(problem, LLM_SDPA);
}

static void make_task_operands(builder *b) {
    llm_data *data = &b->data;
    const llm_problem *problem = &data->problem;
    const llm_model *model = problem->model;
    if (llm_includes(problem, LLM_PROJ_Q)) {
        data->input_norm = make_norm(b, STREAM_INPUT_NORM);
    }
    if (llm_includes(problem, LLM_MLP)) {
        data->mlp_norm = make_norm(b, STREAM_MLP_NORM);
    }
    if (problem->task == LLM_LM_HEAD) {
        data->final_norm = make_norm(b, STREAM_FINAL_NORM);
    }

    size_t rows = llm_rows(problem);
    bool normed = data->input_norm.kind || data->mlp_norm.kind || data->final_norm.kind;
    float rms = normed ? STREAM_RMS : problem->task == LLM_SDPA ? QUERY_KEY_RMS : 1;
    data->input = bf16_rows(b, stream(b, STREAM_INPUT), rows, llm_input_columns(problem), rms);
    if (problem->task == LLM_PROJ_O) {
        data->residual = bf16_rows(b, stream(b, STREAM_RESIDUAL), rows, model->hidden, STREAM_RMS);
    }

    data->rope = (amx_rope){
        .head_dim = model->head_dim, .position = problem->context, .tokens = problem->tokens};
    if (llm_includes(problem, LLM_PROJ_Q) || problem->task == LLM_PROJ_K) {
        make_rope_tables(b);
    }
    if (uses_cache(problem)) {
        size_t cached = problem->batch * (problem->context + problem->tokens);
        size_t width = model->kv_heads * model->head_dim;
        data->keys = bf16_rows(b, stream(b, STREAM_KEYS), cached, width, QUERY_KEY_RMS);
        data->values = bf16_rows(b, stream(b, STREAM_VALUES), cached, width, 1);
    }
}

static bool find_quantized_type(amx_isa isa, amx_type *type) {
    amx_engine *engine = NULL;
    if (amx_engine_create(&(amx_engine_options){.isa = isa}, &engine) != AMX_OK) {
        return false;
    }
    *type = amx_quantized_type(engine);
    amx_engine_destroy(engine);
    return true;
}

llm_data *llm_data_create(const llm_problem *problem, const llm_setup *setup, uint64_t seed) {
    amx_type quantized;
    builder *b = find_quantized_type(setup->isa, &quantized) ? malloc(sizeof *b) : NULL;
    if (!b) {
        return NULL;
    }
    *b = (builder){.data = {.problem = *problem, .quantized = quantized, .owned = b},
                   .arena = {.allocator = setup->allocator},
                   .seed = seed,
                   .dry = setup->dry.on};
    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(problem, gemms);
    for (size_t i = 0; i < count; i++) {
        make_weights(b, &gemms[i]);
        if (problem->task != LLM_BLOCK) {
            b->data.activations[gemms[i].weight] = make_activations(b, &gemms[i]);
        }
    }
    if (problem->task != LLM_GEMM) {
        make_task_operands(b);
    }
    if (b->arena.failed) {
        llm_data_destroy(&b->data);
        return NULL;
    }
    return &b->data;
}

void llm_data_destroy(llm_data *data) {
    if (data) {
        builder *b = data->owned;
        llm_arena_release(&b->arena);
        free(b);
    }
}

uint64_t llm_data_bytes(const llm_problem *problem) {
    /* The reference keeps a value and a variance for each element of the rows that it follows. */
    enum { FOLLOWED_BYTES = 2 * sizeof(double), SMALL_BUFFERS = 16 << 20 };
    uint64_t rows = llm_rows(problem), inputs = llm_input_columns(problem);
    uint64_t outputs = llm_output_columns(problem);
    uint64_t followed = rows < LLM_MAX_CHECKED_ROWS ? rows : LLM_MAX_CHECKED_ROWS;
    uint64_t bytes = SMALL_BUFFERS + rows * (inputs + 2 * outputs) * sizeof(float) +
                     2 * followed * (inputs + outputs) * FOLLOWED_BYTES;

    llm_gemm gemms[LLM_MAX_GEMMS];
    size_t count = llm_gemms(problem, gemms);
    for (size_t i = 0; i < count; i++) {
        uint64_t n = gemms[i].n, k = gemms[i].k;
        bytes += llm_weight_bytes(problem, &gemms[i]) + n * (k / 32 + 1); /* unpacked zeros */
        bytes += (n + k) * (rows * sizeof(float) + followed * FOLLOWED_BYTES);
    }
    if (problem->task != LLM_GEMM) {
        const llm_model *model = problem->model;
        uint64_t length = problem->context + problem->tokens;
        uint64_t kv_width = 2 * model->kv_heads * model->head_dim;
        bytes += length * model->head_dim * sizeof(float);
        bytes += uses_cache(problem) ? problem->batch * length * kv_width * sizeof(amx_bf16) : 0;
        bytes += problem->task == LLM_BLOCK ? rows * (inputs + kv_width) * FOLLOWED_BYTES : 0;
    }
    return bytes;
}

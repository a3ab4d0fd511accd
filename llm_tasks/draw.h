/* Drawing a problem's random operands. Each buffer is NULL when memory runs out. */
#pragma once

#include "llm_tasks/arena.h"
#include "llm_tasks/data.h"

/* Root mean squares. */
static const float STREAM_RMS = 0.4F, QUERY_KEY_RMS = 1.25F, BIAS_RMS = 0.5F;
static const float UNIFORM_RANGE = 1.732F; /* the largest uniform value, over their RMS */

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
    STREAM_MIXER,
};

typedef struct {
    llm_data data;
    llm_model model; /* of the lowered problem */
    llm_arena arena;
    uint64_t seed;
    bool dry; /* nothing reads the values */
} builder;

uint64_t draw_stream(const builder *b, unsigned index);
/* Uniform from 0.5 to 1.5. */
float draw_near_one(uint64_t key, uint64_t index);
/* Rows of uniform values, each with its own RMS near `rms`. */
amx_bf16 *draw_bf16_rows(builder *b, uint64_t key, size_t rows, size_t columns, float rms);
/* Rows of uniform bytes within `mask`, with `to` in place of `from`. */
uint8_t *draw_byte_rows(builder *b, uint64_t key, size_t rows, size_t columns, uint8_t mask,
                        uint8_t from, uint8_t to);
/* offset + factor * (0.5 to 1.5). */
float *draw_floats(builder *b, uint64_t key, size_t count, float factor, float offset);

/* Sets the data's weights for this GEMM, in the problem's format. */
void draw_weights(builder *b, const llm_gemm *gemm);
/* Sets the data's mixer, if the problem has a convolution or a scan. */
void draw_mixer(builder *b);

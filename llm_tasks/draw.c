#include "llm_tasks/draw.h"

#include "llm_tasks/random.h"

uint64_t draw_stream(const builder *b, unsigned index) {
    return llm_random(llm_random(b->seed, 0), index);
}

float draw_near_one(uint64_t key, uint64_t index) {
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

amx_bf16 *draw_bf16_rows(builder *b, uint64_t key, size_t rows, size_t columns, float rms) {
    amx_bf16 *values = llm_arena_take(&b->arena, rows * columns * sizeof *values);
    if (!values || b->dry) {
        return values;
    }
#pragma omp parallel for
    for (size_t r = 0; r < rows; r++) {
        amx_bf16 *row = values + r * columns;
        float step = rms * draw_near_one(key, r) * UNIFORM_RANGE * 0x1p-15F;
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

uint8_t *draw_byte_rows(builder *b, uint64_t key, size_t rows, size_t columns, uint8_t mask,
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

float *draw_floats(builder *b, uint64_t key, size_t count, float factor, float offset) {
    float *values = llm_arena_take(&b->arena, count * sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        values[i] = offset + factor * draw_near_one(key, i);
    }
    return values;
}

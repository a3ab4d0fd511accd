#include "llm_tasks/new_formats.h"

void draw_by_quantizing(builder *b, uint64_t key, float rms, amx_plain_weights *weights) {
    const amx_format_info info = amx_format_describe(weights->format);
    const size_t n = weights->n, k = weights->k;
    const size_t scales = n * llm_scales_per_channel(b->data.problem.format, k);
    weights->stride = info.bits < 8 ? k + k % 2 : k;
    weights->values = llm_arena_take(&b->arena, n * weights->stride * info.bits / 8);
    weights->scales = scales ? llm_arena_take(&b->arena, scales * info.scale_bytes) : NULL;
    if (b->dry || b->arena.failed) {
        return;
    }
    llm_arena temporary = {.allocator = b->arena.allocator};
    float *source = llm_arena_take(&temporary, n * k * sizeof *source);
    for (size_t i = 0; source && i < n * k; i++) {
        source[i] = 2 * UNIFORM_RANGE * rms * (draw_near_one(key, i) - 1);
    }
    b->arena.failed = !source || amx_weights_quantize(source, k, weights) != AMX_OK;
    llm_arena_release(&temporary);
}

amx_plain_weights llm_expanded(llm_arena *arena, const amx_plain_weights *weights) {
    const size_t n = weights->n, k = weights->k;
    const amx_matrix out = {AMX_F32, llm_arena_take(arena, n * k * sizeof(float)), n, k, 0};
    amx_engine *engine = NULL;
    arena->failed =
        !out.data ||
        amx_engine_create(&(amx_engine_options){.isa = AMX_ISA_GENERIC}, &engine) != AMX_OK ||
        amx_rows_dequantize(engine, weights, &out, NULL) != AMX_OK;
    amx_engine_destroy(engine);
    return (amx_plain_weights){
        .format = AMX_FORMAT_F32, .n = n, .k = k, .values = out.data, .stride = k};
}

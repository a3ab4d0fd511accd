#include "core/engine.h"

#include <stdlib.h>

static amx_status out_of_memory(size_t bytes) {
    return amx_fail(AMX_ERROR_MEMORY, "out of memory, asking for %zu bytes", bytes);
}

amx_status amx_allocate(const amx_engine *engine, size_t bytes, amx_memory *memory) {
    *memory = (amx_memory){0};
    if (bytes == 0) {
        return AMX_OK;
    }
    if (bytes > AMX_MAX_BYTES) {
        return amx_fail(AMX_ERROR_SIZE, "a buffer for this shape is too large to address");
    }
    bytes = round_up(bytes, 64);
    const amx_allocator *allocator = &engine->allocator;
    char *data = allocator->allocate != NULL ? allocator->allocate(allocator->context, bytes)
                                             : aligned_alloc(64, bytes);
    if (data == NULL) {
        return out_of_memory(bytes);
    }
    *memory = (amx_memory){data, bytes};
    return AMX_OK;
}

amx_status amx_allocate_zeroed(const amx_engine *engine, size_t bytes, amx_memory *memory) {
    AMX_TRY(amx_allocate(engine, bytes, memory));
    if (memory->data != NULL && !engine->dry.on) {
        memset(memory->data, 0, memory->bytes);
    }
    return AMX_OK;
}

void amx_release(const amx_engine *engine, amx_memory *memory) {
    if (memory->data != NULL && engine->allocator.release != NULL) {
        engine->allocator.release(engine->allocator.context, memory->data, memory->bytes);
    } else {
        free(memory->data);
    }
    *memory = (amx_memory){0};
}

void *amx_new(size_t bytes) {
    void *object = calloc(1, bytes);
    if (object == NULL) {
        out_of_memory(bytes);
    }
    return object;
}

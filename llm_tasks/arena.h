/* Buffers that are all released together. */
#pragma once

#include <amx/base.h>

/* Starts zeroed, but for the allocator. */
typedef struct {
    amx_allocator allocator;
    struct llm_arena_entry *entries;
    bool failed; /* some request was refused */
} llm_arena;

/* Uninitialised memory, aligned to 64 bytes. NULL if this request, or an earlier one, failed. */
void *llm_arena_take(llm_arena *arena, size_t bytes);
void llm_arena_release(llm_arena *arena);

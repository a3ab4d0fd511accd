#include "llm_tasks/arena.h"

#include <stdlib.h>

enum { ALIGNMENT = 64 };

struct llm_arena_entry {
    struct llm_arena_entry *next;
    void *memory;
    size_t bytes;
};

static void *allocate(const amx_allocator *allocator, size_t bytes) {
    return allocator->allocate ? allocator->allocate(allocator->context, bytes)
                               : aligned_alloc(ALIGNMENT, bytes);
}

void *llm_arena_take(llm_arena *arena, size_t bytes) {
    size_t padded = (bytes / ALIGNMENT + 1) * ALIGNMENT;
    struct llm_arena_entry *entry = arena->failed || padded < bytes ? NULL : malloc(sizeof *entry);
    void *memory = entry ? allocate(&arena->allocator, padded) : NULL;
    if (!memory) {
        free(entry);
        arena->failed = true;
        return NULL;
    }
    *entry = (struct llm_arena_entry){arena->entries, memory, padded};
    arena->entries = entry;
    return memory;
}

void llm_arena_release(llm_arena *arena) {
    while (arena->entries) {
        struct llm_arena_entry *entry = arena->entries;
        arena->entries = entry->next;
        if (arena->allocator.allocate) {
            arena->allocator.release(arena->allocator.context, entry->memory, entry->bytes);
        } else {
            free(entry->memory);
        }
        free(entry);
    }
}

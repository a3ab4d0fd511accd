#include "guard.h"
#include "check.h"
#include "random.h"

#include <sys/mman.h>

enum { PAGE = 4096, MOST_BLOCKS = 256 };

typedef struct {
    char *pages; /* the accessible ones */
    size_t page_bytes;
    char *data;
    size_t bytes;
} block;

static block blocks[MOST_BLOCKS];
static size_t block_count;
allocator_record guard_record;

bool is_poison(const void *memory, size_t bytes) {
    const uint8_t *at = memory;
    return bytes == 0 || (at[0] == POISON && memcmp(at, at + 1, bytes - 1) == 0);
}

void *guard_alloc(size_t bytes, size_t alignment) {
    require(block_count < MOST_BLOCKS);
    const size_t page_bytes = (bytes + PAGE - 1) / PAGE * PAGE;
    char *mapping =
        mmap(NULL, page_bytes + (size_t)2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(mapping != MAP_FAILED);
    char *pages = mapping + PAGE;
    require(mprotect(pages, page_bytes, PROT_READ | PROT_WRITE) == 0);
    memset(pages, POISON, page_bytes);
    char *data = one_in(4) ? pages : pages + (page_bytes - bytes) / alignment * alignment;
    blocks[block_count++] = (block){pages, page_bytes, data, bytes};
    return data;
}

/* Returns whether the slack was intact. */
static bool unmap(size_t index) {
    const block freed = blocks[index];
    blocks[index] = blocks[--block_count];
    const size_t before = (size_t)(freed.data - freed.pages);
    const bool intact =
        is_poison(freed.pages, before) &&
        is_poison(freed.data + freed.bytes, freed.page_bytes - before - freed.bytes);
    munmap(freed.pages - PAGE, freed.page_bytes + (size_t)2 * PAGE);
    return intact;
}

static void free_block(size_t index) {
    const size_t bytes = blocks[index].bytes;
    if (!unmap(index)) {
        fail_case("something wrote beside a block of %zu bytes", bytes);
    }
}

static void *allocate(void *context, size_t bytes) {
    allocator_record *record = context;
    if (++record->calls == record->refuse_call || bytes > (size_t)1 << 30) {
        return NULL;
    }
    record->live_bytes += bytes;
    return guard_alloc(bytes, 64);
}

static void release(void *context, void *memory, size_t bytes) {
    allocator_record *record = context;
    for (size_t i = 0; i < block_count; i++) {
        if (blocks[i].data == memory && blocks[i].bytes == bytes) {
            record->live_bytes -= bytes;
            free_block(i);
            return;
        }
    }
    fail_case("the library released %zu bytes at %p, which it was not given", bytes, memory);
}

amx_allocator guard_allocator(void) { return (amx_allocator){allocate, release, &guard_record}; }

void guard_finish(void) {
    if (guard_record.live_bytes) {
        fail_case("the library leaked %zu bytes", guard_record.live_bytes);
    }
    while (block_count) {
        free_block(0);
    }
}

void guard_reset(void) {
    while (block_count) {
        unmap(0);
    }
    guard_record = (allocator_record){0};
}

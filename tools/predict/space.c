#include "tools/predict/space.h"

#include <sys/mman.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };

void *space_reserve(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void space_unreserve(void *memory, size_t bytes) {
    if (memory) {
        munmap(memory, bytes);
    }
}

bool space_open(space *out, size_t bytes, bool with_strays) {
    const size_t strays = with_strays ? (size_t)1 << 30 : 0;
    bytes += strays + (size_t)(SPACE_MOST_BUFFERS + 1) * HUGE_PAGE;
    *out = (space){.base = space_reserve(bytes),
                   .bytes = bytes,
                   .used = HUGE_PAGE + strays,
                   .stray = strays ? HUGE_PAGE : 0,
                   .stray_mask = strays ? strays - 1 : 0};
    return out->base != NULL;
}

void space_close(space *in) {
    space_unreserve(in->base, in->bytes);
    in->base = NULL;
}

/* Aligned as the buffers of a measured run are, so that they meet in the same cache sets. */
static void *allocate(void *context, size_t bytes) {
    space *in = context;
    const size_t page = bytes >= HUGE_PAGE / 8 ? HUGE_PAGE : PAGE;
    const size_t start = (in->used + page - 1) / page * page;
    if (in->buffer_count == SPACE_MOST_BUFFERS || start > in->bytes || bytes > in->bytes - start) {
        return NULL;
    }
    in->buffers[in->buffer_count++] = (space_range){start, bytes};
    in->used = start + bytes;
    return in->base + start;
}

static void release(void *context, void *memory, size_t bytes) {
    (void)context, (void)memory, (void)bytes;
}

amx_allocator space_allocator(space *in) { return (amx_allocator){allocate, release, in}; }

/* The addresses of a dry run. Buffers are handed out in turn from one reserved range, of which
 * little is ever touched, so that a case has the same offsets in every run. */
#pragma once

#include <amx/base.h>

enum { SPACE_LINE = 64, SPACE_MOST_BUFFERS = 256 };

typedef struct {
    uint64_t address, bytes;
} space_range;

typedef struct {
    char *base;
    size_t bytes, used;
    space_range buffers[SPACE_MOST_BUFFERS];
    size_t buffer_count;
    uint64_t stray, stray_mask; /* where memory from elsewhere is folded to */
} space;

/* Zeroed memory that costs nothing until it is written; NULL if it is refused. */
void *space_reserve(size_t bytes);
void space_unreserve(void *memory, size_t bytes);

/* With room for buffers of `bytes` in all. `with_strays` is for code that has large buffers of its
 * own, which must not all count as one line. */
bool space_open(space *out, size_t bytes, bool with_strays);
void space_close(space *in);
amx_allocator space_allocator(space *in);

/* Offset 0, which no buffer has, stands for the stack and for constants. */
static inline uint64_t space_address(const space *in, const void *pointer) {
    const uint64_t offset = (uintptr_t)pointer - (uintptr_t)in->base;
    return offset < in->bytes ? offset : in->stray + ((uintptr_t)pointer & in->stray_mask);
}

#include "tools/trace/guest.h"

#include <sys/mman.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20, MOST_BUFFERS = 1 << 14 };

/* Far from all else, and the same in every boot, so that a case always has the same addresses. */
#define FIRST_ADDRESS (UINT64_C(1) << 44)

/* In order of address. */
static amx_region lent[MOST_BUFFERS];
static size_t count;

static void *allocate(void *context, size_t bytes) {
    (void)context;
    const uintptr_t page = bytes >= HUGE_PAGE / 8 ? HUGE_PAGE : PAGE;
    const uintptr_t free_from =
        count ? (uintptr_t)lent[count - 1].data + lent[count - 1].bytes : FIRST_ADDRESS;
    void *wanted = (void *)((free_from + page) / page * page); // NOLINT(performance-no-int-to-ptr)
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    if (count == MOST_BUFFERS ||
        mmap(wanted, bytes + 1, PROT_READ | PROT_WRITE, flags, -1, 0) != wanted) {
        return NULL;
    }
    lent[count++] = (amx_region){wanted, bytes};
    return wanted;
}

static void release(void *context, void *memory, size_t bytes) {
    (void)context;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        lent[kept] = lent[i];
        kept += lent[i].data != memory;
    }
    count = kept;
    if (memory) {
        munmap(memory, bytes + 1);
    }
}

amx_allocator guest_allocator(void) { return (amx_allocator){allocate, release, NULL}; }

bool guest_is_lent(const void *address) {
    return count && (uintptr_t)address >= FIRST_ADDRESS &&
           (uintptr_t)address < (uintptr_t)lent[count - 1].data + lent[count - 1].bytes;
}

void guest_note_buffers(void) {
    for (size_t i = 0; i < count; i++) {
        guest_note(NOTE_BUFFER, lent[i].data, lent[i].bytes);
    }
}

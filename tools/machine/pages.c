#include "tools/machine/pages.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { LINE = 64, PAGE = 4096, HUGE_PAGE = 2 << 20 };

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static char *map(size_t bytes, int access) {
    void *memory = mmap(NULL, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* A huge page for each small buffer would mostly be wasted. */
static size_t page_for(const page_source *source, size_t bytes) {
    return source->huge && bytes >= HUGE_PAGE / 8 ? HUGE_PAGE : PAGE;
}

static size_t mapped_bytes(const page_source *source, size_t bytes) {
    return round_up(bytes ? bytes : 1, page_for(source, bytes));
}

static void *allocate(void *context, size_t bytes) {
    const page_source *source = context;
    const size_t page = page_for(source, bytes), length = mapped_bytes(source, bytes);
    char *start = bytes < SIZE_MAX / 2 ? map(length + page, PROT_READ | PROT_WRITE) : NULL;
    if (!start) {
        return NULL;
    }
    const size_t skip = round_up((uintptr_t)start, page) - (uintptr_t)start;
    char *memory = start + skip;
    if (skip) {
        munmap(start, skip);
    }
    munmap(memory + length, page - skip);
    /* Both are requests; pages_probe tells what came of them. */
    madvise(memory, length, page == HUGE_PAGE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    if (hwloc_get_nbobjs_by_type(source->topology, HWLOC_OBJ_NUMANODE) > 1) {
        const bool several = hwloc_bitmap_weight(source->nodes) > 1;
        hwloc_set_area_membind(source->topology, memory, length, source->nodes,
                               several ? HWLOC_MEMBIND_INTERLEAVE : HWLOC_MEMBIND_BIND,
                               HWLOC_MEMBIND_BYNODESET);
    }
    return memory;
}

static void release(void *context, void *memory, size_t bytes) {
    if (memory) {
        munmap(memory, mapped_bytes(context, bytes));
    }
}

amx_allocator pages_allocator(page_source *source) {
    return (amx_allocator){allocate, release, source};
}

static double huge_bytes_in_use(void) {
    static const char key[] = "AnonHugePages:";
    FILE *file = fopen("/proc/self/smaps", "re");
    if (!file) {
        return NAN;
    }
    double total = 0;
    for (char line[512]; fgets(line, sizeof line, file);) {
        if (strncmp(line, key, strlen(key)) == 0) {
            total += 1024 * strtod(line + strlen(key), NULL);
        }
    }
    fclose(file);
    return total;
}

pages_granted pages_probe(page_source *source) {
    pages_granted granted = {.huge_share = NAN};
    const size_t bytes = (size_t)2 * HUGE_PAGE * (size_t)hwloc_bitmap_weight(source->nodes);
    const double before = huge_bytes_in_use();
    char *memory = allocate(source, bytes);
    if (!memory) {
        return granted;
    }
    for (size_t at = 0; at < bytes; at += PAGE) {
        memory[at] = 1;
    }
    granted.huge_share = (huge_bytes_in_use() - before) / (double)bytes;
    hwloc_nodeset_t nodes = must(hwloc_bitmap_alloc());
    if (hwloc_get_area_memlocation(source->topology, memory, bytes, nodes,
                                   HWLOC_MEMBIND_BYNODESET) == 0) {
        granted.nodes = set_label(nodes);
    }
    hwloc_bitmap_free(nodes);
    release(source, memory, bytes);
    return granted;
}

static void *allocate_guarded(void *context, size_t bytes) {
    (void)context;
    const size_t used = round_up(bytes, LINE), open = round_up(bytes, PAGE);
    char *start = bytes < SIZE_MAX / 2 ? map(PAGE + open + PAGE, PROT_NONE) : NULL;
    if (!start) {
        return NULL;
    }
    if (mprotect(start + PAGE, open, PROT_READ | PROT_WRITE) != 0) {
        munmap(start, PAGE + open + PAGE);
        return NULL;
    }
    return memset(start + PAGE + open - used, 0xff, used);
}

static void release_guarded(void *context, void *memory, size_t bytes) {
    (void)context;
    if (memory) {
        const size_t used = round_up(bytes, LINE), open = round_up(bytes, PAGE);
        munmap((char *)memory + used - open - PAGE, PAGE + open + PAGE);
    }
}

amx_allocator pages_guarded_allocator(void) {
    return (amx_allocator){allocate_guarded, release_guarded, NULL};
}

#include "tools/measure/flush.h"

#include <cpuid.h>
#include <omp.h>

enum { LINE = 64 };

static bool has_clflushopt(void) {
    /* CPUID is slow in a virtual machine. Only the main thread comes here. */
    static int known = -1;
    if (known < 0) {
        unsigned eax, ebx, ecx, edx;
        known = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_CLFLUSHOPT);
    }
    return known;
}

static void flush_share(amx_region region, size_t thread, size_t threads, bool overlapped) {
    const size_t lead = (uintptr_t)region.data % LINE;
    const size_t lines = region.bytes ? (lead + region.bytes + LINE - 1) / LINE : 0;
    const size_t end = lines * (thread + 1) / threads;
    for (size_t line = lines * thread / threads; line < end; line++) {
        const char *at = (const char *)region.data + (line ? line * LINE - lead : 0);
        if (overlapped) {
            __asm__ volatile("clflushopt %0" : : "m"(*at) : "memory");
        } else {
            __asm__ volatile("clflush %0" : : "m"(*at) : "memory");
        }
    }
}

void flush_regions(const amx_region *regions, size_t count) {
    const bool overlapped = has_clflushopt();
#pragma omp parallel
    {
        for (size_t i = 0; i < count; i++) {
            flush_share(regions[i], (size_t)omp_get_thread_num(), (size_t)omp_get_num_threads(),
                        overlapped);
        }
        __asm__ volatile("mfence" : : : "memory");
    }
}

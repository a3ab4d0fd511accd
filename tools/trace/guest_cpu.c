/* Makes CPUID describe the machine that the arguments name: L1_KIB L2_KIB L3_KIB CORES. */
#include "tools/emulator/tracer.h"

#include <stdlib.h>

enum { CACHE_LEAF = 4, TOPOLOGY_LEAF = 0xb, WIDE_TOPOLOGY_LEAF = 0x1f, LINE = 64, SIBLINGS = 2 };
enum { DATA = 1, UNIFIED = 3, SELF_INITIALISING = 1 << 8, THREAD_LEVEL = 1, CORE_LEVEL = 2 };

static void present(tracer_leaf leaf) { tracer_call(TRACER_CPUID, (uintptr_t)&leaf, 0); }

static void present_cache(uint32_t level, uint32_t kib, uint32_t ways, uint32_t threads) {
    const uint32_t type = level == 1 ? DATA : UNIFIED;
    present((tracer_leaf){.leaf = CACHE_LEAF,
                          .subleaf = level == 1 ? 0 : level, /* 1 is the instruction cache */
                          .eax = (threads - 1) << 14 | SELF_INITIALISING | level << 5 | type,
                          .ebx = (ways - 1) << 22 | (LINE - 1),
                          .ecx = kib * (1024 / LINE) / ways - 1});
}

static void present_cores(uint32_t leaf, uint32_t cores) {
    const uint32_t threads = cores * SIBLINGS, bits = 32 - (uint32_t)__builtin_clz(threads - 1);
    present((tracer_leaf){leaf, 0, 1, SIBLINGS, THREAD_LEVEL << 8, 0});
    present((tracer_leaf){leaf, 1, bits, threads, CORE_LEVEL << 8 | 1, 0});
}

static void present_machine(int count, char **words, char **environment) {
    (void)environment;
    uint32_t numbers[4];
    for (int i = 0; i < 4; i++) {
        numbers[i] = i + 1 < count ? (uint32_t)strtoul(words[i + 1], NULL, 10) : 0;
        if (numbers[i] == 0) {
            return;
        }
    }
    present_cache(1, numbers[0], 12, SIBLINGS);
    present_cache(2, numbers[1], 16, SIBLINGS);
    present_cache(3, numbers[2], 15, numbers[3] * SIBLINGS);
    present_cores(TOPOLOGY_LEAF, numbers[3]);
    present_cores(WIDE_TOPOLOGY_LEAF, numbers[3]);
}

/* Shared libraries may look at the CPU in their constructors, and this runs before those. */
__attribute__((section(".preinit_array"),
               used)) static void (*const early)(int, char **, char **) = present_machine;

#define _GNU_SOURCE
#include "isa/cpu.h"

#include <cpuid.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EAX, EBX, ECX, EDX };
enum { STATE_AVX = 0x6, STATE_AVX512 = 0xe6, STATE_TILES = 0x60000 };

typedef struct {
    uint32_t r[4];
} leaf;

/* Zeros for a leaf past the last, where a CPU would repeat another. */
static leaf ask(const amx_cpu_probe *probe, uint32_t number, uint32_t subleaf) {
    leaf last;
    leaf answer = {{0}};
    probe->cpuid(number & 0x80000000U, 0, last.r);
    if (number <= last.r[EAX]) {
        probe->cpuid(number, subleaf, answer.r);
    }
    return answer;
}

static bool bit(uint32_t value, int index) { return (value >> index & 1) != 0; }

static void identify(const amx_cpu_probe *probe, amx_cpu *cpu) {
    leaf vendor = ask(probe, 0, 0);
    memcpy(cpu->vendor, &vendor.r[EBX], 4);
    memcpy(cpu->vendor + 4, &vendor.r[EDX], 4);
    memcpy(cpu->vendor + 8, &vendor.r[ECX], 4);

    char brand[49] = {0};
    for (size_t i = 0; i < 3; i++) {
        leaf part = ask(probe, 0x80000002U + i, 0);
        memcpy(brand + 16 * i, part.r, 16);
    }
    for (size_t end = strlen(brand); end > 0 && brand[end - 1] == ' '; end--) {
        brand[end - 1] = '\0';
    }
    snprintf(cpu->brand, sizeof cpu->brand, "%s", brand + strspn(brand, " "));

    leaf basic = ask(probe, 1, 0);
    uint32_t family = basic.r[EAX] >> 8 & 15;
    cpu->family = family + (family == 15 ? basic.r[EAX] >> 20 & 255 : 0);
    cpu->model = (basic.r[EAX] >> 4 & 15) | (family >= 6 ? basic.r[EAX] >> 12 & 0xf0 : 0);
    cpu->virtual_machine = bit(basic.r[ECX], 31);
}

static void find_caches(const amx_cpu_probe *probe, amx_cpu *cpu) {
    cpu->l1_bytes = (size_t)32 << 10; /* if CPUID does not say */
    cpu->l2_bytes = (size_t)512 << 10;
    uint32_t number = ask(probe, 4, 0).r[EAX] != 0 ? 4 : 0x8000001dU; /* Intel's leaf, or AMD's */
    for (uint32_t index = 0; index < 8; index++) {
        leaf cache = ask(probe, number, index);
        uint32_t type = cache.r[EAX] & 31;
        uint32_t level = cache.r[EAX] >> 5 & 7;
        size_t bytes = (size_t)((cache.r[EBX] >> 22) + 1) * ((cache.r[EBX] >> 12 & 1023) + 1) *
                       ((cache.r[EBX] & 4095) + 1) * ((size_t)cache.r[ECX] + 1);
        if (type == 1 && level == 1) {
            cpu->l1_bytes = bytes;
        } else if (type == 3 && level == 2) {
            cpu->l2_bytes = bytes;
        }
    }
}

static uint32_t vector_features(const amx_cpu_probe *probe, uint64_t state) {
    leaf basic = ask(probe, 1, 0);
    leaf extended = ask(probe, 7, 0);
    leaf more = extended.r[EAX] >= 1 ? ask(probe, 7, 1) : (leaf){{0}};
    if ((state & STATE_AVX) != STATE_AVX || !bit(basic.r[ECX], 12) || !bit(basic.r[ECX], 29) ||
        !bit(extended.r[EBX], 5)) {
        return 0;
    }
    uint32_t features = AMX_FEATURE_AVX2 | (bit(more.r[EAX], 4) ? AMX_FEATURE_AVX_VNNI : 0);
    const uint32_t avx512 = 1U << 16 | 1U << 17 | 1U << 30 | 1U << 31; /* F, DQ, BW, VL */
    if ((state & STATE_AVX512) == STATE_AVX512 && (extended.r[EBX] & avx512) == avx512) {
        features |= AMX_FEATURE_AVX512 | (bit(extended.r[ECX], 11) ? AMX_FEATURE_AVX512_VNNI : 0) |
                    (bit(more.r[EAX], 5) ? AMX_FEATURE_AVX512_BF16 : 0);
        features |=
            bit(extended.r[ECX], 1) && bit(extended.r[ECX], 6) ? AMX_FEATURE_AVX512_VBMI2 : 0;
    }
    return features;
}

/* Sapphire, Emerald and Granite Rapids, and Granite Rapids D. */
static bool model_has_tiles(const amx_cpu *cpu) {
    return strcmp(cpu->vendor, "GenuineIntel") == 0 && cpu->family == 6 &&
           (cpu->model == 0x8f || cpu->model == 0xcf || cpu->model == 0xad || cpu->model == 0xae);
}

static void withhold(amx_cpu *cpu, amx_tile_access access, const char *reason) {
    cpu->tile_access = access;
    snprintf(cpu->tile_reason, sizeof cpu->tile_reason, "%s", reason);
}

static void find_tiles(const amx_cpu_probe *probe, uint64_t state, amx_cpu *cpu) {
    const uint32_t products = 1U << 22 | 1U << 24 | 1U << 25; /* BF16, tiles, INT8 */
    const uint32_t vectors =
        AMX_FEATURE_AVX512_VNNI | AMX_FEATURE_AVX512_BF16 | AMX_FEATURE_AVX512_VBMI2;
    if ((ask(probe, 7, 0).r[EDX] & products) != products) {
        if (cpu->virtual_machine && model_has_tiles(cpu)) {
            withhold(cpu, AMX_TILES_HIDDEN_BY_HYPERVISOR,
                     "this CPU model has AMX, but the hypervisor hides it");
        } else {
            withhold(cpu, AMX_TILES_NOT_IN_CPU, "this CPU has no AMX");
        }
        return;
    }
    leaf palette = ask(probe, 0x1d, 1);
    if (ask(probe, 0x1d, 0).r[EAX] < 1 || (palette.r[EBX] & 0xffff) < 64 ||
        palette.r[EBX] >> 16 < 8 || (palette.r[ECX] & 0xffff) < 16) {
        withhold(cpu, AMX_TILES_HIDDEN_BY_HYPERVISOR,
                 "the hypervisor shows the AMX bits but no tile palette (CPUID leaf 0x1D)");
        return;
    }
    if ((state & STATE_TILES) != STATE_TILES) {
        withhold(cpu, AMX_TILES_OFF_IN_KERNEL,
                 "the kernel has not enabled AMX state in XCR0; Linux 5.16 or later does");
        return;
    }
    if ((cpu->features & vectors) != vectors) {
        withhold(cpu, AMX_TILES_HIDDEN_BY_HYPERVISOR,
                 "the hypervisor hides AVX-512 BF16, VNNI or VBMI2, which the AMX operators use");
        return;
    }
    int error = probe->request_tiles();
    if (error == ENOSPC) {
        withhold(cpu, AMX_TILES_PERMISSION_REFUSED,
                 "the kernel refused AMX permission: a thread's signal stack (sigaltstack) is too "
                 "small for tile state");
    } else if (error != 0) {
        cpu->tile_access = AMX_TILES_PERMISSION_REFUSED;
        snprintf(cpu->tile_reason, sizeof cpu->tile_reason,
                 "the kernel refused AMX permission (arch_prctl: %s)", strerror(error));
    } else {
        cpu->features |= AMX_FEATURE_AMX;
        cpu->features |= bit(ask(probe, 7, 1).r[EAX], 21) ? AMX_FEATURE_AMX_FP16 : 0;
    }
}

void amx_cpu_describe(const amx_cpu_probe *probe, amx_cpu *cpu) {
    memset(cpu, 0, sizeof *cpu);
    identify(probe, cpu);
    find_caches(probe, cpu);
    /* XGETBV itself faults unless the kernel has turned XSAVE on. */
    uint64_t state = bit(ask(probe, 1, 0).r[ECX], 27) ? probe->enabled_state() : 0;
    cpu->features = vector_features(probe, state);
    find_tiles(probe, state, cpu);
}

static void real_cpuid(uint32_t number, uint32_t subleaf, uint32_t registers[4]) {
    __cpuid_count(number, subleaf, registers[EAX], registers[EBX], registers[ECX], registers[EDX]);
}

static uint64_t real_enabled_state(void) {
    uint32_t low;
    uint32_t high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (uint64_t)high << 32 | low;
}

static int real_request_tiles(void) {
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0 ? 0 : errno;
}

static amx_cpu this_cpu;

static void detect(void) {
    amx_cpu_describe(&(amx_cpu_probe){real_cpuid, real_enabled_state, real_request_tiles},
                     &this_cpu);
}

const amx_cpu *amx_cpu_detect(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, detect);
    return &this_cpu;
}

/* Detection, on described machines that withhold AMX in each of the known ways. */
#include "amx/isa/cpu.h"
#include "support/check.h"

#include <errno.h>

typedef struct {
    uint32_t signature;
    bool hypervisor, no_xsave, no_tile_bits, no_palette, fp16;
    uint64_t state;
    int refusal;
} machine;

enum { SAPPHIRE_RAPIDS = 0x806f8, ICE_LAKE = 0x606a6, ALL_STATE = 0x600e7 };
enum {
    VECTORS = AMX_FEATURE_AVX2 | AMX_FEATURE_AVX_VNNI | AMX_FEATURE_AVX512 |
              AMX_FEATURE_AVX512_VNNI | AMX_FEATURE_AVX512_BF16 | AMX_FEATURE_AVX512_VBMI2
};

static machine described;
static size_t requests;

static void cpuid(uint32_t leaf, uint32_t subleaf, uint32_t r[4]) {
    memset(r, 0, 4 * sizeof *r);
    if (leaf == 0) {
        r[0] = 0x20;
        memcpy(&r[1], "GenuntelineI", 3 * sizeof *r); // NOLINT(bugprone-not-null-terminated-result)
    } else if (leaf == 1) {
        r[0] = described.signature;
        r[2] = 1U << 12 | 1U << 28 | 1U << 29 | (uint32_t)!described.no_xsave << 27 |
               (uint32_t)described.hypervisor << 31;
    } else if (leaf == 7 && subleaf == 0) {
        r[0] = 1;
        r[1] = 1U << 5 | 1U << 16 | 1U << 17 | 1U << 30 | 1U << 31;
        r[2] = 1U << 1 | 1U << 6 | 1U << 11;
        r[3] = described.no_tile_bits ? 0 : 1U << 22 | 1U << 24 | 1U << 25;
    } else if (leaf == 7 && subleaf == 1) {
        r[0] = 1U << 4 | 1U << 5 | (uint32_t)described.fp16 << 21;
    } else if (leaf == 0x1d && !described.no_palette) {
        const uint32_t palette[2][4] = {{1}, {1024 << 16 | 8192, 8 << 16 | 64, 16}};
        memcpy(r, palette[subleaf == 1], sizeof *palette);
    }
}

static uint64_t enabled_state(void) {
    require(!described.no_xsave); /* XGETBV would fault */
    return described.state;
}

static int request_tiles(void) {
    requests++;
    return described.refusal;
}

static void require_detection(machine host, uint32_t features, amx_tile_access access,
                              const char *words) {
    begin_case(words, 0);
    described = host;
    described.signature = host.signature ? host.signature : SAPPHIRE_RAPIDS;
    described.state = host.state ? host.state : ALL_STATE;
    requests = 0;
    amx_cpu cpu;
    amx_cpu_describe(&(amx_cpu_probe){cpuid, enabled_state, request_tiles}, &cpu);
    describe("features=%#x access=%d \"%s\"", cpu.features, cpu.tile_access, cpu.tile_reason);
    require(cpu.features == features && cpu.tile_access == access);
    require(strstr(cpu.tile_reason, words) && !cpu.tile_reason[0] == (access == AMX_TILES_USABLE));
    require(requests == (access == AMX_TILES_USABLE || access == AMX_TILES_PERMISSION_REFUSED));
    require(strcmp(cpu.vendor, "GenuineIntel") == 0 && cpu.virtual_machine == host.hypervisor);
    require(cpu.l1_bytes > 0 && cpu.l2_bytes > cpu.l1_bytes);
}

TEST(tiles_are_usable_once_permission_is_given) {
    require_detection((machine){0}, VECTORS | AMX_FEATURE_AMX, AMX_TILES_USABLE, "");
    require_detection((machine){.hypervisor = true, .fp16 = true},
                      VECTORS | AMX_FEATURE_AMX | AMX_FEATURE_AMX_FP16, AMX_TILES_USABLE, "");
}

TEST(an_older_cpu_is_not_blamed_on_its_hypervisor) {
    require_detection((machine){.signature = ICE_LAKE, .hypervisor = true, .no_tile_bits = true},
                      VECTORS, AMX_TILES_NOT_IN_CPU, "CPU");
}

TEST(a_hypervisor_hides_the_bits_or_the_palette) {
    require_detection((machine){.hypervisor = true, .no_tile_bits = true}, VECTORS,
                      AMX_TILES_HIDDEN_BY_HYPERVISOR, "hypervisor");
    require_detection((machine){.hypervisor = true, .no_palette = true}, VECTORS,
                      AMX_TILES_HIDDEN_BY_HYPERVISOR, "palette");
}

TEST(a_kernel_leaves_state_disabled) {
    require_detection((machine){.state = 0xe7}, VECTORS, AMX_TILES_OFF_IN_KERNEL, "XCR0");
    require_detection((machine){.state = 0x7}, AMX_FEATURE_AVX2 | AMX_FEATURE_AVX_VNNI,
                      AMX_TILES_OFF_IN_KERNEL, "XCR0");
    require_detection((machine){.no_xsave = true}, 0, AMX_TILES_OFF_IN_KERNEL, "XCR0");
}

TEST(a_kernel_refuses_permission) {
    require_detection((machine){.refusal = ENOSPC, .fp16 = true}, VECTORS,
                      AMX_TILES_PERMISSION_REFUSED, "signal stack");
    require_detection((machine){.refusal = EPERM}, VECTORS, AMX_TILES_PERMISSION_REFUSED,
                      strerror(EPERM));
}

TEST(this_cpu_agrees_with_the_compilers_detection) {
    begin_case("host", 0);
    const amx_cpu *cpu = amx_cpu_detect();
    require(!(cpu->features & AMX_FEATURE_AVX2) ==
            !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")));
    require(!(cpu->features & AMX_FEATURE_AVX512) == !__builtin_cpu_supports("avx512bw"));
    require(!(cpu->features & AMX_FEATURE_AVX512_VNNI) == !__builtin_cpu_supports("avx512vnni"));
    require(!(cpu->features & AMX_FEATURE_AMX) == (cpu->tile_access != AMX_TILES_USABLE));
    require(!amx_isa_missing(AMX_ISA_AMX) == (cpu->tile_access == AMX_TILES_USABLE));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_are_usable_once_permission_is_given),
        cmocka_unit_test(an_older_cpu_is_not_blamed_on_its_hypervisor),
        cmocka_unit_test(a_hypervisor_hides_the_bits_or_the_palette),
        cmocka_unit_test(a_kernel_leaves_state_disabled),
        cmocka_unit_test(a_kernel_refuses_permission),
        cmocka_unit_test(this_cpu_agrees_with_the_compilers_detection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

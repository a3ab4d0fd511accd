/* The names of features and caps, and what each cap needs and allows. */
#include "isa/cpu.h"

enum {
    UP_TO_AVX512 = AMX_FEATURE_AVX2 | AMX_FEATURE_AVX_VNNI | AMX_FEATURE_AVX512 |
                   AMX_FEATURE_AVX512_VNNI | AMX_FEATURE_AVX512_BF16 | AMX_FEATURE_AVX512_VBMI2,
    EVERYTHING = UP_TO_AVX512 | AMX_FEATURE_AMX | AMX_FEATURE_AMX_FP16,
};

static const struct {
    const char *name;
    uint32_t needs, allows;
    const char *missing;
} caps[] = {
    [AMX_ISA_AUTO] = {"auto", 0, EVERYTHING, NULL},
    [AMX_ISA_AMX] = {"amx", AMX_FEATURE_AMX, EVERYTHING, NULL},
    [AMX_ISA_AVX512] = {"avx512", AMX_FEATURE_AVX512, UP_TO_AVX512, "this CPU has no AVX-512"},
    [AMX_ISA_AVX2] = {"avx2", AMX_FEATURE_AVX2, AMX_FEATURE_AVX2, "this CPU has no AVX2 with FMA"},
    [AMX_ISA_GENERIC] = {"generic", 0, 0, NULL},
    [AMX_ISA_MODEL] = {"model", 0, EVERYTHING, NULL},
};

const char *amx_isa_name(amx_isa isa) {
    return (size_t)isa < sizeof caps / sizeof *caps ? caps[isa].name : NULL;
}

const char *amx_isa_missing(amx_isa isa) {
    const amx_cpu *cpu = amx_cpu_detect();
    if (amx_isa_name(isa) == NULL) {
        return "there is no such instruction set";
    }
    if ((cpu->features & caps[isa].needs) == caps[isa].needs) {
        return NULL;
    }
    return isa == AMX_ISA_AMX ? cpu->tile_reason : caps[isa].missing;
}

uint32_t amx_isa_features(amx_isa isa) { return caps[isa].allows; }

const char *amx_feature_name(uint32_t feature) {
    static const char *const names[] = {"avx2",        "avx_vnni", "avx512",   "avx512_vnni",
                                        "avx512_bf16", "amx",      "amx_fp16", "avx512_vbmi2"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (feature == 1U << i) {
            return names[i];
        }
    }
    return NULL;
}

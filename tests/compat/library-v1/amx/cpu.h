/* What this CPU, its hypervisor and the kernel let the process use. */
#pragma once

#include <amx/base.h>

AMX_BEGIN_DECLS

enum {
    AMX_FEATURE_AVX2 = 1 << 0, /* with FMA and F16C */
    AMX_FEATURE_AVX_VNNI = 1 << 1,
    AMX_FEATURE_AVX512 = 1 << 2, /* F, BW, DQ and VL */
    AMX_FEATURE_AVX512_VNNI = 1 << 3,
    AMX_FEATURE_AVX512_BF16 = 1 << 4,
    AMX_FEATURE_AMX = 1 << 5, /* tiles, with BF16 and INT8 products */
    AMX_FEATURE_AMX_FP16 = 1 << 6,
    AMX_FEATURE_AVX512_VBMI2 = 1 << 7, /* with VBMI */
};

/* Who withholds AMX. */
typedef enum {
    AMX_TILES_USABLE,
    AMX_TILES_NOT_IN_CPU,
    AMX_TILES_HIDDEN_BY_HYPERVISOR,
    AMX_TILES_OFF_IN_KERNEL,
    AMX_TILES_PERMISSION_REFUSED,
} amx_tile_access;

typedef struct {
    char vendor[16];
    char brand[52];
    unsigned family, model;
    bool virtual_machine;
    uint32_t features; /* those that can be used, not merely those that CPUID shows */
    amx_tile_access tile_access;
    char tile_reason[200]; /* why AMX cannot be used, and what would help; else empty */
    size_t l1_bytes, l2_bytes;
} amx_cpu;

/* The first call asks the kernel for AMX permission, for the whole process. */
const amx_cpu *amx_cpu_detect(void);

/* The lower-case name of one feature bit; NULL past the last. */
const char *amx_feature_name(uint32_t feature);

/* A cap on the instruction set. */
typedef enum {
    AMX_ISA_AUTO,
    AMX_ISA_AMX,
    AMX_ISA_AVX512, /* with BF16 and VNNI where the CPU has them */
    AMX_ISA_AVX2,   /* without AVX-VNNI, which only AMX_ISA_AUTO uses */
    AMX_ISA_GENERIC,
    AMX_ISA_MODEL, /* the AMX source on the software tile model: right, but never worth timing */
} amx_isa;

/* "auto", "amx", "avx512", "avx2", "generic", "model"; NULL past the last. */
const char *amx_isa_name(amx_isa isa);

/* NULL if this process can run `isa`, else the reason. */
const char *amx_isa_missing(amx_isa isa);

AMX_END_DECLS

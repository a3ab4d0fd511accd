#include "tools/machine/nominal.h"

#include "tools/machine/stopwatch.h"
#include "tools/machine/sysfile.h"

#include <cpuid.h>
#include <math.h>
#include <stdlib.h>

/* Instructions a cycle, on 256-bit and on 512-bit vectors. */
typedef struct {
    double ymm, zmm;
} issue_rate;

typedef struct {
    const char *name, *vendor;
    unsigned family, first_model, last_model;
    issue_rate fma, dot_bf16, dot_int8;
    issue_rate madd_int8; /* whole sequences of vpmaddubsw, vpmaddwd and vpaddd */
} core_design;

/* Xeons are taken to have two 512-bit FMA units, as all but the smallest do. */
#define XEON_RATES                                                                                 \
    {2, 2}, {1, 1}, {2, 2}, { 1, 2.0 / 3 }
#define ZEN3_RATES                                                                                 \
    {2, 1}, {2, 1}, {2, 1}, { 1, 0.5 }

/* The first row that matches counts. */
static const core_design designs[] = {
    {"Skylake-SP", "GenuineIntel", 6, 0x55, 0x55, XEON_RATES},
    {"Sunny Cove", "GenuineIntel", 6, 0x6a, 0x6c, XEON_RATES},
    {"Golden Cove", "GenuineIntel", 6, 0x8f, 0x8f, XEON_RATES},
    {"Raptor Cove", "GenuineIntel", 6, 0xcf, 0xcf, XEON_RATES},
    {"Redwood Cove", "GenuineIntel", 6, 0xad, 0xae, XEON_RATES},
    {"Zen 2", "AuthenticAMD", 0x17, 0x30, 0xff, {2, 0}, {0, 0}, {0, 0}, {0.5, 0}},
    {"Zen 4", "AuthenticAMD", 0x19, 0x10, 0x1f, ZEN3_RATES},
    {"Zen 4", "AuthenticAMD", 0x19, 0x60, 0xaf, ZEN3_RATES},
    {"Zen 3", "AuthenticAMD", 0x19, 0x00, 0x5f, ZEN3_RATES},
    /* The mobile parts split 512-bit vectors in two. */
    {"Zen 5 mobile", "AuthenticAMD", 0x1a, 0x20, 0x2f, ZEN3_RATES},
    {"Zen 5 mobile", "AuthenticAMD", 0x1a, 0x60, 0x6f, ZEN3_RATES},
    {"Zen 5", "AuthenticAMD", 0x1a, 0x00, 0x4f, {2, 2}, {2, 2}, {2, 2}, {1, 1}},
};

static const core_design unknown = {NULL, "", 0, 0, 0, XEON_RATES};

static const core_design *design_of(const amx_cpu *cpu) {
    for (size_t i = 0; i < COUNT_OF(designs); i++) {
        const core_design *design = &designs[i];
        if (strcmp(cpu->vendor, design->vendor) == 0 && cpu->family == design->family &&
            cpu->model >= design->first_model && cpu->model <= design->last_model) {
            return design;
        }
    }
    return &unknown;
}

const char *nominal_core_name(const amx_cpu *cpu) { return design_of(cpu)->name; }

nominal_rate nominal_rate_of(const amx_cpu *cpu, const amx_peak_loop *loop) {
    const core_design *design = design_of(cpu);
    const struct {
        const char *prefix;
        issue_rate rate;
    } kinds[] = {
        {"tdp", {1.0 / 16, 1.0 / 16}},     {"vfmadd", design->fma},
        {"vdpbf16", design->dot_bf16},     {"vpdpb", design->dot_int8},
        {"vpmaddubsw", design->madd_int8},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const double rate = loop->isa == AMX_ISA_AVX512 ? kinds[i].rate.zmm : kinds[i].rate.ymm;
        if (rate > 0 && strncmp(loop->instruction, kinds[i].prefix, strlen(kinds[i].prefix)) == 0) {
            return (nominal_rate){rate * loop->ops_per_instruction, design == &unknown};
        }
    }
    return (nominal_rate){2 * loop->ops_per_instruction, true};
}

double nominal_ghz_in_brand(const char *brand) {
    const char *at = strrchr(brand, '@');
    char *unit = NULL;
    const double ghz = at ? strtod(at + 1, &unit) : 0;
    return ghz > 0 && strncmp(unit, "GHz", 3) == 0 ? ghz : NAN;
}

static double cpuid_ghz(void) {
    unsigned megahertz = 0, ebx, ecx, edx;
    return __get_cpuid(0x16, &megahertz, &ebx, &ecx, &edx) ? (megahertz & 0xffff) / 1e3 : NAN;
}

double nominal_tsc_ghz(void) {
    double rates[3];
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        const double start = stopwatch_now();
        const unsigned long long first = __builtin_ia32_rdtsc();
        double elapsed;
        do {
            elapsed = stopwatch_now() - start;
        } while (elapsed < 1e-3);
        rates[i] = (double)(__builtin_ia32_rdtsc() - first) / elapsed;
    }
    /* The middle one, in case an interrupt fell between a pair of readings. */
    const double middle = fmax(fmin(rates[0], rates[1]), fmin(fmax(rates[0], rates[1]), rates[2]));
    return round(middle / 1e7) / 100;
}

nominal_clock nominal_clock_of(const amx_cpu *cpu) {
    static const char folder[] = "/sys/devices/system/cpu/cpu0";
    const nominal_clock stated[] = {
        {cpuid_ghz(), "cpuid"},
        {sysfile_number(folder, "cpufreq/base_frequency", "") / 1e6, "sysfs"},
        {sysfile_number(folder, "acpi_cppc/nominal_freq", "") / 1e3, "sysfs"},
        {nominal_ghz_in_brand(cpu->brand), "brand"},
    };
    for (size_t i = 0; i < COUNT_OF(stated); i++) {
        if (stated[i].ghz > 0) {
            return stated[i];
        }
    }
    return (nominal_clock){nominal_tsc_ghz(), "tsc"};
}

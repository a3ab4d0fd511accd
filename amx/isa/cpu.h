/* CPU detection, split so that tests can describe a machine that they do not have. */
#pragma once

#include <amx/cpu.h>

/* All that detection asks of the machine. */
typedef struct {
    void (*cpuid)(uint32_t leaf, uint32_t subleaf, uint32_t registers[4]);
    uint64_t (*enabled_state)(void); /* XCR0 */
    int (*request_tiles)(void);      /* 0, or the kernel's errno */
} amx_cpu_probe;

void amx_cpu_describe(const amx_cpu_probe *probe, amx_cpu *cpu);

/* The features that a cap lets through. */
uint32_t amx_isa_features(amx_isa isa);

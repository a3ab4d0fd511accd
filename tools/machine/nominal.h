/* The peak on paper: operations per cycle, and the clock that the part is sold at. */
#pragma once

#include <amx/kernels.h>

typedef struct {
    double ghz;
    const char *source; /* "cpuid", "sysfs", "brand" or "tsc" */
} nominal_clock;

nominal_clock nominal_clock_of(const amx_cpu *cpu);

/* The time-stamp counter ticks at the nominal clock, whatever the core does. */
double nominal_tsc_ghz(void);

/* The figure in a brand string that ends like "@ 2.10GHz"; NaN if there is none. */
double nominal_ghz_in_brand(const char *brand);

typedef struct {
    double ops_per_cycle; /* on one core */
    bool assumed;         /* the table lacks this CPU or this instruction */
} nominal_rate;

nominal_rate nominal_rate_of(const amx_cpu *cpu, const amx_peak_loop *loop);

/* The core's design, such as "Golden Cove"; NULL if the table lacks it. */
const char *nominal_core_name(const amx_cpu *cpu);

/* The table of parameters, and the rules that they must keep. */
#include "tools/timing/fail.h"

#include <math.h>
#include <string.h>

static const timing_parameter parameters[] = {
#define PARAMETER(name, usual, lowest, highest, origin, summary)                                   \
    {#name, offsetof(timing_machine, name), usual, lowest, highest, TIMING_##origin, summary},
#include "tools/timing/parameters.def"
#undef PARAMETER
};

const timing_parameter *timing_parameter_at(size_t index) {
    return index < sizeof parameters / sizeof *parameters ? &parameters[index] : NULL;
}

const timing_parameter *timing_parameter_named(const char *name) {
    const timing_parameter *parameter;
    for (size_t i = 0; (parameter = timing_parameter_at(i)) != NULL; i++) {
        if (strcmp(parameter->name, name) == 0) {
            break;
        }
    }
    return parameter;
}

double timing_parameter_get(const timing_machine *machine, const timing_parameter *parameter) {
    return *(const double *)((const char *)machine + parameter->offset);
}

void timing_parameter_set(timing_machine *machine, const timing_parameter *parameter,
                          double value) {
    *(double *)((char *)machine + parameter->offset) = value;
}

void timing_parameter_scale(timing_machine *machine, const timing_parameter *parameter,
                            double factor) {
    const double value = timing_parameter_get(machine, parameter) * factor;
    timing_parameter_set(machine, parameter,
                         fmin(fmax(value, parameter->lowest), parameter->highest));
}

timing_machine timing_machine_usual(void) {
    timing_machine machine = {0};
    const timing_parameter *parameter;
    for (size_t i = 0; (parameter = timing_parameter_at(i)) != NULL; i++) {
        timing_parameter_set(&machine, parameter, parameter->usual);
    }
    return machine;
}

double timing_memory_load(const timing_machine *machine, int active_cores) {
    return fmin(1, (active_cores - 1) * machine->memory_core_gbs / machine->memory_socket_gbs);
}

static bool is_power_of_two(double value) {
    int exponent;
    return value >= 1 && frexp(value, &exponent) == 0.5;
}

bool timing_machine_check(const timing_machine *machine, timing_fault *why) {
    const timing_parameter *parameter;
    for (size_t i = 0; (parameter = timing_parameter_at(i)) != NULL; i++) {
        const double value = timing_parameter_get(machine, parameter);
        if (!(value >= parameter->lowest && value <= parameter->highest)) {
            return timing_fail(why, "\"%s\" is %g, but must be from %g to %g", parameter->name,
                               value, parameter->lowest, parameter->highest);
        }
    }
    if (machine->cores != floor(machine->cores)) {
        return timing_fail(why, "\"cores\" is %g, but must be a whole number", machine->cores);
    }
    if (machine->page_kib != 4 && machine->page_kib != 2048) {
        return timing_fail(why, "\"page_kib\" is %g, but must be 4 or 2048", machine->page_kib);
    }
    if (machine->l1_ways != floor(machine->l1_ways) ||
        !is_power_of_two(machine->l1_kib * 16 / machine->l1_ways)) {
        return timing_fail(why,
                           "\"l1_kib\" (%g) over a whole \"l1_ways\" (%g) must be a power of two",
                           machine->l1_kib, machine->l1_ways);
    }
    if (fmod(machine->l2_kib, 64) != 0) {
        return timing_fail(why, "\"l2_kib\" is %g, but must be a multiple of 64", machine->l2_kib);
    }
    if (!is_power_of_two(machine->tlb_entries)) {
        return timing_fail(why, "\"tlb_entries\" is %g, but must be a power of two",
                           machine->tlb_entries);
    }
    if (!is_power_of_two(machine->vector_bytes)) {
        return timing_fail(why, "\"vector_bytes\" is %g, but must be a power of two",
                           machine->vector_bytes);
    }
    return true;
}

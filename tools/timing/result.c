#include "tools/timing/core.h"

const char *timing_stall_name(timing_stall stall) {
    static const char *const names[TIMING_STALLS] = {
        [TIMING_STALL_L1] = "l1",
        [TIMING_STALL_L2] = "l2",
        [TIMING_STALL_L3] = "l3",
        [TIMING_STALL_MEMORY] = "memory",
        [TIMING_STALL_TLB] = "tlb",
        [TIMING_STALL_STORE] = "store",
        [TIMING_STALL_FORWARDING] = "forwarding",
        [TIMING_STALL_DEPENDENCE] = "dependence",
        [TIMING_STALL_VECTOR] = "vector",
        [TIMING_STALL_FRONT_END] = "front_end",
        [TIMING_STALL_CONFIGURE] = "configure",
        [TIMING_STALL_THREADS] = "threads",
    };
    return (unsigned)stall < TIMING_STALLS ? names[stall] : NULL;
}

/* When the last event retires, and what it waited for. */
static moment end_of(const timing_core *core) {
    moment end = later(core->retired, core->explained);
    if (core->sibling != NULL) {
        const moment other = core->sibling->retired;
        end = later(end, blame(other, TIMING_STALL_VECTOR, site_of(other)));
    }
    return end;
}

timing_result timing_read(const timing_core *core) {
    const moment end = end_of(core);
    timing_result result = {.cycles = in_cycles(end), .busy = in_cycles(core->busy)};
    for (size_t i = 0; i < TIMING_STALLS; i++) {
        result.stalls[i] = in_cycles(core->stalls[i]);
    }
    result.stalls[cause_of(end)] += in_cycles(end - core->explained);
    for (; core != NULL; core = core->sibling) {
        const traffic *moved = &core->memory.l2.moved;
        result.products += core->products;
        result.vector_instructions += core->vector_instructions;
        result.instructions += core->instructions;
        result.l2_read += moved->l2_read * LINE_BYTES;
        result.l2_written += moved->l2_written * LINE_BYTES;
        result.l3_read += moved->l3_read * LINE_BYTES;
        result.l3_written += moved->l3_written * LINE_BYTES;
        result.memory_read += moved->memory_read * LINE_BYTES;
        result.memory_written += moved->memory_written * LINE_BYTES;
    }
    return result;
}

void timing_result_add(timing_result *total, const timing_result *part, double weight) {
    total->cycles += weight * part->cycles;
    total->busy += weight * part->busy;
    for (size_t i = 0; i < TIMING_STALLS; i++) {
        total->stalls[i] += weight * part->stalls[i];
    }
    total->products += weight * part->products;
    total->vector_instructions += weight * part->vector_instructions;
    total->instructions += weight * part->instructions;
    total->l2_read += weight * part->l2_read;
    total->l2_written += weight * part->l2_written;
    total->l3_read += weight * part->l3_read;
    total->l3_written += weight * part->l3_written;
    total->memory_read += weight * part->memory_read;
    total->memory_written += weight * part->memory_written;
}

double timing_site_stalls(const timing_core *core, unsigned site) {
    if (site >= TIMING_SITES) {
        return 0;
    }
    const moment end = end_of(core);
    return in_cycles(core->site_stalls[site] + (site_of(end) == site ? end - core->explained : 0));
}

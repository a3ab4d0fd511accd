/* The timing model: one core's events in, cycles and the matrix unit's stalls out. The other active
 * cores are taken to do alike, and share L3 and memory with it. See docs/timing-model.md. */
#pragma once

#include "tools/timing/event.h"
#include "tools/timing/machine.h"

typedef struct timing_core timing_core;

/* `machine` is copied, and must pass timing_machine_check. Every cache starts empty. Returns NULL
 * without memory. */
timing_core *timing_create(const timing_machine *machine, int active_cores);
void timing_destroy(timing_core *core);

void timing_run(timing_core *core, const timing_event *event);
/* Moves the event's data through the caches, in no time, and counts nothing. */
void timing_warm(timing_core *core, const timing_event *event);

typedef enum {
    TIMING_IN_MEMORY,     /* in no cache */
    TIMING_IN_L3,         /* and not in this core's caches */
    TIMING_IN_OTHER_CORE, /* just written there */
    TIMING_IN_L2,         /* hot: as if just read, so what does not fit is in L3, or lost */
} timing_place;

/* Says where a range is now. It takes no simulated time. */
void timing_put(timing_core *core, uint64_t address, uint64_t bytes, timing_place place);

/* Says that `sharers` of the active cores, this one among them, read a range at about the same
 * time: they split its room in L3, and its traffic from memory. Otherwise each core is taken to
 * have its own data. A later call overrides an earlier one; the last 32 hold. */
void timing_share(timing_core *core, uint64_t address, uint64_t bytes, int sharers);

/* What the matrix unit was waiting for. */
typedef enum {
    TIMING_STALL_L1,         /* a tile load that hit L1: its latency, or the load ports */
    TIMING_STALL_L2,         /* data from L2 */
    TIMING_STALL_L3,         /* data from L3 or another core */
    TIMING_STALL_MEMORY,     /* data from memory */
    TIMING_STALL_TLB,        /* a page walk */
    TIMING_STALL_STORE,      /* a tile being stored, or a full store buffer */
    TIMING_STALL_FORWARDING, /* a load of what had just been stored */
    TIMING_STALL_DEPENDENCE, /* an earlier product's result, or a tile being zeroed */
    TIMING_STALL_VECTOR,     /* vector work */
    TIMING_STALL_FRONT_END,  /* other instructions */
    TIMING_STALL_CONFIGURE,  /* LDTILECFG, TILERELEASE */
    TIMING_STALL_THREADS,    /* barriers, regions and fences */
    TIMING_STALLS,
} timing_stall;

/* A short name, such as "l2". */
const char *timing_stall_name(timing_stall stall);

/* All of it adds up, so a sample may be scaled, and two readings subtracted. */
typedef struct {
    double cycles; /* busy plus all the stalls; seconds = cycles / (clock_ghz * 1e9) */
    double busy;   /* of the matrix unit */
    double stalls[TIMING_STALLS];
    double products, vector_instructions, instructions;
    double l2_read, l2_written;         /* bytes between L1 and L2 */
    double l3_read, l3_written;         /* between L2 and L3 or other cores */
    double memory_read, memory_written; /* to and from memory */
} timing_result;

/* Everything up to the retirement of the last event. Work in flight is not disturbed, so the
 * difference of two readings is a steady-state sample. */
timing_result timing_read(const timing_core *core);
/* total += weight * part */
void timing_result_add(timing_result *total, const timing_result *part, double weight);

/* The stall cycles so far that were waits for the events of one site. */
double timing_site_stalls(const timing_core *core, unsigned site);

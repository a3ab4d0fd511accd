/* A PMU that counts what it is told to, behind the system calls' interface. */
#pragma once

#include "tools/machine/counters_system.h"

typedef struct {
    int general;       /* counters that a group may use; cycles and instructions need none */
    int taken;         /* of those, by someone else: a larger group opens, but never runs */
    int error;         /* of every open */
    uint64_t rejected; /* a raw event that cannot be opened */
    bool withholds;    /* raw events stay at zero */
    int open_files, threads_seen;
} fake_pmu_state;

extern fake_pmu_state fake_pmu;

/* Starts afresh, as a Sapphire Rapids with eight free counters and a 2 GHz time stamp. */
counter_system fake_pmu_start(void);

/* Every thread does this many units of work. A unit takes 400 ns; fake_pmu.c has its counts. A
 * thread also does one whenever it reads. */
void fake_pmu_work(uint64_t units);

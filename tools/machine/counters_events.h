/* Events: the standard ones of each CPU, and a user's, in perf's spellings. */
#pragma once

#include "tools/report/text.h"

#include <amx/cpu.h>
#include <stdint.h>

typedef struct {
    char name[96]; /* empty for no event */
    uint32_t type;
    uint64_t config, config1; /* as in perf_event_attr */
    bool xeon;                /* the encoding holds only where counter_cpu_is_xeon */
} counter_event;

/* Sapphire, Emerald or Granite Rapids. */
bool counter_cpu_is_xeon(const amx_cpu *cpu);

/* Those from EVENT_SLOTS on are counted together, and so are those before it. */
typedef enum {
    EVENT_CYCLES,
    EVENT_INSTRUCTIONS,
    EVENT_REFERENCE_CYCLES,
    EVENT_AMX_BUSY,
    EVENT_L1_MISSES,
    EVENT_L2_MISSES,
    EVENT_L3_MISSES,
    EVENT_SLOTS,
    EVENT_RETIRING_SLOTS,
    EVENT_BACKEND_SLOTS,
    EVENT_MEMORY_SLOTS,
    EVENT_EMPTY_SLOTS,
    EVENT_DROPPED_SLOTS,
    STANDARD_EVENTS,
} standard_event;

counter_event counter_event_standard(const amx_cpu *cpu, standard_event which);

enum { MOST_EXTRA_EVENTS = 16 };

typedef struct {
    counter_event events[MOST_EXTRA_EVENTS];
    size_t count;
} counter_list;

/* Adds to a list that began as {0}: `default,page-faults,r02b7,cpu/event=0xb7,umask=2,name=busy/`.
 */
bool counter_list_parse(const char *words, counter_list *list, fault *why);

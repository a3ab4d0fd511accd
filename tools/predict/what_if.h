/* Changes to a machine, one for each proposal. */
#pragma once

#include "tools/timing/machine.h"

typedef struct {
    const char *name;
    const char *assumes;
    void (*apply)(timing_machine *machine);
} what_if;

/* The switches in turn; NULL past the last. */
const what_if *what_if_at(size_t index);

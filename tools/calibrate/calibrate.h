/* Makes a machine description from microbenchmarks on real AMX. See docs/timing-model.md. */
#pragma once

#include "tools/report/text.h"
#include "tools/timing/machine.h"

/* Measures this machine, with one OpenMP thread on each of `cores` cores, which the caller has
 * pinned; `l3_bytes` is their shared cache. Takes some seconds. It refuses without AMX, and, once
 * the loops have run, where the figures are not those of silicon (an emulator's, say).
 * timing_machine_json gives the file's text. */
bool calibrate_machine(int cores, size_t l3_bytes, timing_machine *out, fault *why);

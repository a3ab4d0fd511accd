/* One job's cases are checked, and then timed in shared rounds. */
#pragma once

#include "llm_tasks/reference.h"
#include "tools/measure/runner.h"

llm_setup contest_setup(const runner *run, int threads);

/* The memory that the job takes whichever rivals run. */
double contest_shared_bytes(const runner *run, const job *work);
double contest_rival_bytes(const runner *run, const job *work, stage at, const rival *who);

/* The machine's clock and caches, with the roofs sampled and progress shown between rounds. */
rounds_rig contest_rig(runner *run);

/* Prepares a case, and runs it once for the check, which warms it up too. Returns whether there is
 * something to destroy. */
bool contest_enter(runner *run, const llm_data *data, const llm_reference *reference,
                   outcome *result, entrant *entry);

/* `results` come from outcome_new, stage by stage, with all the rivals of each. */
void contest_run(runner *run, const llm_data *data, outcome **results, size_t count);

/* Whether the unit is AMX, and an implementation's name shows that it does not use it. */
bool contest_misses_amx(amx_isa unit, const char *impl);

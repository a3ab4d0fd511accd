/* One job's cases are checked, and then timed in shared rounds. For runner.c. */
#pragma once

#include "tools/measure/runner.h"

llm_setup contest_setup(const runner *run, int threads);

/* The memory that the job takes whichever rivals run. */
double contest_shared_bytes(const runner *run, const job *work);
double contest_rival_bytes(const runner *run, const job *work, stage at, const rival *who);

/* `results` come from outcome_new, stage by stage, with all the rivals of each. */
void contest_run(runner *run, const llm_data *data, outcome **results, size_t count);

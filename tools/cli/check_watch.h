/* Watches the cases of `check`: names one that crashes, and on the tile model collects hazards. */
#pragma once

#include "tools/cli/session.h"

/* Sets the runner's hooks around each case. The process has one watch at a time. */
void check_watch_start(session *now);

/* If the output is open, reports each hazard once, with its count over all the cases. */
void check_watch_stop(session *now);

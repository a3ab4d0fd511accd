/* The cases of `check`: small, and as awkward as can be. */
#pragma once

#include "tools/cli/session.h"

/* With no size or task in the request, seeded shapes and then the tiny model's tasks. Otherwise
 * just the kind that it names. */
bool check_cases(session *now, grid *all, fault *why);

/* A path as a value of --model. */
#pragma once

#include "tools/cli/flags.h"

/* Reads the config that `word` names, and adds its model to the choices. */
learning model_learn(const char *word, size_t *index, fault *why);

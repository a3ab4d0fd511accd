/* The commands, and the program around them. */
#pragma once

#include "tools/cli/session.h"

extern const command command_chain, command_gemm, command_machine, command_kernels, command_tasks,
    command_check;

/* The commands in turn, the default first; NULL past the last. */
const command *command_at(size_t index);

/* The whole program. `argv` ends with NULL. Returns the exit status. */
int cli_main(char *const *argv);

/* With NULL, the help of the program as a whole. */
void help_show(const command *topic);

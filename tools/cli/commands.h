/* The commands, and the program around them. */
#pragma once

#include "tools/cli/session.h"

#define COMMAND(name) extern const command command_##name;
#include "tools/cli/commands.def"
#undef COMMAND

/* The commands in turn, the default first; NULL past the last. */
const command *command_at(size_t index);

/* The whole program. `argv` ends with NULL. Returns the exit status. */
int cli_main(char *const *argv);

/* One command, with the words after its name. Returns the exit status. */
int cli_run(const command *doing, char *const *argv, char *const *flags);

/* The jobs that the flags of chain, or of gemm, ask for. */
bool chain_jobs(session *now, grid *all, fault *why);
bool gemm_jobs(session *now, grid *all, fault *why);

/* With NULL, the help of the program as a whole. */
void help_show(const command *topic);

/* Parts of the help, which the man page has too. */
#define HELP_PURPOSE                                                                               \
    "Measures MFU, the share of the matrix unit's peak that does useful work, for each task of "   \
    "an LLM."
#define HELP_LISTS                                                                                 \
    "NAMES and NUMBERS are comma lists, and the lists multiply into cases. NAMES can be `all`.\n"  \
    "NUMBERS can hold ranges: 1-8, 64-256+64, '64-4096*2'."
#define HELP_EXIT_STATUS "0 all well, 1 a case was wrong or failed, 2 bad usage or input."
label help_usage(const command *topic);
text help_meaning(flag which);
text help_examples(const command *topic, const char *margin);

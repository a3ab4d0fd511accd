/* What the parts of `selftest` share. docs/selftest.md describes the command. */
#pragma once

#include "tools/cli/commands.h"
#include "tools/sweep/grid_file.h"

/* subcommand.c */
typedef struct {
    word_list words;     /* the command line */
    bool merges_errors;  /* its standard error comes as lines too */
    double most_seconds; /* then it is killed */
    void (*take)(void *context, const char *line);
    void *context;
} subcommand;

enum { SUBCOMMAND_DIED = -1, SUBCOMMAND_LATE = -2 };

/* Runs this program again, gives `take` each line that it prints, and frees the words. Returns its
 * exit status or one of the above. `how` gets that in words, unless it is 0. */
int subcommand_run(subcommand *which, text *how);

/* anonymous.c */
typedef struct {
    const char *program; /* as it was started */
    const char *home, *user;
    label host;
} private_names;

private_names private_names_of(const char *program);
/* Takes those names, and the folders of paths, out of the record's text. */
void anonymise(const private_names *names, record *item);

/* steps.c */
typedef struct {
    session *now;
    bool small; /* a rehearsal, or the emulator */
    bool has_amx;
    double began;
    private_names names;
    int file, error; /* the results, and the first errno */
    record_list kept;
    text machine_file; /* empty unless calibration gave one */
} selftest;

/* Runs every step, even after one fails, and ends the records with a verdict on each. */
void selftest_steps(selftest *self);

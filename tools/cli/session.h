/* What every command has to hand, and the steps that those which run cases share. */
#pragma once

#include "tools/cli/grid.h"
#include "tools/measure/runner.h"
#include "tools/report/output.h"
#include "tools/report/progress.h"

typedef struct session session;

typedef struct command {
    const char *name;
    const char *summary;
    const char *details;  /* a paragraph for --help, with the defaults */
    const char *examples; /* arguments, one command a line */
    flag_set flags;
    const view *layout;
    bool takes_files;
    const char *files_usage;            /* NULL for "FILE..." */
    bool writes_tuning;                 /* so --tuning is not loaded */
    bool reruns_as_others;              /* a `repro` line names chain or gemm */
    bool predicts;                      /* so this CPU does not matter */
    const struct command *with_machine; /* takes its place when --machine is given; or NULL */
    /* False for bad input, which must be found before session_open_output. */
    bool (*run)(session *now, fault *why);
} command;

struct session {
    const command *doing;
    char *const *argv;
    request asked;
    amx_engine *engine;
    host machine;  /* for a command that takes the flags of placement */
    bool emulated; /* so nothing may be timed */
    runner run;
    const view *layout; /* the command's, unless it chooses another */
    output *out;
    record_list kept; /* for --html */
    progress bar;
    /* For a command that gathers records of its own as its cases run; else NULL. A child process
     * puts out those that it has, and its parent takes each. */
    struct {
        void (*put)(session *now);
        void (*take)(session *now, record *item);
    } findings;
    llm_problem latest; /* the one last begun */
    bool any_bad;       /* a case was wrong or failed */
};

/* Reads the flags, and looks at the machine. Call session_close whether or not it succeeds. */
bool session_open(session *now, const command *doing, char *const *argv, char *const *flags,
                  fault *why);
/* False if the output could not be written. */
bool session_close(session *now, fault *why);

/* Gives --threads its default, and checks it. */
bool session_default_threads(session *now, fault *why);

/* Whether the cases' times are reported. */
bool session_is_timed(const session *now);

bool session_open_output(session *now, fault *why);

/* Opens the output, starts the largest team that --threads names, and reports the context. */
bool session_begin(session *now, fault *why);

/* Passes on the context's warnings to the user. */
void session_warn(const session *now, record *context);

/* The runner's progress hook; `context` is the session. */
void session_show_progress(void *context, double done, const char *step);

/* Refuses jobs of which memory cannot hold so many cases. */
bool session_has_memory(const session *now, const grid *all, int cases, fault *why);

/* Refuses jobs that memory cannot hold. Else begins, and runs them. With `sections`, each model,
 * phase and format is shown as soon as it has finished. With --timeout or a foreign provider they
 * run in a child process, which reads the same command line and comes to this same call. */
bool session_run(session *now, const grid *all, bool sections, fault *why);

/* Gives a command that compares its default threads, providers and `kernels`, and sets the rivals.
 */
bool session_compare(session *now, const char *kernels, grid *all, job *pattern, fault *why);

/* Runs a grid's cases in a child process, so that a crash, a hang or a lack of memory fails one
 * case and no more.
 *
 * The child reads the same command line, and so builds the same grid. The parent then sends it
 *   describe                      answered by a `context` record
 *   order: first, count, cases    these jobs; `cases` has a 0 or 1 for each case of a job
 * It answers an order with `at` (the case being checked, or none), `progress`, `result` and other
 * records, and ends with `done`. */
#pragma once

#include "tools/cli/session.h"

#include <signal.h>

typedef struct {
    /* For each case of the grid, job by job, then stage by stage; NULL for all of them. */
    const bool *wanted;
    char *const *argv;                 /* the child's */
    const volatile sig_atomic_t *stop; /* may be NULL; once set, the case under way is dropped */

    /* Takes the context. False ends the run before it has begun. */
    bool (*begin)(void *context, record *described, fault *why);
    /* False ends the run before this job. */
    bool (*proceed)(void *context, const job *next);
    /* Takes the row of the grid's case `index`, which is of its job's rival `who`. Rows come in
     * the grid's order. */
    void (*take)(void *context, size_t index, size_t who, record *row);
    void *context;
} isolation;

/* The seconds that one case may take: --timeout, or its default. */
double isolate_timeout(const session *now);

/* False if the run could not begin. If it cannot go on, it says why, and sets `any_bad`. The
 * caller must not have pinned its threads. */
bool isolate_run(session *now, const grid *all, const isolation *how, fault *why);

/* Whether this is the child, which must call isolate_serve in place of any output. */
bool isolate_is_child(void);
bool isolate_serve(session *now, const grid *all);

/* Adds words to a hash that began as 0. */
uint64_t isolate_hash(uint64_t hash, const char *words);
/* Tells one grid from another. */
label isolate_fingerprint(const grid *all);

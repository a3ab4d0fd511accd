/* The search for one shape's variant and settings. */
#pragma once

#include "tools/cli/request.h"

/* What some settings come to. Two that come to the same are timed once. */
typedef struct {
    const char *kernel;
    long params[MOST_PARAMS]; /* in the order of amx_param_at; -1 where the plan has no such */
} plan_choices;

typedef struct {
    rival who; /* no kernel and no settings: the defaults */
    /* NaN if it could not run, was wrong, or was far too slow to be worth timing. */
    summary seconds;
    summary gain; /* how many times as fast as its race's first, round by round */
} contender;

/* Where candidates run. Tests bring their own. */
typedef struct track {
    /* False if they make no plan. */
    bool (*resolve)(struct track *self, const rival *who, plan_choices *out);
    /* Plans each anew, checks it, and times them turn about for `seconds` and `rounds` at least. */
    void (*race)(struct track *self, contender *field, size_t count, double seconds, size_t rounds);
    int threads;
    size_t most_parts; /* of the depth, which memory allows */
} track;

typedef struct {
    const char *const *kernels; /* the variants to try */
    size_t kernel_count;
    const setting *settings; /* values to try for a parameter, in place of the usual */
    size_t setting_count;
    double seconds; /* for each side of the confirmation; the search's races are shorter */
} search_space;

typedef struct {
    contender defaults, best; /* in the fresh rounds. The same, if nothing looked better */
    bool challenged, confirmed;
    size_t candidates;
} search_result;

search_result search_run(track *on, const search_space *space);

/* "kernel=amx-l2 kc=512", as in a tuning file. */
text search_settings(const rival *who);

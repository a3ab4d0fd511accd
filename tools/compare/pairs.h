/* Finds each case of two files of results in both. */
#pragma once

#include "tools/report/result_file.h"

/* One case in one file. */
typedef struct {
    record *context; /* of its latest run; may be NULL */
    record **rows;   /* the latest last; none if the file lacks it */
    size_t count;
} case_runs;

typedef struct {
    case_runs side[2];
} case_pair;

typedef struct {
    case_pair *items; /* in the first file's order, then the second's */
    size_t count;
    text differences; /* what tells the files apart, and so does not tell their cases apart */
    size_t outdated;  /* rows left out, since another build or CPU ran their case later */
} case_pairs;

/* The fields that name a case, up to a NULL. */
extern const char *const case_fields[];

/* The pairs borrow the files' records. */
case_pairs case_pairs_of(const record_list files[2]);
void case_pairs_free(case_pairs *all);

/* --replay: the logs' heaviest shapes, measured on this machine. */
#pragma once

#include "tools/import/log_records.h"

typedef struct {
    llm_problem problem;
    double ms;          /* of all its calls in the logs */
    double log_seconds; /* of one product, in its heaviest row */
    label note;         /* how it differs from what the log ran */
} heavy_shape;

/* Starts as {0}. */
typedef struct {
    heavy_shape *shapes; /* one for each job */
    size_t count, done;
    grid all;
    session *now;
} heaviest;

bool heaviest_choose(session *now, const imported_log *logs, size_t log_count, const log_pass *pass,
                     heaviest *chosen, fault *why);
/* Adds a context and the results to the session's open output. */
void heaviest_run(heaviest *chosen);
void heaviest_free(heaviest *chosen);

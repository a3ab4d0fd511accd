/* The track on which one shape's candidates really run. They all share its data and its packed
 * weights, so that no candidate wins by where its pages happen to lie. */
#pragma once

#include "tools/measure/contest.h"
#include "tools/tune/search.h"

typedef struct {
    track base;
    runner *run;
    const char *key; /* of the shape's entry; NULL if the defaults did not run right */
    outcome checked; /* the defaults' first run, marked with the faults of any candidate */

    llm_data *data;
    llm_reference *reference;
    llm_case_info info;
    entrant whole;
    bool prepared;
} course;

/* On the current team. `work` has one stage and the native provider, and outlives the course. */
void course_open(course *c, runner *run, const job *work);
void course_close(course *c);

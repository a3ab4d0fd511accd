/* A first, quick pass over every thread of a case: what each does between barriers, and which lines
 * they have in common. */
#pragma once

#include "tools/predict/dry_case.h"
#include "tools/predict/sample.h"

/* Phase 0 writes the activations afresh, and each barrier or region ends a later one. */
enum { MOST_PHASES = 32, SEVERAL_WRITERS = UINT16_MAX };

typedef struct {
    slice *slices;
    size_t slice_count;
    double effort[MOST_PHASES];
} thread_survey;

/* Lines that some thread writes, and another uses. */
typedef struct {
    space_range range;
    uint32_t phases; /* a bit for each that writes them */
    uint16_t writer;
} shared_lines;

typedef struct {
    thread_survey *threads;
    int thread_count;
    int sharers[SPACE_MOST_BUFFERS]; /* the threads that use each line of a buffer, on average */
    shared_lines *shared;
    size_t shared_count;

    struct line_use *lines;
    size_t line_count;
    uint16_t visitor;
} survey;

/* Fails if the case does, or without memory. Call survey_free either way. */
bool survey_case(dry_case *c, survey *out);
void survey_free(survey *in);

/* Whether the thread has the most work in some phase. */
bool survey_is_ever_busiest(const survey *all, int thread);

/* From now on, whether an event is the first to use some line. */
void survey_forget_visits(survey *in);
bool survey_is_first_visit(survey *in, const space *memory, const amx_event *event);
/* Takes from `left` its first run of lines that have been used since then. False if it has none. */
bool survey_next_visited(const survey *in, space_range *left, space_range *run);

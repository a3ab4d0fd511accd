/* A progress bar with the time left, drawn only on a terminal. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *terminal; /* NULL: draw nothing */
    double started, drawn_at;
    bool visible;
} progress;

/* Times are seconds on any one clock. */
progress progress_start(FILE *stream, double now);
/* `done` is a fraction of the whole job. */
void progress_show(progress *bar, double done, const char *step, double now);
/* Call before anything else is written to the terminal. */
void progress_hide(progress *bar);

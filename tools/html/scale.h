/* From values to places on a canvas, and the words for values. */
#pragma once

#include "tools/html/canvas.h"

typedef struct {
    double low, high; /* values */
    double from, to;  /* places */
    bool logarithmic;
} scale;

/* Never outside the scale. */
double scale_at(scale axis, double value);
/* A round step that cuts the scale into at most that many parts. */
double scale_step(scale axis, int parts);
/* The top of a scale of shares: 1, unless a row has more there. */
double scale_top(rows from, const char *key);

/* Rules and percentages for a scale that runs up the left of `plot`, or along its foot. */
void grid_across(canvas *c, box plot, scale axis, int parts, bool labelled);
void grid_upright(canvas *c, box plot, scale axis, int parts);

/* "12.3%". */
label percent(double share);
/* "+1.2" or "−1.2", in hundredths. */
label signed_points(double share);
/* "0.25", "512", "3.2k", "1.5M". */
label compact(double value);
/* "1.20 ms", or nothing. */
label duration(double seconds);

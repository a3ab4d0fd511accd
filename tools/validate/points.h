/* Reads a table of measured points, with the columns that published/README.md describes. */
#pragma once

#include "tools/validate/experiment.h"

enum { POINTS_MOST_BYTES = 4 << 20, POINTS_MOST_ROWS = 5000 };

typedef struct {
    trial asked;
    const char *machine;
    double value; /* NaN where there is none */
} point;

typedef struct {
    point *rows;
    size_t count;
    char *text; /* which the rows point into */
} points;

/* `out` must be freed even if this fails. */
bool points_parse(const char *bytes, size_t length, points *out, fault *why);
void points_free(points *in);

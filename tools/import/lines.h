/* Reads lines from a stream of any length in fixed memory: UTF-8 or UTF-16, with any line end. */
#pragma once

#include "tools/report/text.h"

#include <stdio.h>

enum { LONGEST_LINE = 1 << 18 };

/* A whole line, or a piece of one that is longer than LONGEST_LINE. */
typedef struct {
    const char *text; /* ends with a NUL, and holds no other */
    size_t length;
    size_t number; /* from 1, with the blank lines */
    bool first, last;
} line_piece;

/* Gives `take` every line that is not blank, without its margins. The last piece of a long line has
 * at least half of LONGEST_LINE. `why` does not name the file. */
bool lines_read(FILE *stream, void (*take)(void *context, const line_piece *piece), void *context,
                fault *why);

/* Likewise, but it gives up once the stream has proved longer than `most` bytes. */
bool lines_read_up_to(FILE *stream, size_t most,
                      void (*take)(void *context, const line_piece *piece), void *context,
                      fault *why);

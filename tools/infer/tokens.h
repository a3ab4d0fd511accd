/* A file of token ids. */
#pragma once

#include "tools/report/text.h"

#include <stdint.h>
#include <stdio.h>

enum { MOST_TOKENS = 1 << 22 };

/* Starts as {0}. */
typedef struct {
    uint32_t *ids;
    size_t count;
} token_list;

/* Whole numbers between spaces, line ends, commas, semicolons, quotes or brackets. `why` does not
 * name the file. Free the list whether or not this succeeds. */
bool tokens_parse(FILE *stream, token_list *found, fault *why);
void tokens_free(token_list *list);

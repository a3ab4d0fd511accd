/* A sweep's flags in a file: `tokens = 64,128` or `--tokens 64,128`, one a line. */
#pragma once

#include "tools/cli/flags.h"

#include <stdio.h>

/* A command line that owns its words. Starts as {0}; once it has a word, it ends with NULL. */
typedef struct {
    char **words;
    size_t count;
} word_list;

void word_list_add(word_list *list, const char *word);
void word_list_free(word_list *list);

/* Adds a word such as --tokens=64,128 for each line, but for the flags that are `overridden`. */
bool grid_file_read(FILE *stream, const char *name, flag_set allowed, flag_set overridden,
                    word_list *out, fault *why);

/* The words of a command. */
#pragma once

#include "tools/report/text.h"

/* Starts as {0}. */
typedef struct {
    char **items; /* NULL follows the last */
    size_t count;
} word_list;

void words_add(word_list *list, const char *word);
/* Splits at white space, with a shell's quotes and backslashes, and expands nothing. False if a
 * quote is left open. */
bool words_split(word_list *list, const char *line);
void words_free(word_list *list);

/* Lists of whole numbers, as typed: "1,8,32-512*2". */
#pragma once

#include "tools/report/text.h"

enum { MOST_NUMBERS = 10000 };

/* Starts as {0}. */
typedef struct {
    long long *values;
    size_t count;
} numbers;

void numbers_add(numbers *list, long long value);
bool numbers_has(const numbers *list, long long value);
void numbers_free(numbers *list);

/* Adds the values that the list lacks. An item is N, or a range FIRST-LAST that steps by 1, by
 * +STEP or by *FACTOR, and stops at or before LAST. `name` begins any message. */
bool numbers_parse(const char *name, const char *words, long long lowest, long long highest,
                   numbers *list, fault *why);

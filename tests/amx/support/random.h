/* One seeded stream of test data, for the main thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void random_seed(uint64_t seed);
uint64_t random_bits(void);
void random_bytes(void *memory, size_t bytes);

/* Both ends included. */
size_t random_between(size_t lowest, size_t highest);
bool one_in(size_t chances);
/* In [-1, 1). */
float random_float(void);
/* From 1 to `highest`, favouring tiny sizes and those beside a multiple of 16. */
size_t random_size(size_t highest);

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PICK(...)                                                                                  \
    ((const int[]){__VA_ARGS__}[random_between(0, COUNT(((const int[]){__VA_ARGS__})) - 1)])

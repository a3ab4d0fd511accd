/* What each fuzz target defines. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* Aborts if the code under test breaks a promise. Returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Pieces of input, from which seeded.c makes whole ones. NULL ends them. */
extern const char *const fuzz_pieces[];
/* How many inputs the code under test has accepted. */
extern size_t fuzz_accepted;

#define require(holds) ((holds) ? (void)0 : abort())

/* Shared by the emulator's self-tests. They use nothing of our library, which they vouch for. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdbool.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef enum { AVX512, AVX512_FP16, AMX, AMX_FP16 } feature;

/* Skips the test on a CPU without the feature. AVX512 stands for the set of Ice Lake and BF16.
 * Asking for AMX also obtains permission to use it. */
void require(feature wanted);
bool has_feature(feature wanted);

/* The same sequence in every run. */
uint32_t random_bits(void);
void random_fill(void *data, size_t size);

/* A finite float with a random sign and fraction, and a biased exponent in [lowest, highest]. */
uint32_t random_float_bits(unsigned lowest, unsigned highest);

float float_of(uint32_t bits);
uint32_t bits_of(float value);
float bf16_value(uint16_t bits);

/* Turns a denormal into a zero of the same sign. */
float flushed(float value);

/* The step of every BF16 and FP16 product: a fused a * b + sum, with no denormal in or out. */
float flushed_fma(float a, float b, float sum);

/* The end of a writable page, which an inaccessible one follows. */
uint8_t *guard_page(void);

/* Runs the action in a child process, and returns the signal that ended it, or 0. */
int signal_from(void (*action)(void));

#include "random.h"

static uint64_t state;

void random_seed(uint64_t seed) { state = seed; }

/* SplitMix64. */
uint64_t random_bits(void) {
    uint64_t bits = state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

void random_bytes(void *memory, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        ((uint8_t *)memory)[i] = (uint8_t)random_bits();
    }
}

size_t random_between(size_t lowest, size_t highest) {
    return lowest + random_bits() % (highest - lowest + 1);
}

bool one_in(size_t chances) { return random_between(1, chances) == 1; }

float random_float(void) { return (float)(random_bits() >> 40) * 0x1p-23F - 1; }

size_t random_size(size_t highest) {
    size_t size = random_between(1, highest);
    if (one_in(5)) {
        size = random_between(1, 5);
    } else if (one_in(3)) {
        size = (size + 15) / 16 * 16 + random_between(0, 2) - 1;
    }
    return size < highest ? size : highest;
}

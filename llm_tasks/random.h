/* Counter-based random numbers: each is a function of a key and an index, so any thread can make
 * any of them. One serves as the key of further ones. */
#pragma once

#include <stdint.h>

/* SplitMix64. */
static inline uint64_t llm_random(uint64_t key, uint64_t index) {
    uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* How far a format's predictions of the next token are from those of a reference. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Sums over positions. Starts as {0}. */
typedef struct {
    size_t positions, agreed;
    double divergence;                   /* KL(reference || ours), in nats */
    size_t followed;                     /* the positions whose next token is known */
    double surprise, reference_surprise; /* minus the log of that token's probability */
} accuracy;

/* Adds `rows` rows of logits. `next` has the token that follows each of the first `followed`. */
void accuracy_add(accuracy *sums, const float *logits, const float *reference, size_t rows,
                  size_t vocab, const uint32_t *next, size_t followed);

#include "tools/measure/stats.h"

#include <math.h>
#include <stdlib.h>

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* How many samples can be left out at each end. The number that fall below the true median is
 * binomial, and the interval misses when that number is `skip` or fewer. */
static size_t outer_samples(size_t count) {
    double log_chance = -(double)count * M_LN2, tail = exp(log_chance);
    for (size_t skip = 0;; skip++) {
        log_chance += log((double)(count - skip) / (double)(skip + 1));
        tail += exp(log_chance);
        if (tail > 0.025) {
            return skip;
        }
    }
}

summary stats_summarize(double *samples, size_t count) {
    if (!count) {
        return (summary){NAN, NAN, NAN};
    }
    qsort(samples, count, sizeof *samples, ascending);
    const size_t skip = outer_samples(count);
    return (summary){(samples[(count - 1) / 2] + samples[count / 2]) / 2, samples[skip],
                     samples[count - 1 - skip]};
}

bool stats_noisy(summary figures) { return figures.high - figures.low > 0.10 * figures.median; }

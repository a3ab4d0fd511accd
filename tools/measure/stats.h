/* The median of some samples, with an interval that assumes nothing of their distribution. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    double median;
    /* Two of the samples, which enclose the true median with 95% confidence. Fewer than six cannot
     * reach that, and give their whole range. */
    double low, high;
} summary;

/* Sorts the samples. With none, all is NaN. */
summary stats_summarize(double *samples, size_t count);

/* Whether the interval reaches more than 5% to each side, on average. */
bool stats_noisy(summary figures);

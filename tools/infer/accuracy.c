#include "tools/infer/accuracy.h"

#include <math.h>

static size_t likeliest(const float *logits, size_t vocab) {
    size_t best = 0;
    for (size_t i = 1; i < vocab; i++) {
        best = logits[i] > logits[best] ? i : best;
    }
    return best;
}

void accuracy_add(accuracy *sums, const float *logits, const float *reference, size_t rows,
                  size_t vocab, const uint32_t *next, size_t followed) {
    size_t agreed = 0;
    double divergence = 0, surprise = 0, reference_surprise = 0;
#pragma omp parallel for reduction(+ : agreed, divergence, surprise, reference_surprise)
    for (size_t row = 0; row < rows; row++) {
        const float *q = logits + row * vocab, *p = reference + row * vocab;
        const size_t q_best = likeliest(q, vocab), p_best = likeliest(p, vocab);
        double q_total = 0, p_total = 0, weighted_gap = 0;
        for (size_t i = 0; i < vocab; i++) {
            const double weight = expf(p[i] - p[p_best]);
            q_total += expf(q[i] - q[q_best]);
            p_total += weight;
            weighted_gap += weight * ((double)p[i] - q[i]);
        }
        const double q_log_sum = q[q_best] + log(q_total), p_log_sum = p[p_best] + log(p_total);
        agreed += q_best == p_best;
        divergence += weighted_gap / p_total + (q_log_sum - p_log_sum);
        if (row < followed) {
            surprise += q_log_sum - q[next[row]];
            reference_surprise += p_log_sum - p[next[row]];
        }
    }
    sums->positions += rows;
    sums->agreed += agreed;
    sums->divergence += divergence;
    sums->followed += followed < rows ? followed : rows;
    sums->surprise += surprise;
    sums->reference_surprise += reference_surprise;
}

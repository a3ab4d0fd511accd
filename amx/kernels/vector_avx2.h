/* One group of depths of the vector kernel on AVX2: up to three rows against a whole panel. That
 * fills all 16 registers, which the wrappers' pairs of registers cannot do. The products are
 * assembly, since a compiler that is free to reorder them spills the sums. */
#pragma once

#include "isa/vec.h"
#include "kernels/job.h"

enum { AVX2_ROWS = 3, QUARTERS = 4 };

ALWAYS_INLINE __m256i *sum_quarter(vi *row, size_t quarter) {
    return quarter % 2 == 0 ? &row[quarter / 2].low : &row[quarter / 2].high;
}

ALWAYS_INLINE const __m256i_u *weights_quarter(const char *b, size_t quarter) {
    return (const __m256i_u *)(b + quarter / 2 * HALF_BYTES) + quarter % 2;
}

/* FP32, or bytes with AVX-VNNI. Row r's four bytes are at a[r] + along. */
ALWAYS_INLINE void avx2_add_fused(bool bytes, size_t rows, vi sums[][4], const char *const *a,
                                  size_t along, const char *b) {
    __m256i x[AVX2_ROWS];
    UNROLL_ALL
    for (size_t r = 0; r < rows; r++) {
        x[r] = vi_broadcast(a[r] + along).low;
    }
    UNROLL_ALL
    for (size_t quarter = 0; quarter < QUARTERS; quarter++) {
        const __m256i weights = *weights_quarter(b, quarter);
        UNROLL_ALL
        for (size_t r = 0; r < rows; r++) {
            __m256i *sum = sum_quarter(sums[r], quarter);
            if (bytes) {
                __asm__ volatile("%{vex%} vpdpbusd %2, %1, %0"
                                 : "+x"(*sum)
                                 : "x"(x[r]), "x"(weights));
            } else {
                __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(*sum) : "x"(x[r]), "x"(weights));
            }
        }
    }
}

/* As vi_dot_u7. That needs two spare registers, so the weights stay in memory. */
ALWAYS_INLINE void avx2_add_u7(size_t rows, vi sums[][4], const char *const *a, size_t along,
                               const char *b) {
    UNROLL_ALL
    for (size_t r = 0; r < rows; r++) {
        const __m256i x = vi_broadcast(a[r] + along).low;
        UNROLL_ALL
        for (size_t quarter = 0; quarter < QUARTERS; quarter++) {
            __m256i spare;
            __asm__ volatile("vpmaddubsw %3, %2, %1\nvpmaddwd %4, %1, %1\nvpaddd %1, %0, %0"
                             : "+x"(*sum_quarter(sums[r], quarter)), "=&x"(spare)
                             : "x"(x), "m"(*weights_quarter(b, quarter)),
                               "x"(_mm256_set1_epi16(1)));
        }
    }
}

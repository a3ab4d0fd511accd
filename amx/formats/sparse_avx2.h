/* 2:4 BF16 on AVX2, which has no instruction that expands. Here each column has its own 32 bits of
 * a piece's mask, and a line holds the two values of one run for each column. A few rows are then
 * multiplied with no expanding: the mask picks their activations. sparse.h includes this. */
#pragma once

#define BY_COLUMN(run) ((run) == 4)

enum { RUNS = PIECE_DEPTH / 4 };

static void pack_columns(const sparse_column *columns, char *piece) {
    for (size_t column = 0; column < HALF_WIDTH; column++) {
        uint32_t mask = 0;
        size_t count = 0;
        for (size_t depth = 0; depth < PIECE_DEPTH; depth++) {
            if (columns[column].stored[depth]) {
                mask |= 1U << depth;
                memcpy(piece + (1 + count / 2) * LINE + 4 * column + 2 * (count % 2),
                       &columns[column].value[depth], sizeof(amx_bf16));
                count++;
            }
        }
        memcpy(piece + 4 * column, &mask, sizeof mask);
    }
}

ALWAYS_INLINE void decode_columns(const char *piece, char *out) {
    const vi mask = vi_load(piece);
    UNROLL_ALL
    for (size_t run = 0; run < RUNS; run++) {
        const vi pairs = vi_load(piece + (1 + run) * LINE);
        const vf first = vf_even(pairs), second = vf_odd(pairs);
        vf has[4]; /* in the sign bit */
        UNROLL_ALL
        for (size_t i = 0; i < 4; i++) {
            has[i] = vf_from_bits(vi_shl(mask, (int)(31 - 4 * run - i)));
        }
        const vf values[4] = {first, vec_blend(has[0], second, first),
                              vec_blend(has[3], first, second), second};
        UNROLL_ALL
        for (size_t i = 0; i < 4; i++) {
            vf_store(out + run / 4 * PANEL_STEP_BYTES + (run % 4 * 4 + i) * LINE,
                     vec_blend(has[i], values[i], vf_zero()));
        }
    }
}

/* Each row has an equal share of the sums. */
ALWAYS_INLINE void add_columns(const char *piece, const char *a, size_t rows,
                               vi sums[SPARSE_HEIGHT]) {
    /* By a run's mask: the place of its first value, and two bits up that of its second. */
    const __m256i table = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 0, 0, 0 | 1 << 2, 0, 0 | 2 << 2, 1 | 2 << 2, 0, 0, 0 | 3 << 2, 1 | 3 << 2,
                      0, 2 | 3 << 2, 0, 0, 0));
    const size_t chains = SPARSE_HEIGHT / rows;
    UNROLL_ALL
    for (size_t odd = 0; odd < 2; odd++) {
        const vi masks = vi_and(vi_shr(vi_load(piece), 4 * (int)odd), vi_set(0x0f0f0f0f));
        const vi places = VEC_BINARY(vi, _mm256_shuffle_epi8, ((vi){table, table}), masks);
        UNROLL_ALL
        for (size_t i = 0; i < RUNS; i++) {
            const size_t run = i / 2 * 2 + odd, second = i % 2;
            const vi place = i == 0 ? places : vi_shr(places, (int)(i / 2 * 8 + 2 * second));
            const vi pairs = vi_load(piece + (1 + run) * LINE);
            const vf weights = second ? vf_odd(pairs) : vf_even(pairs);
            UNROLL_ALL
            for (size_t row = 0; row < rows; row++) {
                const __m256 x = _mm256_broadcast_ps((
                    const void *)(a + (run / 4 * SPARSE_HEIGHT + row) * STEP_BYTES + run % 4 * 16));
                const vf picked = VEC_BINARY(vf, _mm256_permutevar_ps, ((vf){x, x}), place);
                vi *sum = &sums[row * chains + i % chains];
                *sum = vf_bits(vf_fma(picked, weights, vf_from_bits(*sum)));
                __asm__ volatile(""
                                 : "+x"(sum->low), "+x"(sum->high)); /* in order, or GCC spills */
            }
        }
    }
}

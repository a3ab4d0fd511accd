/* Tile products in SSE2, which every x86-64 has. */
#include "tile_products.h"

#include "isa/small_floats.h"

#include <emmintrin.h>

enum {
    COLUMNS = AMX_TILE_ROW_BYTES / 4,
    VECTORS = AMX_TILE_ROW_BYTES / 16, /* to a row */
    /* Round to nearest even, denormals read as zero and flushed, exceptions masked. */
    TILE_MXCSR = 0x9fc0,
    BF16_BIAS = 127,
};

static __m128i load_vector(const amx_tile_data *tile, size_t row, size_t vector) {
    return _mm_load_si128((const __m128i *)tile->rows[row] + vector);
}

/* ---- Integers ---- */

/* Each group of four bytes as two pairs of 16-bit numbers, for PMADDWD. */
typedef struct {
    __m128i even, odd;
} byte_pairs;

static byte_pairs widen_bytes(__m128i bytes, bool is_signed) {
    __m128i even = _mm_slli_epi16(bytes, 8);
    return is_signed ? (byte_pairs){_mm_srai_epi16(even, 8), _mm_srai_epi16(bytes, 8)}
                     : (byte_pairs){_mm_srli_epi16(even, 8), _mm_srli_epi16(bytes, 8)};
}

static void integer_product(amx_dot_type type, amx_tile_data *c, const amx_tile_data *a,
                            const amx_tile_data *b, size_t rows, size_t depth) {
    const bool a_signed = type == AMX_DOT_SS || type == AMX_DOT_SU;
    const bool b_signed = type == AMX_DOT_SS || type == AMX_DOT_US;
    for (size_t k = 0; k < depth; k++) {
        byte_pairs right[VECTORS];
        for (size_t v = 0; v < VECTORS; v++) {
            right[v] = widen_bytes(load_vector(b, k, v), b_signed);
        }
        for (size_t m = 0; m < rows; m++) {
            int32_t group;
            memcpy(&group, &a->rows[m][4 * k], sizeof group);
            const byte_pairs left = widen_bytes(_mm_set1_epi32(group), a_signed);
            __m128i *sums = (__m128i *)c->rows[m];
#pragma GCC unroll 4
            for (size_t v = 0; v < VECTORS; v++) {
                __m128i dot = _mm_add_epi32(_mm_madd_epi16(left.even, right[v].even),
                                            _mm_madd_epi16(left.odd, right[v].odd));
                sums[v] = _mm_add_epi32(sums[v], dot);
            }
        }
    }
}

/* ---- Floats ---- */

/* A tile in FP32, with the even and the odd element of each pair apart. */
typedef struct {
    _Alignas(16) float at[2][AMX_TILE_ROWS][COLUMNS];
} float_pairs;

static void widen_fp16(const amx_tile_data *tile, size_t rows, float_pairs *wide) {
    for (size_t row = 0; row < rows; row++) {
        uint16_t halves[COLUMNS][2];
        memcpy(halves, tile->rows[row], sizeof halves);
        for (size_t n = 0; n < COLUMNS; n++) {
            wide->at[0][row][n] = f16_to_float(halves[n][0]);
            wide->at[1][row][n] = f16_to_float(halves[n][1]);
        }
    }
}

static void widen_bf16(const amx_tile_data *tile, size_t rows, float_pairs *wide) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t v = 0; v < VECTORS; v++) {
            const __m128i pairs = load_vector(tile, row, v);
            const __m128i odd = _mm_slli_epi32(_mm_srli_epi32(pairs, 16), 16);
            _mm_store_ps(&wide->at[0][row][4 * v], _mm_castsi128_ps(_mm_slli_epi32(pairs, 16)));
            _mm_store_ps(&wide->at[1][row][4 * v], _mm_castsi128_ps(odd));
        }
    }
}

/* Whether every value is zero, denormal or within 2^-63 to 2^64, so that the product of any two is
 * exact in FP32. */
static bool bf16_is_moderate(const amx_tile_data *tile, size_t rows) {
    const __m128i lowest = _mm_set1_epi16(BF16_BIAS - 63), highest = _mm_set1_epi16(BF16_BIAS + 63);
    __m128i extreme = _mm_setzero_si128();
    for (size_t row = 0; row < rows; row++) {
        for (size_t v = 0; v < VECTORS; v++) {
            const __m128i exponent =
                _mm_srli_epi16(_mm_slli_epi16(load_vector(tile, row, v), 1), 8);
            const __m128i tiny = _mm_and_si128(_mm_cmpgt_epi16(exponent, _mm_setzero_si128()),
                                               _mm_cmplt_epi16(exponent, lowest));
            extreme = _mm_or_si128(extreme, _mm_or_si128(tiny, _mm_cmpgt_epi16(exponent, highest)));
        }
    }
    return _mm_movemask_epi8(extreme) == 0;
}

/* A fused multiply-add of 16-bit floats. Their product is exact in a double and has under 24 bits,
 * and a sum of two 24-bit numbers rounds through 53 bits just as it would directly. */
static __m128 fused_step(__m128 sum, __m128 left, __m128 right) {
    const __m128d factor = _mm_cvtps_pd(left);
    const __m128d low = _mm_add_pd(_mm_cvtps_pd(sum), _mm_mul_pd(factor, _mm_cvtps_pd(right)));
    const __m128d high = _mm_add_pd(_mm_cvtps_pd(_mm_movehl_ps(sum, sum)),
                                    _mm_mul_pd(factor, _mm_cvtps_pd(_mm_movehl_ps(right, right))));
    return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
}

/* The even and the odd products have a sum each, which meet only at the end. */
static inline __attribute__((always_inline)) void add_products(amx_tile_data *c,
                                                               const float_pairs *a,
                                                               const float_pairs *b, size_t rows,
                                                               size_t depth, bool exact_products) {
    for (size_t m = 0; m < rows; m++) {
        __m128 sums[2 * VECTORS] = {0};
        for (size_t k = 0; k < depth; k++) {
#pragma GCC unroll 8
            for (size_t i = 0; i < (size_t)2 * VECTORS; i++) {
                const __m128 left = _mm_set1_ps(a->at[i / VECTORS][m][k]);
                const __m128 right = _mm_load_ps(&b->at[i / VECTORS][k][4 * (i % VECTORS)]);
                sums[i] = exact_products ? _mm_add_ps(sums[i], _mm_mul_ps(left, right))
                                         : fused_step(sums[i], left, right);
            }
        }
        __m128 *row = (__m128 *)c->rows[m];
#pragma GCC unroll 4
        for (size_t v = 0; v < VECTORS; v++) {
            row[v] = _mm_add_ps(row[v], _mm_add_ps(sums[v], sums[VECTORS + v]));
        }
    }
}

/* Not inlined, or the compiler could move arithmetic across the change of MXCSR. */
static __attribute__((noinline)) void float_product(amx_dot_type type, amx_tile_data *c,
                                                    const amx_tile_data *a, const amx_tile_data *b,
                                                    size_t rows, size_t depth) {
    float_pairs left, right;
    (type == AMX_DOT_FP16 ? widen_fp16 : widen_bf16)(a, rows, &left);
    (type == AMX_DOT_FP16 ? widen_fp16 : widen_bf16)(b, depth, &right);
    if (type == AMX_DOT_FP16 || (bf16_is_moderate(a, rows) && bf16_is_moderate(b, depth))) {
        add_products(c, &left, &right, rows, depth, true);
    } else {
        add_products(c, &left, &right, rows, depth, false);
    }
}

void amx_tile_product(amx_dot_type type, amx_tile_data *c, const amx_tile_data *a,
                      const amx_tile_data *b, size_t rows, size_t depth) {
    if (type != AMX_DOT_BF16 && type != AMX_DOT_FP16) {
        integer_product(type, c, a, b, rows, depth);
        return;
    }
    const unsigned callers = _mm_getcsr();
    _mm_setcsr(TILE_MXCSR);
    float_product(type, c, a, b, rows, depth);
    _mm_setcsr(callers);
}

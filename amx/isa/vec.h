/* Vector wrappers. Operators are written once over these, and compiled for each back end.
 *
 * vf is 16 floats and vi is 16 32-bit integers: a cache line, and one row of a tile. Nothing needs
 * alignment. vec_portable.h defines what each wrapper means. */
#pragma once

#include "isa/small_floats.h"
#include "isa/target.h"

#include <amx/base.h>
#include <math.h>

enum { LANES = 16, LINE = 64 };

/* Puts a column's eight 4-bit codes in its four bytes of a line, as byte products want them: depths
 * 0 to 3 in their low halves, 4 to 7 in the high. */
static inline void place_codes_as_bytes(uint8_t *line, size_t column, uint32_t codes) {
    for (size_t depth = 0; depth < 4; depth++) {
        uint32_t two = codes >> (4 * depth);
        line[4 * column + depth] = (uint8_t)((two & 0x0f) | (two >> 12 & 0xf0));
    }
}

#if defined(AMX_BACKEND_GENERIC)
#include "isa/vec_portable.h"
#elif defined(AMX_BACKEND_DRY)
#include "isa/vec_dry.h"
#include "isa/vec_trace.h"
#elif defined(AMX_BACKEND_MODEL)
#include "isa/vec_portable.h"
#include "isa/vec_trace.h"
#elif defined(AMX_BACKEND_AVX2)
#include "isa/vec_avx2.h"
#else
#include "isa/vec_avx512.h"
#endif

#if !defined(AMX_BACKEND_MODEL)
#define prefetch_l1(address) __builtin_prefetch(address, 0, 3)
#define prefetch_l2(address) __builtin_prefetch(address, 0, 2)
#endif

/* Macros, so that the tile model reports the caller's line. */
#define vi_load(from) vi_load_bytes(from, LINE)
#define vi_store(to, v) vi_store_bytes(to, v, LINE)
#define vf_load_n(from, n) vf_from_bits(vi_load_bytes(from, (size_t)4 * (n)))
#define vf_store_n(to, v, n) vi_store_bytes(to, vf_bits(v), (size_t)4 * (n))
#define vf_load(from) vf_load_n(from, LANES)
#define vf_store(to, v) vf_store_n(to, v, LANES)
#define vf_zero() vf_set(0.0F)

/* The two BF16 values in each lane, as floats. */
#define vf_even(pairs) vf_from_bits(vi_shl(pairs, 16))
#define vf_odd(pairs) vf_from_bits(vi_and(pairs, vi_set(~0xffff)))

#define vf_load_bf16(from, n) vf_even(vi_load_u16(from, n))
#define vf_abs(v) vf_from_bits(vi_and(vf_bits(v), vi_set(INT32_MAX)))

/* The lanes of a row of `columns` that are left from `column` on. */
static inline size_t lanes_left(size_t column, size_t columns) {
    return column >= columns ? 0 : columns - column < LANES ? columns - column : LANES;
}

/* The first n elements of a row of AMX_BF16 or AMX_F32, from `column` on. */
ALWAYS_INLINE vf vf_load_as(amx_type type, const void *row, size_t column, size_t n) {
    return type == AMX_BF16 ? vf_load_bf16((const amx_bf16 *)row + column, n)
                            : vf_load_n((const float *)row + column, n);
}

ALWAYS_INLINE void vf_store_as(amx_type type, void *row, size_t column, vf v, size_t n) {
    if (type == AMX_BF16) {
        vf_store_bf16((amx_bf16 *)row + column, v, n);
    } else {
        vf_store_n((float *)row + column, v, n);
    }
}

/* The vector wrappers in plain C: the fallback, the tile model's vector unit, and the definition
 * that the other back ends follow. Include vec.h, not this. */
#pragma once

typedef struct {
    float lane[LANES];
} vf;
typedef struct {
    uint32_t lane[LANES];
} vi;

#define VEC_MAP(type, expression)                                                                  \
    type result;                                                                                   \
    for (size_t i = 0; i < LANES; i++) {                                                           \
        result.lane[i] = (expression);                                                             \
    }                                                                                              \
    return result

/* Memory. A short load fills with zeros; nothing past the count is touched. */

static inline vi vi_load_bytes(const void *from, size_t bytes) {
    vi result = {{0}};
    memcpy(&result, from, bytes);
    return result;
}
static inline void vi_store_bytes(void *to, vi v, size_t bytes) { memcpy(to, &v, bytes); }
static inline vi vi_load_u16(const uint16_t *from, size_t n) { VEC_MAP(vi, i < n ? from[i] : 0); }
static inline vi vi_load_u8(const uint8_t *from, size_t n) { VEC_MAP(vi, i < n ? from[i] : 0); }
/* n 4-bit codes, low half first. Only the low four bits of each lane are defined. */
static inline vi vi_load_u4(const uint8_t *from, size_t n) {
    VEC_MAP(vi, i < n ? from[i / 2] >> (i % 2 * 4) : 0);
}
/* Each lane is from 0 to 255. */
static inline void vi_store_u8(uint8_t *to, vi v, size_t n) {
    for (size_t i = 0; i < n; i++) {
        to[i] = (uint8_t)v.lane[i];
    }
}
static inline vi vi_set(int32_t value) { VEC_MAP(vi, (uint32_t)value); }
static inline vf vf_set(float value) { VEC_MAP(vf, value); }
static inline vi vi_broadcast(const void *from) {
    int32_t value;
    memcpy(&value, from, sizeof value);
    return vi_set(value);
}

/* Integers. */

static inline vi vf_bits(vf v) { return vi_load_bytes(&v, sizeof v); }
static inline vf vf_from_bits(vi v) {
    vf result;
    memcpy(&result, &v, sizeof result);
    return result;
}
static inline vi vi_and(vi a, vi b) { VEC_MAP(vi, a.lane[i] & b.lane[i]); }
static inline vi vi_or(vi a, vi b) { VEC_MAP(vi, a.lane[i] | b.lane[i]); }
static inline vi vi_xor(vi a, vi b) { VEC_MAP(vi, a.lane[i] ^ b.lane[i]); }
static inline vi vi_add(vi a, vi b) { VEC_MAP(vi, a.lane[i] + b.lane[i]); }
static inline vi vi_sub(vi a, vi b) { VEC_MAP(vi, a.lane[i] - b.lane[i]); }
static inline vi vi_mul(vi a, vi b) { VEC_MAP(vi, a.lane[i] * b.lane[i]); }
static inline vi vi_shl(vi a, int bits) { VEC_MAP(vi, a.lane[i] << bits); }
static inline vi vi_shr(vi a, int bits) { VEC_MAP(vi, a.lane[i] >> bits); }
static inline vf vf_from_int(vi a) { VEC_MAP(vf, (float)(int32_t)a.lane[i]); }
/* To nearest even. The lanes are within the range of int32_t. */
static inline vi vf_to_int(vf a) { VEC_MAP(vi, (uint32_t)lrintf(a.lane[i])); }

/* Floats. Where one operand is a NaN, max and min give the second. */

static inline float vec_fma(float a, float b, float c) {
#if defined(AMX_BACKEND_MODEL)
    return fmaf(a, b, c);
#else
    return a * b + c; /* a CPU with no FMA would spend its time in libm */
#endif
}
static inline vf vf_add(vf a, vf b) { VEC_MAP(vf, a.lane[i] + b.lane[i]); }
static inline vf vf_sub(vf a, vf b) { VEC_MAP(vf, a.lane[i] - b.lane[i]); }
static inline vf vf_mul(vf a, vf b) { VEC_MAP(vf, a.lane[i] * b.lane[i]); }
static inline vf vf_fma(vf a, vf b, vf c) { VEC_MAP(vf, vec_fma(a.lane[i], b.lane[i], c.lane[i])); }
static inline vf vf_max(vf a, vf b) { VEC_MAP(vf, a.lane[i] > b.lane[i] ? a.lane[i] : b.lane[i]); }
static inline vf vf_min(vf a, vf b) { VEC_MAP(vf, a.lane[i] < b.lane[i] ? a.lane[i] : b.lane[i]); }
/* To 22 bits or better, for 1 <= a < 2^125. */
static inline vf vf_reciprocal(vf a) { VEC_MAP(vf, 1.0F / a.lane[i]); }
static inline vf vf_if_less(vf a, vf b, vf then, vf otherwise) {
    VEC_MAP(vf, a.lane[i] < b.lane[i] ? then.lane[i] : otherwise.lane[i]);
}
static inline bool vf_all_less(vf a, vf b) {
    bool all = true;
    for (size_t i = 0; i < LANES; i++) {
        all &= a.lane[i] < b.lane[i];
    }
    return all;
}
/* Lanes from `first` up to `end` stay; the others become `fill`. Both are from 0 to 16. */
static inline vf vf_keep(vf v, size_t first, size_t end, vf fill) {
    VEC_MAP(vf, i >= first && i < end ? v.lane[i] : fill.lane[i]);
}
/* By the low four bits of each index. */
static inline vf vf_lookup(vf table, vi index) { VEC_MAP(vf, table.lane[index.lane[i] % LANES]); }

/* The two halves of 2^x: x - floor(x), and p * 2^floor(x). Below -126 the product may be zero,
 * and at minus infinity it is. */
static inline float vec_exponent(float x) {
    return x < -200.0F ? -200.0F : x > 200.0F ? 200.0F : x;
}
static inline vf vf_fraction(vf x) {
    VEC_MAP(vf, vec_exponent(x.lane[i]) - floorf(vec_exponent(x.lane[i])));
}
static inline vf vf_scale(vf p, vf x) {
    VEC_MAP(vf,
            isnan(x.lane[i]) ? x.lane[i] : ldexpf(p.lane[i], (int)floorf(vec_exponent(x.lane[i]))));
}

static inline float vf_first(vf v) { return v.lane[0]; }
static inline float vf_sum(vf v) {
    for (size_t width = LANES / 2; width > 0; width /= 2) {
        for (size_t i = 0; i < width; i++) {
            v.lane[i] += v.lane[i + width];
        }
    }
    return v.lane[0];
}
static inline float vf_largest(vf v) {
    float largest = v.lane[0];
    for (size_t i = 1; i < LANES; i++) {
        largest = v.lane[i] > largest ? v.lane[i] : largest;
    }
    return largest;
}

/* BF16. Conversions round to nearest even; where the CPU does them, subnormals become zero. */

static inline float vec_flush(float x) {
    return HAS_BF16 && fabsf(x) < 0x1p-126F ? copysignf(0.0F, x) : x;
}
static inline uint32_t vec_bf16(float x) { return amx_bf16_from_float(vec_flush(x)); }
static inline vf vf_round_bf16(vf v) {
    VEC_MAP(vf, amx_bf16_to_float((amx_bf16)vec_bf16(v.lane[i])));
}
static inline void vf_store_bf16(amx_bf16 *to, vf v, size_t n) {
    for (size_t i = 0; i < n; i++) {
        to[i] = (amx_bf16)vec_bf16(v.lane[i]);
    }
}
/* Writes to[0], to[2] ... to[30], and leaves the elements between to other threads. */
static inline void vf_store_bf16_spaced(amx_bf16 *to, vf v) {
    for (size_t i = 0; i < LANES; i++) {
        to[2 * i] = (amx_bf16)vec_bf16(v.lane[i]);
    }
}
/* Writes eight pairs, one to a cache line. */
static inline void vf_store_bf16_down(amx_bf16 *to, vf v) {
    for (size_t i = 0; i < LANES; i++) {
        to[i / 2 * (LINE / 2) + i % 2] = (amx_bf16)vec_bf16(v.lane[i]);
    }
}

#if HAS_BF16
/* 32 values in order. */
static inline vi vf_join_bf16(vf low, vf high) {
    amx_bf16 values[2 * LANES];
    vf_store_bf16(values, low, LANES);
    vf_store_bf16(values + LANES, high, LANES);
    return vi_load_bytes(values, sizeof values);
}
/* A pair in each lane. */
static inline vi vf_pair_bf16(vf even, vf odd) {
    VEC_MAP(vi, vec_bf16(even.lane[i]) | vec_bf16(odd.lane[i]) << 16);
}
/* Adds b's halves to those of a's that are not a BF16 zero, modulo 2^16. */
static inline uint32_t vec_add_nonzero(uint32_t a, uint32_t b) {
    return ((a & 0x7fff) != 0 ? a + b : a) & 0xffff;
}
static inline vi vi_add_to_nonzero(vi a, vi b) {
    VEC_MAP(vi, vec_add_nonzero(a.lane[i], b.lane[i]) |
                    vec_add_nonzero(a.lane[i] >> 16, b.lane[i] >> 16) << 16);
}
static inline float vec_dot_half(float sum, uint32_t a, uint32_t b) {
    return vec_flush(fmaf(vec_flush(amx_bf16_to_float((amx_bf16)a)),
                          vec_flush(amx_bf16_to_float((amx_bf16)b)), vec_flush(sum)));
}
/* VDPBF16PS adds the odd product first. */
static inline vf vf_dot_bf16(vf sum, vi a, vi b) {
    VEC_MAP(vf, vec_dot_half(vec_dot_half(sum.lane[i], a.lane[i] >> 16, b.lane[i] >> 16), a.lane[i],
                             b.lane[i]));
}
#endif

/* 8-bit products: each lane gains four of a's unsigned bytes times b's signed ones. */

static inline uint32_t vec_dot_bytes(uint32_t a, uint32_t b) {
    int32_t sum = 0;
    UNROLL_ALL
    for (int shift = 0; shift < 32; shift += 8) {
        sum += (uint8_t)(a >> shift) * (int8_t)(b >> shift);
    }
    return (uint32_t)sum;
}
static inline vi vi_dot_u8(vi sum, vi a, vi b) {
    VEC_MAP(vi, sum.lane[i] + vec_dot_bytes(a.lane[i], b.lane[i]));
}

/* 4-bit codes. A line holds 8 depths of 16 columns, in an order that suits the back end. */

typedef struct {
    amx_bf16 value[16];
} vec_code_table;

static inline vec_code_table vec_code_table_load(const amx_bf16 values[16]) {
    vec_code_table table;
    memcpy(table.value, values, sizeof table.value);
    return table;
}
/* `codes` has one column's eight, the first lowest. */
static inline void vec_place_codes(uint8_t *line, size_t column, uint32_t codes) {
    memcpy(line + 4 * column, &codes, sizeof codes);
}
/* Depths 2 * pair and 2 * pair + 1 of a line, as BF16 pairs. */
static inline vi vi_expand_codes(vi line, int pair, vec_code_table table) {
    VEC_MAP(vi, table.value[line.lane[i] >> (8 * pair) & 15] |
                    (uint32_t)table.value[line.lane[i] >> (8 * pair + 4) & 15] << 16);
}

/* Other small types. */

static inline vi vi_load_s8(const void *from, size_t n) {
    VEC_MAP(vi, i < n ? (uint32_t)((const int8_t *)from)[i] : 0);
}
static inline vf vf_load_f16(const uint16_t *from, size_t n) {
    VEC_MAP(vf, i < n ? f16_to_float(from[i]) : 0.0F);
}
/* Each value over E4M3_PER_HALF. The NaN is taken for 480. */
static inline vf vf_load_e4m3(const uint8_t *from, size_t n) {
    VEC_MAP(vf, i < n ? f16_to_float(e4m3_as_half(from[i])) : 0.0F);
}

#if HAS_BF16
/* 32 halves in order. */
static inline vi vf_join_f16(vf low, vf high) {
    uint16_t values[2 * LANES];
    for (size_t i = 0; i < LANES; i++) {
        values[i] = f16_from_float(low.lane[i]);
        values[LANES + i] = f16_from_float(high.lane[i]);
    }
    return vi_load_bytes(values, sizeof values);
}
/* The first or second eight of each 16 E4M3 bytes, as BF16 values scaled like vf_load_e4m3's. */
static inline vi vi_expand_e4m3(vi line, int second) {
    amx_bf16 values[2 * LANES];
    for (size_t i = 0; i < 2 * (size_t)LANES; i++) {
        const uint8_t byte = ((const uint8_t *)&line)[i / 8 * 16 + 8 * (size_t)second + i % 8];
        values[i] = amx_bf16_from_float(f16_to_float(e4m3_as_half(byte)));
    }
    return vi_load_bytes(values, sizeof values);
}
#endif

/* Sparse loads put the next value wherever the mask has a bit, and zero elsewhere. They may read a
 * line past the last value. */

static inline vi vec_load_sparse(const char *from, uint64_t mask, size_t size, size_t slot) {
    vi result = {{0}};
    for (; mask != 0; mask &= mask - 1, from += size) {
        memcpy((char *)&result + (size_t)(__builtin_ctzll(mask) + 1) * slot - size, from, size);
    }
    return result;
}
static inline vi vi_load_sparse_u8(const char *from, uint64_t mask) {
    return vec_load_sparse(from, mask, 1, 1);
}
/* A line of the type that floats are multiplied as: 32 values, or 16 widened. */
static inline vi vi_load_sparse_bf16(const char *from, uint32_t mask) {
    return vec_load_sparse(from, mask, 2, HAS_BF16 ? 2 : 4);
}

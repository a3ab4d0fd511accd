/* Makes each vector wrapper report, to the tile model's observer, the line that called it and what
 * vec_avx512.h issues for it. An instruction of several micro-operations is reported as those.
 * Include vec.h, not this. */
#pragma once

#include <amx/model.h>

/* In vec_trace.c: out of line, to keep the callers small. Vectors go by their numbers. */
uint32_t amx_trace_vector(amx_site site, amx_vector_class kind, uint32_t a, uint32_t b, uint32_t c);
uint32_t amx_trace_load(amx_site site, const void *from, size_t bytes);
void amx_trace_store(amx_site site, const void *to, size_t bytes, uint32_t value);
void amx_trace_prefetch(amx_site site, const void *address, int level);

/* GIVE returns a wrapper's vector, and TELL its scalar: `usual` steers a dry run the common way. */
#if defined(AMX_BACKEND_DRY)
extern _Thread_local bool amx_trace_within_exp2;
#define N(v) ((v).number)
#define GIVE(type, value, issued)                                                                  \
    return (type) { issued }
#define TELL(value, usual, issued) return amx_trace_scalar = (issued), usual
#define DO(call) (void)0
#define PROPOSED(name) amx_dry_has(AMX_PROPOSE_##name)
#define WITHIN_EXP2(now) (amx_trace_within_exp2 = (now))
#define IS_WITHIN_EXP2 amx_trace_within_exp2
#else
#define N(v) 0U
#define GIVE(type, value, issued) return (void)(issued), value
#define TELL(value, usual, issued) return (void)(issued), value
#define DO(call) call
#define PROPOSED(name) false
#define WITHIN_EXP2(now) (void)0
#define IS_WITHIN_EXP2 false
#endif

#define IGNORED __attribute__((unused)) /* by a dry run */
#define OP3(kind, a, b, c) amx_trace_vector(at, AMX_VECTOR_##kind, a, b, c)
#define OP2(kind, a, b) OP3(kind, a, b, 0)
#define OP(kind, a) OP3(kind, a, 0, 0)
#define LOAD(from, bytes) amx_trace_load(at, from, bytes)
#define STORE(to, bytes, value) amx_trace_store(at, to, bytes, value)
#define NARROW(v) OP(SHUFFLE, OP(FLOAT, N(v)))                         /* VCVTNEPS2BF16 */
#define NARROW2(a, b) OP(SHUFFLE, OP(SHUFFLE, OP2(FLOAT, N(a), N(b)))) /* VCVTNE2PS2BF16 */

#define TRACED(type, name, ...) static inline type traced_##name(amx_site at, __VA_ARGS__)
#define BINARY(type, name, kind)                                                                   \
    TRACED(type, name, type a, type b) { GIVE(type, name(a, b), OP2(kind, N(a), N(b))); }

/* Memory. */

TRACED(vi, vi_load_bytes, const void *from, size_t bytes) {
    GIVE(vi, vi_load_bytes(from, bytes), LOAD(from, bytes));
}
TRACED(void, vi_store_bytes, void *to, vi v, size_t bytes) {
    STORE(to, bytes, N(v));
    DO(vi_store_bytes(to, v, bytes));
}
TRACED(vi, vi_broadcast, const void *from) { GIVE(vi, vi_broadcast(from), LOAD(from, 4)); }
TRACED(vi, vi_load_u16, const uint16_t *from, size_t n) {
    GIVE(vi, vi_load_u16(from, n), OP(SHUFFLE, LOAD(from, 2 * n)));
}
TRACED(vi, vi_load_u8, const uint8_t *from, size_t n) {
    GIVE(vi, vi_load_u8(from, n), OP(SHUFFLE, LOAD(from, n)));
}
TRACED(vi, vi_load_u4, const uint8_t *from, size_t n) {
    GIVE(vi, vi_load_u4(from, n), OP(LOGIC, OP(SHIFT, OP(SHUFFLE, LOAD(from, (n + 1) / 2)))));
}
TRACED(void, vi_store_u8, uint8_t *to, vi v, size_t n) {
    STORE(to, n, OP(SHUFFLE, OP(SHUFFLE, N(v))));
    DO(vi_store_u8(to, v, n));
}
TRACED(void, vf_store_bf16, amx_bf16 *to, vf v, size_t n) {
    STORE(to, 2 * n, NARROW(v));
    DO(vf_store_bf16(to, v, n));
}

/* With one layout for all tiles, a token's part of the KV cache is a plain row. */
TRACED(void, vf_store_bf16_spaced, amx_bf16 *to, vf v) {
    const uint32_t narrow = NARROW(v);
    STORE(to, LINE - 2, PROPOSED(ONE_LAYOUT) ? narrow : OP(LOGIC, OP(SHIFT, OP(SHUFFLE, narrow))));
    DO(vf_store_bf16_spaced(to, v));
}
TRACED(void, vf_store_bf16_down, amx_bf16 *to, vf v) {
    const uint32_t narrow = NARROW(v);
    if (PROPOSED(ONE_LAYOUT)) {
        STORE(to + (uintptr_t)to / 4 % 8 * (LINE / 2), 4, narrow);
        return;
    }
    for (size_t pair = 0; pair < LANES / 2; pair++) {
        STORE(to + pair * (LINE / 2), 4, OP(SHUFFLE, narrow));
    }
    DO(vf_store_bf16_down(to, v));
}

/* Integers. */

BINARY(vi, vi_and, LOGIC)
BINARY(vi, vi_or, LOGIC)
BINARY(vi, vi_xor, LOGIC)
BINARY(vi, vi_add, LOGIC)
BINARY(vi, vi_sub, LOGIC)
TRACED(vi, vi_mul, vi a, vi b) { GIVE(vi, vi_mul(a, b), OP(FLOAT, OP2(FLOAT, N(a), N(b)))); }
TRACED(vi, vi_shl, vi a, IGNORED int bits) { GIVE(vi, vi_shl(a, bits), OP(SHIFT, N(a))); }
TRACED(vi, vi_shr, vi a, IGNORED int bits) { GIVE(vi, vi_shr(a, bits), OP(SHIFT, N(a))); }
TRACED(vf, vf_from_int, vi a) { GIVE(vf, vf_from_int(a), OP(FLOAT, N(a))); }
TRACED(vi, vf_to_int, vf a) { GIVE(vi, vf_to_int(a), OP(FLOAT, N(a))); }

/* Floats. An exp2 unit does all from vf_fraction to vf_scale in one instruction. */

BINARY(vf, vf_add, FLOAT)
BINARY(vf, vf_sub, FLOAT)
BINARY(vf, vf_mul, FLOAT)
BINARY(vf, vf_max, FLOAT)
BINARY(vf, vf_min, FLOAT)
TRACED(vf, vf_fma, vf a, vf b, vf c) {
    GIVE(vf, vf_fma(a, b, c), IS_WITHIN_EXP2 ? 0 : OP3(FLOAT, N(a), N(b), N(c)));
}
TRACED(vf, vf_fraction, vf x) {
    WITHIN_EXP2(PROPOSED(EXP2));
    GIVE(vf, vf_fraction(x), IS_WITHIN_EXP2 ? 0 : OP(FLOAT, N(x)));
}
TRACED(vf, vf_scale, vf p, vf x) {
    WITHIN_EXP2(false);
    GIVE(vf, vf_scale(p, x), PROPOSED(EXP2) ? OP(EXP2, N(x)) : OP2(FLOAT, N(p), N(x)));
}
TRACED(vf, vf_reciprocal, vf a) {
    const uint32_t low = OP(SHIFT, N(a)); /* VRCP14PS takes a half at a time */
    const uint32_t estimate = OP2(LOGIC, low, OP(SHIFT, N(a)));
    GIVE(vf, vf_reciprocal(a), OP2(FLOAT, estimate, OP2(FLOAT, N(a), estimate)));
}
TRACED(vf, vf_if_less, vf a, vf b, vf then, vf otherwise) {
    GIVE(vf, vf_if_less(a, b, then, otherwise),
         OP3(LOGIC, OP2(SHUFFLE, N(a), N(b)), N(then), N(otherwise)));
}
TRACED(bool, vf_all_less, vf a, vf b) {
    OP(SHIFT, OP2(SHUFFLE, N(a), N(b))); /* a branch follows, and nothing waits for that */
    TELL(vf_all_less(a, b), true, 0U);
}
TRACED(vf, vf_keep, vf v, IGNORED size_t first, IGNORED size_t end, vf fill) {
    GIVE(vf, vf_keep(v, first, end, fill), OP3(LOGIC, OP(SHUFFLE, 0), N(v), N(fill)));
}
TRACED(vf, vf_lookup, vf table, vi index) {
    GIVE(vf, vf_lookup(table, index), OP2(SHUFFLE, N(table), N(index)));
}

/* Four halvings; then every caller does scalar arithmetic on the result, and broadcasts it. */
TRACED(uint32_t, fold, uint32_t v) {
    for (size_t width = LANES / 2; width > 0; width /= 2) {
        v = OP2(FLOAT, v, OP(SHUFFLE, v));
    }
    return OP(SHUFFLE, OP(FLOAT, v));
}
TRACED(float, vf_sum, vf v) { TELL(vf_sum(v), 1.0F, traced_fold(at, N(v))); }
TRACED(float, vf_largest, vf v) { TELL(vf_largest(v), 1.0F, traced_fold(at, N(v))); }
TRACED(float, vf_first, vf v) {
    (void)at;
    TELL(vf_first(v), 1.0F, N(v));
}

/* BF16 and 8-bit products, and 4-bit codes. */

TRACED(vf, vf_round_bf16, vf v) { GIVE(vf, vf_round_bf16(v), OP(SHIFT, OP(SHUFFLE, NARROW(v)))); }
TRACED(vi, vf_join_bf16, vf low, vf high) { GIVE(vi, vf_join_bf16(low, high), NARROW2(low, high)); }
TRACED(vi, vf_pair_bf16, vf even, vf odd) {
    GIVE(vi, vf_pair_bf16(even, odd), OP(SHUFFLE, NARROW2(even, odd)));
}
TRACED(vi, vi_add_to_nonzero, vi a, vi b) {
    GIVE(vi, vi_add_to_nonzero(a, b), OP3(LOGIC, OP(SHUFFLE, N(a)), N(a), N(b)));
}
TRACED(vf, vf_dot_bf16, vf sum, vi a, vi b) {
    GIVE(vf, vf_dot_bf16(sum, a, b), OP3(DOT_BF16, N(sum), N(a), N(b)));
}
TRACED(vi, vi_dot_u8, vi sum, vi a, vi b) {
    GIVE(vi, vi_dot_u8(sum, a, b), OP3(DOT_INT8, N(sum), N(a), N(b)));
}
TRACED(vi, vi_expand_codes, vi line, int pair, IGNORED vec_code_table table) {
    GIVE(vi, vi_expand_codes(line, pair, table),
         OP(SHUFFLE, pair != 0 ? OP(SHIFT, N(line)) : N(line)));
}

/* Other small types, and sparse loads. */

TRACED(vi, vi_load_s8, const void *from, size_t n) {
    GIVE(vi, vi_load_s8(from, n), OP(SHUFFLE, LOAD(from, n)));
}
TRACED(vf, vf_load_f16, const uint16_t *from, size_t n) {
    GIVE(vf, vf_load_f16(from, n), OP(FLOAT, LOAD(from, 2 * n)));
}
TRACED(vf, vf_load_e4m3, const uint8_t *from, size_t n) {
    GIVE(vf, vf_load_e4m3(from, n),
         OP(FLOAT, OP(SHUFFLE, OP(LOGIC, OP(SHIFT, OP(SHUFFLE, LOAD(from, n)))))));
}
TRACED(vi, vf_join_f16, vf low, vf high) {
    const uint32_t first = NARROW(low);
    GIVE(vi, vf_join_f16(low, high), OP2(SHUFFLE, first, NARROW(high)));
}
/* Each of a line's two calls is charged one of the two look-ups that they share. */
TRACED(vi, vi_expand_e4m3, vi line, int second) {
    const uint32_t found = OP(LOGIC, OP(SHUFFLE, OP(SHUFFLE, N(line))));
    GIVE(vi, vi_expand_e4m3(line, second), OP(SHUFFLE, second ? OP(LOGIC, found) : found));
}
TRACED(vi, vi_load_sparse_u8, const char *from, IGNORED uint64_t mask) {
    GIVE(vi, vi_load_sparse_u8(from, mask), OP(SHUFFLE, OP(SHUFFLE, LOAD(from, LINE))));
}
TRACED(vi, vi_load_sparse_bf16, const char *from, IGNORED uint32_t mask) {
    GIVE(vi, vi_load_sparse_bf16(from, mask), OP(SHUFFLE, OP(SHUFFLE, LOAD(from, LINE))));
}

#undef N
#undef GIVE
#undef TELL
#undef DO
#undef OP
#undef OP2
#undef OP3
#undef LOAD
#undef STORE

#define VEC_SITE ((amx_site){__FILE__, __LINE__})
#define prefetch_l1(address) amx_trace_prefetch(VEC_SITE, address, 1)
#define prefetch_l2(address) amx_trace_prefetch(VEC_SITE, address, 2)
#define vi_load_bytes(...) traced_vi_load_bytes(VEC_SITE, __VA_ARGS__)
#define vi_store_bytes(...) traced_vi_store_bytes(VEC_SITE, __VA_ARGS__)
#define vi_broadcast(...) traced_vi_broadcast(VEC_SITE, __VA_ARGS__)
#define vi_load_u16(...) traced_vi_load_u16(VEC_SITE, __VA_ARGS__)
#define vi_load_u8(...) traced_vi_load_u8(VEC_SITE, __VA_ARGS__)
#define vi_load_u4(...) traced_vi_load_u4(VEC_SITE, __VA_ARGS__)
#define vi_store_u8(...) traced_vi_store_u8(VEC_SITE, __VA_ARGS__)
#define vf_store_bf16(...) traced_vf_store_bf16(VEC_SITE, __VA_ARGS__)
#define vf_store_bf16_spaced(...) traced_vf_store_bf16_spaced(VEC_SITE, __VA_ARGS__)
#define vf_store_bf16_down(...) traced_vf_store_bf16_down(VEC_SITE, __VA_ARGS__)
#define vi_and(...) traced_vi_and(VEC_SITE, __VA_ARGS__)
#define vi_or(...) traced_vi_or(VEC_SITE, __VA_ARGS__)
#define vi_xor(...) traced_vi_xor(VEC_SITE, __VA_ARGS__)
#define vi_add(...) traced_vi_add(VEC_SITE, __VA_ARGS__)
#define vi_sub(...) traced_vi_sub(VEC_SITE, __VA_ARGS__)
#define vi_mul(...) traced_vi_mul(VEC_SITE, __VA_ARGS__)
#define vi_shl(...) traced_vi_shl(VEC_SITE, __VA_ARGS__)
#define vi_shr(...) traced_vi_shr(VEC_SITE, __VA_ARGS__)
#define vf_from_int(...) traced_vf_from_int(VEC_SITE, __VA_ARGS__)
#define vf_to_int(...) traced_vf_to_int(VEC_SITE, __VA_ARGS__)
#define vf_add(...) traced_vf_add(VEC_SITE, __VA_ARGS__)
#define vf_sub(...) traced_vf_sub(VEC_SITE, __VA_ARGS__)
#define vf_mul(...) traced_vf_mul(VEC_SITE, __VA_ARGS__)
#define vf_max(...) traced_vf_max(VEC_SITE, __VA_ARGS__)
#define vf_min(...) traced_vf_min(VEC_SITE, __VA_ARGS__)
#define vf_fma(...) traced_vf_fma(VEC_SITE, __VA_ARGS__)
#define vf_fraction(...) traced_vf_fraction(VEC_SITE, __VA_ARGS__)
#define vf_scale(...) traced_vf_scale(VEC_SITE, __VA_ARGS__)
#define vf_reciprocal(...) traced_vf_reciprocal(VEC_SITE, __VA_ARGS__)
#define vf_if_less(...) traced_vf_if_less(VEC_SITE, __VA_ARGS__)
#define vf_all_less(...) traced_vf_all_less(VEC_SITE, __VA_ARGS__)
#define vf_keep(...) traced_vf_keep(VEC_SITE, __VA_ARGS__)
#define vf_lookup(...) traced_vf_lookup(VEC_SITE, __VA_ARGS__)
#define vf_sum(...) traced_vf_sum(VEC_SITE, __VA_ARGS__)
#define vf_largest(...) traced_vf_largest(VEC_SITE, __VA_ARGS__)
#define vf_first(...) traced_vf_first(VEC_SITE, __VA_ARGS__)
#define vf_round_bf16(...) traced_vf_round_bf16(VEC_SITE, __VA_ARGS__)
#define vf_join_bf16(...) traced_vf_join_bf16(VEC_SITE, __VA_ARGS__)
#define vf_pair_bf16(...) traced_vf_pair_bf16(VEC_SITE, __VA_ARGS__)
#define vi_add_to_nonzero(...) traced_vi_add_to_nonzero(VEC_SITE, __VA_ARGS__)
#define vf_dot_bf16(...) traced_vf_dot_bf16(VEC_SITE, __VA_ARGS__)
#define vi_dot_u8(...) traced_vi_dot_u8(VEC_SITE, __VA_ARGS__)
#define vi_expand_codes(...) traced_vi_expand_codes(VEC_SITE, __VA_ARGS__)
#define vi_load_s8(...) traced_vi_load_s8(VEC_SITE, __VA_ARGS__)
#define vf_load_f16(...) traced_vf_load_f16(VEC_SITE, __VA_ARGS__)
#define vf_load_e4m3(...) traced_vf_load_e4m3(VEC_SITE, __VA_ARGS__)
#define vf_join_f16(...) traced_vf_join_f16(VEC_SITE, __VA_ARGS__)
#define vi_expand_e4m3(...) traced_vi_expand_e4m3(VEC_SITE, __VA_ARGS__)
#define vi_load_sparse_u8(...) traced_vi_load_sparse_u8(VEC_SITE, __VA_ARGS__)
#define vi_load_sparse_bf16(...) traced_vi_load_sparse_bf16(VEC_SITE, __VA_ARGS__)

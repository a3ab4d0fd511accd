/* Makes each vector wrapper report, to the tile model's observer, the AVX-512 instructions that it
 * stands for and the line that called it. Include vec.h, not this. */
#pragma once

#include <amx/model.h>

/* In vec_trace.c: out of line, to keep the callers small. */
void amx_trace_vector(const char *file, int line, amx_vector_class kind, int count);
void *amx_trace_memory(const char *file, int line, amx_event_kind kind, const void *address,
                       size_t bytes);
void amx_trace_prefetch(const char *file, int line, const void *address, int level);

#define TRACE(kind, count) amx_trace_vector(__FILE__, __LINE__, AMX_VECTOR_##kind, count)
/* These give back the address, so that it is evaluated once. */
#define LOADS(from, bytes) amx_trace_memory(__FILE__, __LINE__, AMX_EVENT_VECTOR_LOAD, from, bytes)
#define STORES(to, bytes) amx_trace_memory(__FILE__, __LINE__, AMX_EVENT_VECTOR_STORE, to, bytes)

#define prefetch_l1(address) amx_trace_prefetch(__FILE__, __LINE__, address, 1)
#define prefetch_l2(address) amx_trace_prefetch(__FILE__, __LINE__, address, 2)

static inline amx_bf16 *vec_trace_down(const char *file, int line, amx_bf16 *to) {
    for (size_t pair = 0; pair < LANES / 2; pair++) {
        amx_trace_memory(file, line, AMX_EVENT_VECTOR_STORE, to + pair * (LINE / 2), 4);
    }
    return to;
}

#define vi_load_bytes(from, bytes) vi_load_bytes(LOADS(from, bytes), bytes)
#define vi_store_bytes(to, v, bytes) vi_store_bytes(STORES(to, bytes), v, bytes)
#define vi_broadcast(from) vi_broadcast(LOADS(from, 4))
#define vi_load_u16(from, n) (TRACE(SHUFFLE, 1), vi_load_u16(LOADS(from, (size_t)2 * (n)), n))
#define vi_load_u8(from, n) (TRACE(SHUFFLE, 1), vi_load_u8(LOADS(from, n), n))
#define vi_load_u4(from, n)                                                                        \
    (TRACE(SHUFFLE, 1), TRACE(SHIFT, 1), TRACE(LOGIC, 1), vi_load_u4(LOADS(from, ((n) + 1) / 2), n))
#define vi_store_u8(to, v, n) (TRACE(SHUFFLE, 2), vi_store_u8(STORES(to, n), v, n))
#define vf_store_bf16(to, v, n)                                                                    \
    (TRACE(FLOAT, 1), TRACE(SHUFFLE, 1), vf_store_bf16(STORES(to, (size_t)2 * (n)), v, n))
#define vf_store_bf16_spaced(to, v)                                                                \
    (TRACE(FLOAT, 1), TRACE(SHUFFLE, 2), vf_store_bf16_spaced(STORES(to, LINE - 2), v))
#define vf_store_bf16_down(to, v)                                                                  \
    (TRACE(FLOAT, 1), TRACE(SHUFFLE, 8),                                                           \
     vf_store_bf16_down(vec_trace_down(__FILE__, __LINE__, to), v))

#define vi_and(a, b) (TRACE(LOGIC, 1), vi_and(a, b))
#define vi_or(a, b) (TRACE(LOGIC, 1), vi_or(a, b))
#define vi_xor(a, b) (TRACE(LOGIC, 1), vi_xor(a, b))
#define vi_add(a, b) (TRACE(LOGIC, 1), vi_add(a, b))
#define vi_sub(a, b) (TRACE(LOGIC, 1), vi_sub(a, b))
#define vi_mul(a, b) (TRACE(FLOAT, 2), vi_mul(a, b))
#define vi_shl(a, bits) (TRACE(SHIFT, 1), vi_shl(a, bits))
#define vi_shr(a, bits) (TRACE(SHIFT, 1), vi_shr(a, bits))
#define vf_from_int(a) (TRACE(FLOAT, 1), vf_from_int(a))
#define vf_to_int(a) (TRACE(FLOAT, 1), vf_to_int(a))

#define vf_add(a, b) (TRACE(FLOAT, 1), vf_add(a, b))
#define vf_sub(a, b) (TRACE(FLOAT, 1), vf_sub(a, b))
#define vf_mul(a, b) (TRACE(FLOAT, 1), vf_mul(a, b))
#define vf_fma(a, b, c) (TRACE(FLOAT, 1), vf_fma(a, b, c))
#define vf_max(a, b) (TRACE(FLOAT, 1), vf_max(a, b))
#define vf_min(a, b) (TRACE(FLOAT, 1), vf_min(a, b))
#define vf_reciprocal(a) (TRACE(FLOAT, 5), vf_reciprocal(a))
#define vf_if_less(a, b, then, otherwise) (TRACE(LOGIC, 2), vf_if_less(a, b, then, otherwise))
#define vf_all_less(a, b) (TRACE(LOGIC, 2), vf_all_less(a, b))
#define vf_keep(v, first, end, fill) (TRACE(LOGIC, 2), vf_keep(v, first, end, fill))
#define vf_lookup(table, index) (TRACE(SHUFFLE, 1), vf_lookup(table, index))
#define vf_fraction(x) (TRACE(FLOAT, 1), vf_fraction(x))
#define vf_scale(p, x) (TRACE(FLOAT, 1), vf_scale(p, x))
#define vf_sum(v) (TRACE(SHUFFLE, 4), TRACE(FLOAT, 4), vf_sum(v))
#define vf_largest(v) (TRACE(SHUFFLE, 4), TRACE(FLOAT, 4), vf_largest(v))

#define vf_round_bf16(v) (TRACE(FLOAT, 1), TRACE(SHUFFLE, 2), TRACE(SHIFT, 1), vf_round_bf16(v))
#define vf_join_bf16(low, high) (TRACE(FLOAT, 1), TRACE(SHUFFLE, 2), vf_join_bf16(low, high))
#define vf_pair_bf16(even, odd) (TRACE(FLOAT, 1), TRACE(SHUFFLE, 3), vf_pair_bf16(even, odd))
#define vi_add_to_nonzero(a, b) (TRACE(LOGIC, 2), vi_add_to_nonzero(a, b))
#define vf_dot_bf16(sum, a, b) (TRACE(DOT_BF16, 1), vf_dot_bf16(sum, a, b))
#define vi_dot_u8(sum, a, b) (TRACE(DOT_INT8, 1), vi_dot_u8(sum, a, b))
#define vi_expand_codes(line, pair, table)                                                         \
    (TRACE(SHIFT, (pair) != 0), TRACE(SHUFFLE, 1), vi_expand_codes(line, pair, table))

/* A dry engine's vectors: each is only the number of the event that made it. These are the wrappers
 * that issue nothing; vec_trace.h has the others. Include vec.h, not this. */
#pragma once

#include "isa/observer.h"

#include <amx/engine.h>

typedef struct {
    uint32_t number;
} vf;
typedef struct {
    uint32_t number;
} vi;
typedef vi vec_code_table;

/* The latest scalar that came out of a vector. A broadcast of a variable is taken to wait for it.
 */
extern _Thread_local uint32_t amx_trace_scalar;

static inline vf vec_set(float value, bool constant) {
    (void)value;
    return (vf){constant ? 0 : amx_trace_scalar};
}
#define vf_set(value) vec_set(value, __builtin_constant_p(value))

static inline vi vi_set(int32_t value) {
    (void)value;
    return (vi){0};
}
static inline vi vf_bits(vf v) { return (vi){v.number}; }
static inline vf vf_from_bits(vi v) { return (vf){v.number}; }

static inline vec_code_table vec_code_table_load(const amx_bf16 values[16]) {
    (void)values;
    return vi_set(0);
}
static inline void vec_place_codes(const uint8_t *line, size_t column, uint32_t codes) {
    (void)line, (void)column, (void)codes;
}

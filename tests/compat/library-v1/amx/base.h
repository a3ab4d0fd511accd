/* Errors, element types, memory and thread teams: what every other header builds on.
 *
 * Throughout the library, strides count elements, and a struct field left zero takes its default.
 * Leave every `reserved` zero: later versions take new fields from it. No call prints or exits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define AMX_VERSION "0.1.0"

#ifdef __cplusplus
#define AMX_BEGIN_DECLS extern "C" {
#define AMX_END_DECLS }
#else
#define AMX_BEGIN_DECLS
#define AMX_END_DECLS
#endif

AMX_BEGIN_DECLS

typedef enum {
    AMX_OK,
    AMX_ERROR_ARGUMENT,    /* the caller's mistake */
    AMX_ERROR_SIZE,        /* a size overflows */
    AMX_ERROR_MEMORY,      /* the allocator refused */
    AMX_ERROR_UNSUPPORTED, /* this CPU, or the chosen kernel, cannot do it */
} amx_status;

/* One line with the cause of this thread's latest failure. */
const char *amx_last_error(void);

typedef enum {
    AMX_BF16,
    AMX_F32,
    AMX_U8,
    AMX_U7, /* bytes that the caller promises are below 128: faster than AMX_U8 without VNNI */
    AMX_S8,
    AMX_S32,
    AMX_F16, /* IEEE half precision: what AMX-FP16 multiplies. No call takes rows of it */
} amx_type;

size_t amx_type_size(amx_type type);
const char *amx_type_name(amx_type type);

typedef uint16_t amx_bf16;

static inline float amx_bf16_to_float(amx_bf16 value) {
    uint32_t bits = (uint32_t)value << 16;
    float result;
    memcpy(&result, &bits, sizeof result);
    return result;
}

/* Rounds to nearest even. A NaN stays one. */
static inline amx_bf16 amx_bf16_from_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if ((bits & 0x7fffffffU) > 0x7f800000U) {
        return (amx_bf16)((bits >> 16) | 0x40U);
    }
    return (amx_bf16)((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}

/* Where weights, caches and scratch come from, so that a caller can choose pages and NUMA nodes.
 * `allocate` returns 64-byte-aligned memory or NULL. Both left NULL: aligned_alloc and free. */
typedef struct {
    void *(*allocate)(void *context, size_t bytes);
    void (*release)(void *context, void *memory, size_t bytes);
    void *context;
} amx_allocator;

/* A stretch of memory that an object owns, for callers that flush or prefetch it. */
typedef struct {
    const void *data;
    size_t bytes;
} amx_region;

/* One thread's place among the threads that run an operator together.
 *
 * Given NULL for its team, an operator opens its own OpenMP region. Inside a region of your own,
 * every thread makes the same call with its own index; `count` is at most the engine's threads.
 * Such a call does not wait for the others at its end: call amx_team_barrier before its output is
 * read, or the same plan is run again. */
typedef struct {
    int index;
    int count;
    void (*barrier)(void *context); /* NULL: the enclosing OpenMP region's barrier */
    void *context;
} amx_team;

void amx_team_barrier(const amx_team *team);

AMX_END_DECLS

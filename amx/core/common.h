/* Small things that the whole library uses: errors and checked arithmetic. */
#pragma once

#include <amx/base.h>

/* Records the message for amx_last_error. */
void amx_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define amx_fail(status, ...) (amx_set_error(__VA_ARGS__), status)
#define amx_refuse(...) amx_fail(AMX_ERROR_ARGUMENT, __VA_ARGS__)

/* Returns from the caller if `call` fails. */
#define AMX_TRY(call)                                                                              \
    do {                                                                                           \
        amx_status tried = (call);                                                                 \
        if (tried != AMX_OK) {                                                                     \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t or_else(size_t value, size_t otherwise) { return value ? value : otherwise; }
/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): plans have no empty shapes */
static inline size_t divide_up(size_t a, size_t b) { return a / b + (a % b != 0); }
static inline size_t round_up(size_t a, size_t b) { return divide_up(a, b) * b; }

/* Where part `index` starts when `total` is cut into `parts` that differ by one at most. */
static inline size_t part_start(size_t total, size_t parts, size_t index) {
    return total / parts * index + total % parts * index / parts;
}

/* Sums and products that stick at SIZE_MAX, which amx_allocate refuses. */
static inline size_t checked_add(size_t a, size_t b) {
    size_t sum;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}
static inline size_t checked_mul(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

/* No array passes the 57 bits of an address, so sizes within this can be padded with no check. */
#define AMX_MAX_BYTES ((size_t)1 << 56)

/* Refuses a public struct with a field that only a later version knows. */
#define CHECK_RESERVED(given) amx_check_reserved((given)->reserved, COUNT_OF((given)->reserved))
amx_status amx_check_reserved(const size_t *reserved, size_t count);

/* Checks that a matrix is not empty, that its stride holds a row, and that it can be addressed. */
amx_status amx_check_extent(const char *name, size_t rows, size_t columns, size_t stride);

static inline bool amx_is_float(amx_type type) { return type == AMX_BF16 || type == AMX_F32; }
static inline bool amx_is_byte(amx_type type) {
    return type == AMX_U8 || type == AMX_U7 || type == AMX_S8;
}

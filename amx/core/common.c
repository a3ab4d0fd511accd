#include "core/common.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char last_error[320];

void amx_set_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it loses track of va_start */
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
}

const char *amx_last_error(void) { return last_error; }

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [AMX_BF16] = {"bf16", 2}, [AMX_F32] = {"f32", 4}, [AMX_U8] = {"u8", 1},   [AMX_U7] = {"u7", 1},
    [AMX_S8] = {"s8", 1},     [AMX_S32] = {"s32", 4}, [AMX_F16] = {"f16", 2},
};

size_t amx_type_size(amx_type type) {
    return (size_t)type < COUNT_OF(types) ? types[type].size : 0;
}

const char *amx_type_name(amx_type type) {
    return (size_t)type < COUNT_OF(types) ? types[type].name : "unknown";
}

amx_status amx_check_reserved(const size_t *reserved, size_t count) {
    size_t any = 0;
    while (count-- > 0) {
        any |= reserved[count];
    }
    return any ? amx_refuse("a reserved field is set, which needs a later version of the library")
               : AMX_OK;
}

amx_status amx_check_extent(const char *name, size_t rows, size_t columns, size_t stride) {
    if (rows == 0 || columns == 0) {
        return amx_refuse("%s: %zu by %zu is empty", name, rows, columns);
    }
    if (stride != 0 && stride < columns) {
        return amx_refuse("%s: a stride of %zu is less than its %zu columns", name, stride,
                          columns);
    }
    if (checked_mul(rows, or_else(stride, columns)) > AMX_MAX_BYTES / 256) {
        return amx_fail(AMX_ERROR_SIZE, "%s: %zu rows of %zu are too many to address", name, rows,
                        or_else(stride, columns));
    }
    return AMX_OK;
}

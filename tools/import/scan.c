/* What the importers share. */
#include "tools/import/importer.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void field_keep(char *field, size_t size, const char *from, size_t length) {
    size_t i = 0;
    for (; i < length && i + 1 < size && from[i]; i++) {
        field[i] = (char)(from[i] >= ' ' && from[i] <= '~' ? from[i] : '?');
    }
    field[i] = '\0';
}

static size_t digits_at(const char *at) {
    size_t count = 0;
    while (isdigit((unsigned char)at[count])) {
        count++;
    }
    return count;
}

double scan_time(const char **at) {
    const char *from = *at;
    size_t length = digits_at(from);
    const size_t point = length;
    if ((from[point] == '.' || from[point] == ',') && digits_at(from + point + 1)) {
        length += 1 + digits_at(from + point + 1);
    }
    if (length && (from[length] == 'e' || from[length] == 'E')) {
        const size_t sign = from[length + 1] == '-' || from[length + 1] == '+';
        const size_t exponent = digits_at(from + length + 1 + sign);
        length += exponent ? 1 + sign + exponent : 0;
    }
    char number[48] = "";
    if (!length || length >= sizeof number) {
        return NAN;
    }
    memcpy(number, from, length);
    if (number[point] == ',') {
        number[point] = '.';
    }
    *at += length;
    /* No call takes years: that is a time stamp, which a tear has put here. */
    const double value = strtod(number, NULL);
    return value < 1e11 ? value : NAN;
}

uint64_t scan_count(const char **at) {
    const size_t length = digits_at(*at);
    uint64_t value = 0;
    for (size_t i = 0; i < length && length <= 18; i++) {
        value = 10 * value + (uint64_t)((*at)[i] - '0');
    }
    *at += length;
    return value;
}

int threads_from(uint64_t count) { return count <= 1 << 16 ? (int)count : 0; }

work_unit unit_in_name(const char *impl) {
    if (strstr(impl, "amx") || strstr(impl, "_am...")) {
        return RAN_AMX;
    }
    if (strncmp(impl, "ref", 3) == 0 || strstr(impl, ":ref")) {
        return RAN_REFERENCE;
    }
    static const char *const marks[] = {"avx", "sse", "jit", "gemm", "brg", "mlas", "acl"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (strstr(impl, marks[i])) {
            return RAN_VECTORS;
        }
    }
    return RAN_UNTOLD;
}

#pragma once

#include "tools/timing/machine.h"

#include <stdarg.h>
#include <stdio.h>

/* For `return timing_fail(why, ...)`. What a user wrote cannot break the message's line. */
__attribute__((format(printf, 2, 3))) static inline bool timing_fail(timing_fault *why,
                                                                     const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why->message, sizeof why->message, format, arguments);
    va_end(arguments);
    for (char *at = why->message; *at != '\0'; at++) {
        *at = (unsigned char)*at < ' ' || *at == 0x7f ? '?' : *at;
    }
    return false;
}

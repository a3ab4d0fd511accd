/* CMocka, and the assertions that it lacks. */
#pragma once

#include "tools/report/text.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **unused __attribute__((unused)))

/* Within a millionth of the expected value. */
#define assert_close(actual, expected)                                                             \
    do {                                                                                           \
        const double actual_ = (actual), expected_ = (expected);                                   \
        if (!(fabs(actual_ - expected_) <= 1e-6 * fabs(expected_))) {                              \
            fail_msg("%s is %.10g, not %.10g", #actual, actual_, expected_);                       \
        }                                                                                          \
    } while (0)

#define assert_contains(whole, part)                                                               \
    do {                                                                                           \
        if (!strstr(whole, part)) {                                                                \
            fail_msg("\"%s\" lacks \"%s\"", whole, part);                                          \
        }                                                                                          \
    } while (0)

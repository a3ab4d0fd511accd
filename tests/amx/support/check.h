/* Assertions that say which case failed, and what the environment asks of the tests:
 *
 *   AMX_MFU_EMULATED      the CPU is emulated: run few and small cases, on AMX and AVX-512 only
 *   AMX_MFU_TEST_SEED     other random cases
 *   AMX_MFU_TEST_REPEAT   this many times as many
 *   AMX_MFU_TEST_ENGINE   only the engines whose label holds this text
 *   AMX_MFU_TEST_SLOW     also the cases that take many seconds */
#pragma once

#include <amx/amx.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

bool is_emulated(void);
/* The first on a real CPU, the second on an emulated one. */
size_t native_or_emulated(size_t native, size_t emulated);
size_t number_from_environment(const char *name, size_t otherwise);

/* Seeds the random data from the name and number, and starts the description that a failure, a
 * crash or a hang prints. */
void begin_case(const char *name, size_t number);
void describe(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void require_status_at(const char *file, int line, const char *call, amx_status got,
                       amx_status expected);

#define fail_case(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define require(condition) ((condition) ? (void)0 : fail_case("not true: %s", #condition))
/* A failure must also leave one line in amx_last_error. */
#define require_status(call, expected) require_status_at(__FILE__, __LINE__, #call, call, expected)
#define require_ok(call) require_status(call, AMX_OK)

/* Defines a CMocka test that has no state. */
#define TEST(name) static void name(void **state __attribute__((unused)))

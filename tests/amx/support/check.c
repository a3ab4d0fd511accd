#include "check.h"
#include "random.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Far beyond any case, so that a deadlock names its case. */
enum { HUNG_SECONDS = 200 };

static char description[1024];

bool is_emulated(void) { return getenv("AMX_MFU_EMULATED") != NULL; }

size_t native_or_emulated(size_t native, size_t emulated) {
    return is_emulated() ? emulated : native;
}

size_t number_from_environment(const char *name, size_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : otherwise;
}

/* CMocka's own handler jumps back to the main thread's stack, from whichever thread crashed. */
static void report_crash(int number) {
    const char *heading = number == SIGALRM ? "\nHung in " : "\nCrashed in ";
    (void)!write(STDERR_FILENO, heading, strlen(heading));
    (void)!write(STDERR_FILENO, description, strlen(description));
    (void)!write(STDERR_FILENO, "\n", 1);
    raise(number); /* the handler is gone by now, so this ends the process */
}

void begin_case(const char *name, size_t number) {
    const size_t seed = number_from_environment("AMX_MFU_TEST_SEED", 1);
    uint64_t mixed = seed;
    for (const char *letter = name; *letter; letter++) {
        mixed = mixed * 1000003 + (unsigned char)*letter;
    }
    random_seed(mixed * 1000003 + number);
    snprintf(description, sizeof description, "%s, case %zu of seed %zu:", name, number, seed);

    const struct sigaction action = {.sa_handler = report_crash, .sa_flags = SA_RESETHAND};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGFPE, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    alarm(HUNG_SECONDS);
}

void describe(const char *format, ...) {
    char text[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const size_t used = strlen(description);
    snprintf(description + used, sizeof description - used, " %s", text);
}

void fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\n    in %s\n", description);
    va_end(arguments);
    fail();
    abort();
}

void require_status_at(const char *file, int line, const char *call, amx_status got,
                       amx_status expected) {
    const char *cause = got == AMX_OK ? "no error" : amx_last_error();
    if (got != expected) {
        fail_at(file, line, "%s gave status %d (%s), not %d", call, got, cause, expected);
    }
    if (!cause[0] || strchr(cause, '\n')) {
        fail_at(file, line, "%s failed without one line of cause: \"%s\"", call, cause);
    }
}

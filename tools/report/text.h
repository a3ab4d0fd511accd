/* Growing strings and arrays, short labels, and one-line faults. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For bookkeeping, which is small: these end the program when memory runs out. */
__attribute__((returns_nonnull)) void *must(void *memory);
__attribute__((returns_nonnull)) void *must_allocate(size_t count, size_t size); /* zeroed */
/* Makes room for one more in an array of `count` items that only this call has sized. */
__attribute__((returns_nonnull)) void *must_grow(void *items, size_t count, size_t size);

/* Starts as {0}. */
typedef struct {
    char *data;
    size_t length;
} text;

PRINTF_LIKE(2) void text_add(text *out, const char *format, ...);
/* Adds `separator` first, unless the text is empty. */
PRINTF_LIKE(3) void text_item(text *out, const char *separator, const char *format, ...);
/* Adds each item of a list with the same separator, unless it is there already. */
void text_items_once(text *out, const char *separator, const char *items);
/* Adds one word of a shell command, quoted if need be. */
void text_add_word(text *out, const char *word);
/* Turns control codes, which could steer a terminal, into spaces. */
void text_defuse(text *out);
/* No fewer than the values in some JSON. json-c spends up to 800 bytes on each. */
size_t json_values_in(const char *json, size_t length);
const char *text_of(const text *in);
void text_free(text *out);

/* A short string that is returned by value. A longer one is cut. */
typedef struct {
    char text[128];
} label;

PRINTF_LIKE(1) label label_of(const char *format, ...);
label label_bytes(double bytes);
label label_seconds(double seconds);
/* "1 core", "2 cores". */
label label_count(long long count, const char *noun);

/* Why a call failed: one line, fit to show to the user. */
typedef struct {
    char message[1024];
} fault;

PRINTF_LIKE(2) void fault_set(fault *why, const char *format, ...);
/* For `return refuse(why, ...)`. */
#define refuse(why, ...) (fault_set(why, __VA_ARGS__), false)

/* A line on standard error. */
PRINTF_LIKE(1) void say(const char *format, ...);

#include "tools/report/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *must(void *memory) {
    if (!memory) {
        say("out of memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *must_allocate(size_t count, size_t size) { return must(calloc(count ? count : 1, size)); }

void *must_grow(void *items, size_t count, size_t size) {
    /* The capacity is the next power of two, so it need not be stored. */
    const bool full = (count & (count - 1)) == 0;
    return full ? must(reallocarray(items, count ? 2 * count : 1, size)) : items;
}

static void add_formatted(text *out, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length >= 0) {
        out->data = must(realloc(out->data, out->length + (size_t)length + 1));
        vsnprintf(out->data + out->length, (size_t)length + 1, format, arguments);
        out->length += (size_t)length;
    }
}

void text_add(text *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_formatted(out, format, arguments);
    va_end(arguments);
}

void text_item(text *out, const char *separator, const char *format, ...) {
    if (out->length) {
        text_add(out, "%s", separator);
    }
    va_list arguments;
    va_start(arguments, format);
    add_formatted(out, format, arguments);
    va_end(arguments);
}

void text_items_once(text *out, const char *separator, const char *items) {
    while (*items) {
        const char *end = strstr(items, separator);
        const int length = (int)(end ? (size_t)(end - items) : strlen(items));
        text all = {0}, wanted = {0};
        text_add(&all, "%s%s%s", separator, text_of(out), separator);
        text_add(&wanted, "%s%.*s%s", separator, length, items, separator);
        if (length && !strstr(text_of(&all), text_of(&wanted))) {
            text_item(out, separator, "%.*s", length, items);
        }
        text_free(&all);
        text_free(&wanted);
        items += length + (end ? strlen(separator) : 0);
    }
}

void text_add_word(text *out, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=.,:/@%";
    if (*word && word[strspn(word, plain)] == '\0') {
        text_item(out, " ", "%s", word);
        return;
    }
    text_item(out, " ", "'");
    for (; *word; word++) {
        if (*word == '\'') {
            text_add(out, "'\\''");
        } else {
            text_add(out, "%c", *word);
        }
    }
    text_add(out, "'");
}

void text_defuse(text *out) {
    unsigned char *at = (unsigned char *)out->data;
    for (size_t i = 0; i < out->length; i++) {
        if (at[i] == 0xc2 && at[i + 1] >= 0x80 && at[i + 1] < 0xa0) {
            at[i] = at[i + 1] = ' ';
        } else if (at[i] < ' ' || at[i] == 0x7f) {
            at[i] = ' ';
        }
    }
}

const char *text_of(const text *in) { return in->data ? in->data : ""; }

void text_free(text *out) {
    free(out->data);
    *out = (text){0};
}

label label_of(const char *format, ...) {
    label result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

/* Three significant digits, with no exponent. */
static int decimals_for(double value) { return value < 9.995 ? 2 : value < 99.95 ? 1 : 0; }

label label_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++) {
        bytes /= 1024;
    }
    const bool whole = bytes == floor(bytes);
    return label_of("%.*f %s", whole ? 0 : decimals_for(bytes), bytes, units[unit]);
}

label label_seconds(double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; seconds < 0.9995 && unit + 1 < COUNT_OF(units); unit++) {
        seconds *= 1000;
    }
    return label_of("%.*f %s", decimals_for(seconds), seconds, units[unit]);
}

label label_count(long long count, const char *noun) {
    return label_of("%lld %s%s", count, noun, count == 1 ? "" : "s");
}

void fault_set(fault *why, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why->message, sizeof why->message, format, arguments);
    va_end(arguments);
    /* The user's own words may hold line breaks or terminal escapes. */
    for (char *at = why->message; *at; at++) {
        if ((unsigned char)*at < ' ') {
            *at = '?';
        }
    }
}

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("amx-mfu: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

size_t json_values_in(const char *json, size_t length) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        count += json[i] == ',' || json[i] == '[' || json[i] == '{';
    }
    return count;
}

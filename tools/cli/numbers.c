#include "tools/cli/numbers.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

void numbers_add(numbers *list, long long value) {
    list->values = must_grow(list->values, list->count, sizeof value);
    list->values[list->count++] = value;
}

bool numbers_has(const numbers *list, long long value) {
    for (size_t i = 0; i < list->count; i++) {
        if (list->values[i] == value) {
            return true;
        }
    }
    return false;
}

void numbers_free(numbers *list) {
    free(list->values);
    *list = (numbers){0};
}

typedef struct {
    long long first, last, step;
    bool multiplies, overflows;
} range;

static bool read_number(const char **at, long long *value, bool *overflows) {
    if (!isdigit((unsigned char)(*at)[**at == '-'])) {
        return false;
    }
    char *end;
    errno = 0;
    *value = strtoll(*at, &end, 10);
    *overflows |= errno == ERANGE;
    *at = end;
    return true;
}

static bool read_range(const char *at, const char *end, range *item) {
    *item = (range){.step = 1};
    if (!read_number(&at, &item->first, &item->overflows)) {
        return false;
    }
    item->last = item->first;
    if (*at != '-') {
        return at == end;
    }
    at++;
    if (!read_number(&at, &item->last, &item->overflows)) {
        return false;
    }
    if (*at != '+' && *at != '*') {
        return at == end;
    }
    item->multiplies = *at++ == '*';
    return read_number(&at, &item->step, &item->overflows) && at == end;
}

static bool advances(const range *item) {
    return item->first <= item->last &&
           (item->multiplies ? item->step > 1 && item->first > 0 : item->step > 0);
}

static bool next_value(const range *item, long long *value) {
    const bool overflows = item->multiplies ? __builtin_mul_overflow(*value, item->step, value)
                                            : __builtin_add_overflow(*value, item->step, value);
    return !overflows && *value <= item->last;
}

bool numbers_parse(const char *name, const char *words, long long lowest, long long highest,
                   numbers *list, fault *why) {
    size_t seen = 0;
    for (const char *at = words;; at++) {
        const size_t length = strcspn(at, ",");
        const int shown = length < 60 ? (int)length : 60;
        range item;
        if (!read_range(at, at + length, &item)) {
            return refuse(why,
                          "%s: cannot read '%.*s'; give whole numbers, or ranges such as 1-8, "
                          "64-256+64 or 64-4096*2",
                          name, shown, at);
        }
        if (item.overflows || item.first < lowest || item.last > highest) {
            return refuse(why, "%s: %.*s is out of range; choose from %lld to %lld", name, shown,
                          at, lowest, highest);
        }
        if (!advances(&item)) {
            return refuse(why,
                          "%s: the range %.*s never reaches its end; it must rise, by +1 or more "
                          "or by *2 or more",
                          name, shown, at);
        }
        long long value = item.first;
        do {
            /* Repeats count too, which bounds the work as well as the list. */
            if (++seen > MOST_NUMBERS) {
                return refuse(why, "%s: more than %d values; use a step, as in 64-4096*2", name,
                              MOST_NUMBERS);
            }
            if (!numbers_has(list, value)) {
                numbers_add(list, value);
            }
        } while (next_value(&item, &value));
        at += length;
        if (!*at) {
            return true;
        }
    }
}

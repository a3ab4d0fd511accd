/* Any text gives distinct numbers within the bounds, or one line that says why not. */
#include "tests/fuzz/fuzz.h"
#include "tools/cli/numbers.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

const char *const fuzz_pieces[] = {
    "0",
    "1",
    "2",
    "7",
    "64",
    "-",
    "-",
    ",",
    ",",
    "*",
    "+",
    " ",
    "\n",
    "x",
    "4294967296",
    "9223372036854775807",
    "9223372036854775808",
    NULL,
};
size_t fuzz_accepted;

static int ascending(const void *left, const void *right) {
    const long long a = *(const long long *)left, b = *(const long long *)right;
    return (a > b) - (a < b);
}

static void parse_within(const char *words, long long lowest, long long highest) {
    numbers list = {0};
    fault why = {""};
    if (numbers_parse("--m", words, lowest, highest, &list, &why)) {
        require(list.count >= 1 && list.count <= MOST_NUMBERS);
        qsort(list.values, list.count, sizeof *list.values, ascending);
        require(list.values[0] >= lowest && list.values[list.count - 1] <= highest);
        for (size_t i = 1; i < list.count; i++) {
            require(list.values[i - 1] < list.values[i]);
        }
        fuzz_accepted++;
    } else {
        require(strncmp(why.message, "--m: ", 5) == 0 && !strchr(why.message, '\n'));
    }
    numbers_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *words = memcpy(must_allocate(size + 1, 1), data, size);
    parse_within(words, 1, 1000);
    parse_within(words, LLONG_MIN, LLONG_MAX);
    free(words);
    return 0;
}

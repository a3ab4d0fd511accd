/* Drives a fuzz target briefly and repeatably, without libFuzzer. Given a folder, it writes some of
 * those inputs there for libFuzzer to start from, and prints the pieces as its dictionary. */
#include "tests/fuzz/fuzz.h"
#include "tests/tools/check.h"

#include <stdio.h>
#include <string.h>

enum { INPUTS = 3000, MOST_PIECES = 7, SEEDS = 300, LONGEST_WORD = 64 };

static size_t below(uint64_t *state, size_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % limit;
}

static text next_input(uint64_t *state) {
    size_t kinds = 1;
    while (fuzz_pieces[kinds]) {
        kinds++;
    }
    text input = {0};
    for (size_t left = below(state, MOST_PIECES + 1); left > 0; left--) {
        text_add(&input, "%s", fuzz_pieces[below(state, kinds)]);
    }
    return input;
}

static void survives_random_input(void **unused) {
    (void)unused;
    uint64_t state = 1;
    for (int i = 0; i < INPUTS; i++) {
        text input = next_input(&state);
        LLVMFuzzerTestOneInput((const uint8_t *)text_of(&input), input.length);
        text_free(&input);
    }
    /* Input that was all refused at once would test little. */
    assert_true(fuzz_accepted > INPUTS / 50);
}

static bool write_seeds(const char *folder) {
    uint64_t state = 1;
    bool written = true;
    for (int i = 0; written && i < SEEDS; i++) {
        text input = next_input(&state), path = {0};
        text_add(&path, "%s/seed-%d", folder, i);
        FILE *file = fopen(path.data, "w");
        written = file && fputs(text_of(&input), file) >= 0;
        written &= file && fclose(file) == 0;
        text_free(&path);
        text_free(&input);
    }
    return written;
}

static void print_dictionary(void) {
    for (const char *const *piece = fuzz_pieces; *piece; piece++) {
        const size_t length = strlen(*piece);
        for (size_t i = 0; length <= LONGEST_WORD && i < length; i++) {
            printf("%s\\x%02x%s", i ? "" : "\"", (unsigned char)(*piece)[i],
                   i + 1 < length ? "" : "\"\n");
        }
    }
}

int main(int argc, char **argv) {
    if (argc > 1) {
        print_dictionary();
        return !write_seeds(argv[1]);
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(survives_random_input)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Drives a fuzz target briefly and repeatably, without libFuzzer. */
#include "tests/fuzz/fuzz.h"
#include "tests/tools/check.h"

enum { INPUTS = 3000, MOST_PIECES = 7 };

static size_t below(uint64_t *state, size_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % limit;
}

static void survives_random_input(void **unused) {
    (void)unused;
    size_t kinds = 1;
    while (fuzz_pieces[kinds]) {
        kinds++;
    }
    uint64_t state = 1;
    for (int i = 0; i < INPUTS; i++) {
        text input = {0};
        for (size_t left = below(&state, MOST_PIECES + 1); left > 0; left--) {
            text_add(&input, "%s", fuzz_pieces[below(&state, kinds)]);
        }
        LLVMFuzzerTestOneInput((const uint8_t *)text_of(&input), input.length);
        text_free(&input);
    }
    /* Input that was all refused at once would test little. */
    assert_true(fuzz_accepted > INPUTS / 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(survives_random_input)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Whatever --cflags is split into comes back the same once it is quoted and split again. */
#include "tests/fuzz/fuzz.h"
#include "tools/plugin/words.h"

#include <string.h>

const char *const fuzz_pieces[] = {"-O3", "-DX=", " ", "\t",  "\r\n", "'",
                                   "\"",  "\\",   "$", "a b", NULL};
size_t fuzz_accepted;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *line = memcpy(must_allocate(size + 1, 1), data, size);
    word_list first = {0}, second = {0};
    text quoted = {0};
    fuzz_accepted += words_split(&first, line);
    for (size_t i = 0; i < first.count; i++) {
        text_add_word(&quoted, first.items[i]);
    }
    require(words_split(&second, text_of(&quoted)) && second.count == first.count);
    for (size_t i = 0; i < first.count; i++) {
        require(strcmp(first.items[i], second.items[i]) == 0);
    }
    text_free(&quoted);
    words_free(&first);
    words_free(&second);
    free(line);
    return 0;
}

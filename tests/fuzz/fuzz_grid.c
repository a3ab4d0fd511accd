/* Any bytes give words that each name an allowed flag; or one line that says why not. */
#include "tests/fuzz/fuzz.h"
#include "tools/sweep/grid_file.h"

#include <string.h>

const char *const fuzz_pieces[] = {
    "tokens = 1-8, 64\n", "--m 4 \\\n", "task: 'mlp'", "full", "out", "n=3", "seed", "# a", " ",
    "=", ",", "\"", "\\", "\n", "\r\n", "\xff\xfe", "\xef\xbb\xbf", NULL,
};
size_t fuzz_accepted;

static bool names_one_of(const char *word, flag_set flags) {
    const size_t length = strcspn(word, "=");
    for (flag which = 0; which < FLAG_COUNT; which++) {
        const flag_info *info = flag_info_of(which);
        if (strlen(info->name) == length && strncmp(word, info->name, length) == 0) {
            return (flags & FLAG_BIT(which)) && (info->kind != TAKES_NOTHING || !word[length]);
        }
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const flag_set overridden = FLAG_BIT(FLAG_N);
    const flag_set allowed =
        FLAGS_OF_TASKS | FLAGS_OF_SHAPES | FLAGS_OF_OUTPUT | FLAG_BIT(FLAG_FULL);
    FILE *stream = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!stream) {
        return 0;
    }
    word_list words = {0};
    fault why = {""};
    if (grid_file_read(stream, "grid", allowed, overridden, &words, &why)) {
        for (size_t i = 0; i < words.count; i++) {
            require(names_one_of(words.words[i], allowed & ~overridden));
            require(!strpbrk(words.words[i], "\r\n"));
        }
        fuzz_accepted++;
    } else {
        require(why.message[0] != '\0' && !strpbrk(why.message, "\r\n"));
    }
    word_list_free(&words);
    fclose(stream);
    return 0;
}

/* Any bytes give words that each name an allowed flag; or one line that says why not. */
#include "tests/fuzz/fuzz.h"
#include "tools/sweep/grid_file.h"

#include <string.h>

const char *const fuzz_pieces[] = {
    "tokens = 1-8, 64\n",
    "--n 4 \\\n",
    "task: 'mlp'",
    "full",
    "out",
    "counters",
    "seed",
    "# a",
    " ",
    "=",
    ",",
    "\"",
    "\\",
    "\n",
    "\r\n",
    "\xff\xfe",
    "\xef\xbb\xbf",
    NULL,
};
size_t fuzz_accepted;

/* One flag of each kind. The real table would bring the whole command with it. */
const flag_info *flag_info_of(flag which) {
    static const flag_info none = {.name = "--\n"}; /* which no line can name */
    static const flag_info infos[FLAG_COUNT] = {
        [FLAG_TASK] = {"--task", .kind = TAKES_NAMES},
        [FLAG_TOKENS] = {"--tokens", .kind = TAKES_NUMBERS},
        [FLAG_N] = {"--n", .kind = TAKES_NUMBERS},
        [FLAG_FULL] = {"--full", .kind = TAKES_NOTHING},
        [FLAG_SEED] = {"--seed", .kind = TAKES_NUMBER},
        [FLAG_COUNTERS] = {"--counters", .kind = TAKES_EVENTS, .bare = ""},
        [FLAG_OUT] = {"--out", .kind = TAKES_WORD},
    };
    return infos[which].name ? &infos[which] : &none;
}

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
    const flag_set allowed = FLAG_RANGE(FLAG_TASK, FLAG_FULL) | FLAG_RANGE(FLAG_COUNTERS, FLAG_OUT);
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

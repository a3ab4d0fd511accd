/* Any bytes give no more token ids than they could spell, or one line that says why not. */
#include "tests/fuzz/fuzz.h"
#include "tools/infer/tokens.h"

#include <string.h>

const char *const fuzz_pieces[] = {"0", "49151",    "999999999",    " ", ",", "[", "]", "\r\n", "-",
                                   "a", "\xff\xfe", "\xef\xbb\xbf", NULL};
size_t fuzz_accepted;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *stream = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!stream) {
        return 0;
    }
    token_list found = {0};
    fault why = {""};
    if (tokens_parse(stream, &found, &why)) {
        require(found.count > 0 && 2 * found.count <= size + 1);
        fuzz_accepted++;
    } else {
        require(why.message[0] != '\0' && strpbrk(why.message, "\r\n\x1b") == NULL);
    }
    tokens_free(&found);
    fclose(stream);
    return 0;
}

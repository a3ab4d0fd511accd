#include "tools/infer/tokens.h"

#include "tools/import/lines.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 64 << 20 };

typedef struct {
    token_list *found;
    char word[24]; /* the start of the one being read, which may span two pieces of a line */
    size_t length;
    bool ok;
    fault *why;
} reader;

static bool end_word(reader *r) {
    if (!r->length) {
        return true;
    }
    r->word[r->length] = '\0';
    const size_t digits = strspn(r->word, "0123456789"), count = r->found->count;
    if (digits != r->length || digits > 9) {
        return refuse(r->why, "item %zu, '%s', is not a token id; give whole numbers, and not text",
                      count + 1, r->word);
    }
    if (count == MOST_TOKENS) {
        return refuse(r->why, "it has more than %d token ids", MOST_TOKENS);
    }
    r->found->ids = must_grow(r->found->ids, count, sizeof *r->found->ids);
    r->found->ids[r->found->count++] = (uint32_t)strtoul(r->word, NULL, 10);
    r->length = 0;
    return true;
}

static void take(void *context, const line_piece *piece) {
    reader *r = context;
    for (size_t i = 0; r->ok && i < piece->length; i++) {
        if (strchr(" \t,;[]\"", piece->text[i])) {
            r->ok = end_word(r);
        } else if (r->length + 1 < sizeof r->word) {
            r->word[r->length++] = piece->text[i];
        }
    }
    r->ok = r->ok && (!piece->last || end_word(r));
}

bool tokens_parse(FILE *stream, token_list *found, fault *why) {
    reader r = {.found = found, .ok = true, .why = why};
    return lines_read_up_to(stream, MOST_BYTES, take, &r, why) && r.ok &&
           (found->count || refuse(why, "it holds no token ids"));
}

void tokens_free(token_list *list) {
    free(list->ids);
    *list = (token_list){0};
}

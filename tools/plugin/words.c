#include "tools/plugin/words.h"

#include <stdlib.h>
#include <string.h>

void words_add(word_list *list, const char *word) {
    list->items = must(realloc(list->items, (list->count + 2) * sizeof *list->items));
    list->items[list->count++] = must(strdup(word));
    list->items[list->count] = NULL;
}

static bool escapes(const char *at, char quote) {
    return *at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1])));
}

bool words_split(word_list *list, const char *line) {
    static const char spaces[] = " \t\r\n";
    char *word = must_allocate(strlen(line) + 1, 1), quote = 0;
    for (const char *at = line + strspn(line, spaces); *at; at += strspn(at, spaces)) {
        size_t length = 0;
        for (; *at && (quote || !strchr(spaces, *at)); at++) {
            if (escapes(at, quote)) {
                word[length++] = *++at;
            } else if (*at == quote) {
                quote = 0;
            } else if (!quote && (*at == '"' || *at == '\'')) {
                quote = *at;
            } else {
                word[length++] = *at;
            }
        }
        word[length] = 0;
        words_add(list, word);
    }
    free(word);
    return !quote;
}

void words_free(word_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i]);
    }
    free(list->items);
    *list = (word_list){0};
}

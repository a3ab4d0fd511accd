#include "tools/sweep/grid_file.h"

#include "tools/import/lines.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LINES = 1000, MOST_LINE_BYTES = 65536, MOST_BYTES = 64 << 20 };

static const char blanks[] = " \t";

void word_list_add(word_list *list, const char *word) {
    list->words = must(reallocarray(list->words, list->count + 2, sizeof *list->words));
    list->words[list->count++] = must(strdup(word));
    list->words[list->count] = NULL;
}

void word_list_free(word_list *list) {
    while (list->count) {
        free(list->words[--list->count]);
    }
    free(list->words);
    list->words = NULL;
}

typedef struct {
    const char *name;
    flag_set allowed, overridden;
    word_list *out;
    size_t settings;
    bool ok;
    fault *why;
} reader;

/* Without a comment, or the backslash that a line copied from a script ends with. */
static size_t useful_length(const char *line) {
    size_t length = 0;
    while (line[length] &&
           !(line[length] == '#' && (!length || strchr(blanks, line[length - 1])))) {
        length++;
    }
    while (length && strchr(" \t\\", line[length - 1])) {
        length--;
    }
    return length;
}

static void add_value(text *word, const char *at, size_t length, bool is_list) {
    if (length >= 2 && strchr("'\"", *at) && at[length - 1] == *at) {
        at++;
        length -= 2;
    }
    for (size_t i = 0; i < length;) {
        const size_t gap = strspn(at + i, blanks), run = gap ? gap : strcspn(at + i, blanks);
        const size_t taken = run < length - i ? run : length - i;
        if (!is_list || !gap || (at[i + gap] != ',' && (!i || at[i - 1] != ','))) {
            text_add(word, "%.*s", (int)taken, at + i);
        }
        i += taken;
    }
}

static bool read_line(reader *in, const char *line, size_t number) {
    const size_t dashes = strspn(line, "-"), length = strcspn(line + dashes, " \t=:");
    flag which = 0;
    for (; which < FLAG_COUNT; which++) {
        const char *name = flag_info_of(which)->name;
        name += strspn(name, "-");
        if ((in->allowed & FLAG_BIT(which)) && strlen(name) == length &&
            strncmp(name, line + dashes, length) == 0) {
            break;
        }
    }
    if (which == FLAG_COUNT) {
        return refuse(in->why,
                      "%s, line %zu: '%.*s' is no flag of sweep; write one a line, as in "
                      "tokens = 64,128",
                      in->name, number, length < 40 ? (int)length : 40, line + dashes);
    }
    const flag_info *info = flag_info_of(which);
    const char *value = line + dashes + length;
    value += strspn(value, blanks);
    value += *value == '=' || *value == ':';
    value += strspn(value, blanks);
    if (info->kind == TAKES_NOTHING ? *value != '\0' : !*value && !info->bare) {
        return refuse(in->why, "%s, line %zu: %s %s", in->name, number, info->name,
                      *value ? "takes no value" : "needs a value");
    }
    text word = {0};
    text_add(&word, "%s%s", info->name, *value ? "=" : "");
    add_value(&word, value, strlen(value), info->kind != TAKES_WORD);
    if (!(in->overridden & FLAG_BIT(which))) {
        word_list_add(in->out, text_of(&word));
    }
    text_free(&word);
    return true;
}

static void take_line(void *context, const line_piece *piece) {
    reader *in = context;
    const size_t length = in->ok ? useful_length(piece->text) : 0;
    if (!length) {
        return;
    }
    if (++in->settings > MOST_LINES || piece->length > MOST_LINE_BYTES) {
        in->ok = refuse(in->why, "%s, line %zu: past the limit of %d lines of %d bytes", in->name,
                        piece->number, MOST_LINES, MOST_LINE_BYTES);
        return;
    }
    char *line = must(strndup(piece->text, length));
    in->ok = read_line(in, line, piece->number);
    free(line);
}

bool grid_file_read(FILE *stream, const char *name, flag_set allowed, flag_set overridden,
                    word_list *out, fault *why) {
    reader in = {name, allowed, overridden, out, .ok = true, .why = why};
    fault cause;
    if (!lines_read_up_to(stream, MOST_BYTES, take_line, &in, &cause)) {
        return refuse(why, "cannot read %s: %.200s", name, cause.message);
    }
    return in.ok && (in.settings || refuse(why, "%s names no flags", name));
}

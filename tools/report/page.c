#include "tools/report/page.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void page_gap(page *out) {
    if (out->started) {
        fputc('\n', out->stream);
    }
}

void page_heading(page *out, const char *words) {
    page_gap(out);
    out->style->heading(out->stream, words);
    out->started = true;
}

void page_line(page *out, const char *term, const char *format, ...) {
    char *words = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&words, format, arguments);
    va_end(arguments);
    out->style->line(out->stream, term, must(length < 0 ? NULL : words), false);
    out->started = true;
    free(words);
}

void page_command(page *out, const char *term, const char *command) {
    out->style->line(out->stream, term, command, true);
    out->started = true;
}

void page_table(page *out, table *grid) {
    out->style->table(out->stream, grid);
    out->started = true;
    table_free(grid);
}

void page_footnote(page *out, const char *term, const char *words) {
    if (!*words) {
        return;
    }
    size_t at = 0;
    while (at < out->note_count && strcmp(out->notes[at].term.text, term) != 0) {
        at++;
    }
    if (at == out->note_count) {
        out->notes = must_grow(out->notes, out->note_count, sizeof *out->notes);
        out->notes[out->note_count++] = (page_note){.term = label_of("%s", term)};
    }
    text_items_once(&out->notes[at].words, "; ", words);
}

static int by_term(const void *a, const void *b) {
    return strcmp(((const page_note *)a)->term.text, ((const page_note *)b)->term.text);
}

void page_end(page *out) {
    if (out->note_count) {
        qsort(out->notes, out->note_count, sizeof *out->notes, by_term);
        page_gap(out);
    }
    for (size_t i = 0; i < out->note_count; i++) {
        page_line(out, out->notes[i].term.text, "%s", text_of(&out->notes[i].words));
        text_free(&out->notes[i].words);
    }
    if (out->closing) {
        page_gap(out);
        page_line(out, "", "%s", out->closing);
    }
    free(out->notes);
    record_drop(out->context);
    *out = (page){0};
}

/* How much of `words` goes on a line with room for `room` characters. */
static size_t line_length(const char *words, size_t room) {
    if (strlen(words) <= room) {
        return strlen(words);
    }
    for (size_t length = room; length > 0; length--) {
        if (words[length] == ' ' || words[length - 1] == '+') {
            return length;
        }
    }
    return room;
}

void page_wrap(FILE *stream, const char *words, size_t column, size_t indent) {
    enum { LEAST_ROOM = 16 };
    for (;; column = indent) {
        const size_t room = column + LEAST_ROOM < PAGE_WIDTH ? PAGE_WIDTH - column : LEAST_ROOM;
        const size_t length = line_length(words, room);
        fprintf(stream, "%.*s\n", (int)length, words);
        words += length + strspn(words + length, " ");
        if (!*words) {
            return;
        }
        fprintf(stream, "%*s", (int)indent, "");
    }
}

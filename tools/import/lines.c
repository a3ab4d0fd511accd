#include "tools/import/lines.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK = 1 << 16 };

typedef struct {
    void (*take)(void *context, const line_piece *piece);
    void *context;
    char *line; /* LONGEST_LINE, and a NUL */
    size_t length, ended;
    bool continued;
    char raw[CHUNK];
} splitter;

static void give(splitter *s, size_t length, bool last) {
    const char after = s->line[length];
    s->line[length] = '\0';
    s->take(s->context, &(line_piece){s->line, length, s->ended + 1, !s->continued, last});
    s->line[length] = after;
    s->continued = !last;
}

static bool is_margin(char c) { return c == ' ' || c == '\t'; }

static void end_line(splitter *s) {
    while (s->length && is_margin(s->line[s->length - 1])) {
        s->length--;
    }
    if (s->length || s->continued) {
        give(s, s->length, true);
    }
    s->length = 0;
}

static void append(splitter *s, const char *at, size_t count) {
    for (; count && !s->length && is_margin(*at); count--) {
        at++;
    }
    while (count) {
        if (s->length == LONGEST_LINE) {
            s->length /= 2;
            give(s, s->length, false);
            memcpy(s->line, s->line + s->length, s->length);
        }
        const size_t room = LONGEST_LINE - s->length, taken = count < room ? count : room;
        memcpy(s->line + s->length, at, taken);
        s->length += taken;
        at += taken;
        count -= taken;
    }
}

/* A CR, as progress bars write it, ends a line too. */
static void append_run(splitter *s, const char *at, const char *end) {
    for (const char *stop; (stop = memchr(at, '\r', (size_t)(end - at))); at = stop + 1) {
        append(s, at, (size_t)(stop - at));
        end_line(s);
    }
    append(s, at, (size_t)(end - at));
}

/* NULs, which a crash leaves, become spaces. */
static void split(splitter *s, char *at, size_t count) {
    const char *end = at + count;
    for (char *odd = at; (odd = memchr(odd, '\0', (size_t)(end - odd)));) {
        *odd = ' ';
    }
    for (char *stop; (stop = memchr(at, '\n', (size_t)(end - at))); at = stop + 1) {
        append_run(s, at, stop);
        end_line(s);
        s->ended++;
    }
    append_run(s, at, end);
}

typedef enum { NARROW, WIDE_LITTLE, WIDE_BIG } encoding;

/* UTF-16 becomes ASCII in place, since the importers keep nothing else. Returns the new count. */
static size_t narrow(char *at, size_t count, encoding form) {
    if (form == NARROW) {
        return count;
    }
    for (size_t i = 0; i < count / 2; i++) {
        const char low = at[2 * i + (form == WIDE_BIG)], high = at[2 * i + (form != WIDE_BIG)];
        at[i] = (char)(high || low & 0x80 ? '?' : low);
    }
    return count / 2;
}

static bool starts(const char *at, size_t count, const char *mark) {
    return count >= strlen(mark) && memcmp(at, mark, strlen(mark)) == 0;
}

/* Without a mark, UTF-16 shows by the zeros of its first two letters. */
static encoding encoding_of(const char *at, size_t count) {
    if (starts(at, count, "\xff\xfe") || (count >= 4 && at[0] && !at[1] && at[2] && !at[3])) {
        return WIDE_LITTLE;
    }
    const bool big = count >= 4 && !at[0] && at[1] && !at[2] && at[3];
    return big || starts(at, count, "\xfe\xff") ? WIDE_BIG : NARROW;
}

static bool split_all(splitter *s, FILE *stream, size_t most, fault *why) {
    static const char *const packers[][2] = {
        {"\x1f\x8b", "zcat"}, {"\x28\xb5\x2f\xfd", "zstdcat"}, {"\3757zXZ", "xzcat"}};
    size_t count = fread(s->raw, 1, CHUNK, stream);
    for (size_t i = 0; i < COUNT_OF(packers); i++) {
        if (starts(s->raw, count, packers[i][0])) {
            return refuse(why, "it is compressed; use %s FILE | amx-mfu import -", packers[i][1]);
        }
    }
    const encoding form = encoding_of(s->raw, count);
    const size_t mark = starts(s->raw, count, "\xef\xbb\xbf") ? 3 : form && *s->raw & 0x80 ? 2 : 0;
    memset(s->raw, 0, mark); /* which becomes margin */
    for (size_t total = 0; count; count = fread(s->raw, 1, CHUNK, stream)) {
        if ((total += count) > most) {
            return refuse(why, "it is larger than %s", label_bytes((double)most).text);
        }
        split(s, s->raw, narrow(s->raw, count, form));
    }
    if (ferror(stream)) {
        return refuse(why, "%s", strerror(errno));
    }
    end_line(s);
    return true;
}

bool lines_read(FILE *stream, void (*take)(void *context, const line_piece *piece), void *context,
                fault *why) {
    return lines_read_up_to(stream, SIZE_MAX, take, context, why);
}

bool lines_read_up_to(FILE *stream, size_t most,
                      void (*take)(void *context, const line_piece *piece), void *context,
                      fault *why) {
    splitter *s = must(malloc(sizeof *s));
    s->take = take;
    s->context = context;
    s->line = must(malloc(LONGEST_LINE + 1));
    s->length = s->ended = 0;
    s->continued = false;
    const bool ok = split_all(s, stream, most, why);
    free(s->line);
    free(s);
    return ok;
}

#include "tools/html/markup.h"

#include <stdint.h>
#include <string.h>

enum { REPLACEMENT = 0xfffd, MOST_BYTES = 2000 };

/* Reads one character of UTF-8. A byte that starts none stands for REPLACEMENT. */
static size_t decode(const char *at, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)at, lead = *bytes;
    const size_t length = lead >= 0xf8   ? 1
                          : lead >= 0xf0 ? 4
                          : lead >= 0xe0 ? 3
                          : lead >= 0xc0 ? 2
                                         : 1;
    *code = lead < 0x80 ? lead : REPLACEMENT;
    uint32_t value = lead & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 1;
        }
        value = value << 6 | (bytes[i] & 0x3fu);
    }
    if (length > 1 && value >= least[length] && value <= 0x10ffff) {
        *code = value;
    }
    return length;
}

static bool within(uint32_t code, uint32_t first, uint32_t last) {
    return code >= first && code <= last;
}

static bool is_unfit(uint32_t code) {
    return code < ' ' || within(code, 0x7f, 0x9f) || within(code, 0x2028, 0x202e) ||
           within(code, 0x2066, 0x2069) || within(code, 0xd800, 0xdfff) ||
           within(code, REPLACEMENT, 0xffff);
}

void markup_text(FILE *out, const char *words) {
    for (const char *at = words; *at;) {
        if (at - words > MOST_BYTES) {
            fputs("…", out);
            return;
        }
        uint32_t code;
        const size_t length = decode(at, &code);
        if (code == '\t' || code == '\n' || code == '\r') {
            fputc(' ', out);
        } else if (is_unfit(code)) {
            fputs("\xef\xbf\xbd", out);
        } else if (code < 0x80 && strchr("<>&\"'", (int)code)) {
            fprintf(out, "&#%u;", code);
        } else {
            fwrite(at, 1, length, out);
        }
        at += length;
    }
}

void markup_element(FILE *out, const char *tag, const char *words) {
    fprintf(out, "<%s>", tag);
    markup_text(out, words);
    fprintf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

static double width_of(uint32_t code, bool bold) {
    /* Thousandths of an em, from the space to the tilde. */
    static const short ascii[] = {
        278, 278, 355, 556, 556, 889, 667, 191, 333, 333, 389, 584, 278, 333, 278, 278,
        556, 556, 556, 556, 556, 556, 556, 556, 556, 556, 278, 278, 584, 584, 584, 556,
        999, 667, 667, 722, 722, 667, 611, 778, 722, 278, 500, 667, 556, 833, 722, 778,
        667, 778, 722, 667, 611, 722, 667, 944, 667, 667, 611, 278, 278, 278, 469, 556,
        333, 556, 556, 500, 556, 556, 278, 556, 556, 222, 222, 500, 222, 833, 556, 556,
        556, 556, 333, 500, 278, 556, 500, 722, 500, 500, 500, 334, 260, 334, 584,
    };
    if (within(code, ' ', '~')) {
        return ascii[code - ' '] / 1000.0 + (bold && within(code, 'a', 'z') ? 0.045 : 0);
    }
    const uint32_t middle_dot = 0xb7, minus = 0x2212, en_dash = 0x2013;
    return code == middle_dot ? 0.3 : code < 0x2000 || code == minus || code == en_dash ? 0.58 : 1;
}

double markup_width(const char *words, size_t length, bool bold) {
    double ems = 0;
    for (size_t at = 0; at < length;) {
        uint32_t code;
        at += decode(words + at, &code);
        ems += width_of(code, bold);
    }
    return ems;
}

size_t markup_head(const char *words, double ems, bool bold) {
    size_t at = 0;
    while (words[at]) {
        uint32_t code;
        const size_t length = decode(words + at, &code);
        if ((ems -= width_of(code, bold)) < 0) {
            break;
        }
        at += length;
    }
    return at;
}

size_t markup_tail(const char *words, double ems, bool bold) {
    const size_t length = strlen(words);
    double excess = markup_width(words, length, bold) - ems;
    size_t at = 0;
    while (at < length && excess > 0) {
        uint32_t code;
        at += decode(words + at, &code);
        excess -= width_of(code, bold);
    }
    return length - at;
}
